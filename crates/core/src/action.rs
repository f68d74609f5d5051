//! Actions and overlapped pairs, with PyTorch's text form.

use std::fmt;
use std::str::FromStr;

use crate::{MicroBatch, Stage};

/// What an action does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// `F`: the forward pass.
    Forward,
    /// `B`: the whole backward pass.
    Backward,
    /// `I`: the input-gradient part of a backward.
    Input,
    /// `W`: the weight-gradient part of a backward.
    Weight,
    /// `R`: a recomputation ahead of its backward, which does not wait for the gradient.
    Recompute,
    /// `SEND_F`: sends this stage's output to the next stage.
    SendForward,
    /// `RECV_F`: posts the receive for this stage's input.
    RecvForward,
    /// `SEND_B`: sends this stage's input gradient to the stage before.
    SendBackward,
    /// `RECV_B`: posts the receive for this stage's output gradient.
    RecvBackward,
    /// `WAIT_SEND_F`: waits until a `SEND_F` has met its receive.
    WaitSendForward,
    /// `WAIT_SEND_B`: waits until a `SEND_B` has met its receive.
    WaitSendBackward,
    /// `UNSHARD`: gathers the stage's weights.
    Unshard,
    /// `RESHARD`: frees the stage's gathered weights.
    Reshard,
    /// `REDUCE_GRAD`: starts the reduction of the stage's gradients.
    ReduceGrad,
    /// `WAIT_REDUCE_GRAD`: waits for that reduction.
    WaitReduceGrad,
}

impl Kind {
    /// Every kind, in the order of declaration.
    pub const ALL: &[Kind] = &[
        Kind::Forward,
        Kind::Backward,
        Kind::Input,
        Kind::Weight,
        Kind::Recompute,
        Kind::SendForward,
        Kind::RecvForward,
        Kind::SendBackward,
        Kind::RecvBackward,
        Kind::WaitSendForward,
        Kind::WaitSendBackward,
        Kind::Unshard,
        Kind::Reshard,
        Kind::ReduceGrad,
        Kind::WaitReduceGrad,
    ];

    /// The kind's text in an action, such as `F` or `SEND_B`.
    pub const fn symbol(self) -> &'static str {
        match self {
            Kind::Forward => "F",
            Kind::Backward => "B",
            Kind::Input => "I",
            Kind::Weight => "W",
            Kind::Recompute => "R",
            Kind::SendForward => "SEND_F",
            Kind::RecvForward => "RECV_F",
            Kind::SendBackward => "SEND_B",
            Kind::RecvBackward => "RECV_B",
            Kind::WaitSendForward => "WAIT_SEND_F",
            Kind::WaitSendBackward => "WAIT_SEND_B",
            Kind::Unshard => "UNSHARD",
            Kind::Reshard => "RESHARD",
            Kind::ReduceGrad => "REDUCE_GRAD",
            Kind::WaitReduceGrad => "WAIT_REDUCE_GRAD",
        }
    }

    /// True for `F`, `B`, `I`, `W` and `R`. The other kinds take no time.
    pub const fn is_compute(self) -> bool {
        matches!(self, Kind::Forward | Kind::Backward | Kind::Input | Kind::Weight | Kind::Recompute)
    }

    /// True for `B` and `I`, the two kinds that pass a gradient to the stage before.
    pub const fn is_backward(self) -> bool {
        matches!(self, Kind::Backward | Kind::Input)
    }

    /// False for the kinds that act on a whole stage, such as `UNSHARD`.
    pub const fn has_microbatch(self) -> bool {
        !matches!(self, Kind::Unshard | Kind::Reshard | Kind::ReduceGrad | Kind::WaitReduceGrad)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.symbol())
    }
}

/// One piece of work, written `<stage><kind><micro-batch>`, such as `2F0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Action {
    /// The stage that does it.
    pub stage: Stage,
    /// What it does.
    pub kind: Kind,
    /// The micro-batch that it works on; 0 for a kind that has none.
    pub microbatch: MicroBatch,
}

impl Action {
    /// The action `<stage><kind><microbatch>`.
    pub const fn new(stage: Stage, kind: Kind, microbatch: MicroBatch) -> Self {
        Self { stage, kind, microbatch }
    }

    /// The same stage and micro-batch under another kind.
    pub const fn with_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// The receive of a send, or the send of a receive. Its stage may lie past the last.
    pub fn partner(self) -> Option<Self> {
        let (kind, step) = match self.kind {
            Kind::SendForward => (Kind::RecvForward, 1),
            Kind::RecvForward => (Kind::SendForward, -1),
            Kind::SendBackward => (Kind::RecvBackward, -1),
            Kind::RecvBackward => (Kind::SendBackward, 1),
            _ => return None,
        };
        Some(Self { stage: Stage(self.stage.0.checked_add_signed(step)?), kind, ..self })
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.stage, self.kind)?;
        if self.kind.has_microbatch() {
            write!(f, "{}", self.microbatch)?;
        }
        Ok(())
    }
}

/// One entry of a rank's list: an action, or two that run as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    /// An action by itself.
    Single(Action),
    /// An overlapped pair, written `(0F3;3B1)OVERLAP_F_B`. It starts when both parts can.
    Pair(Action, Action),
}

const PAIR_SUFFIX: &str = ")OVERLAP_F_B";

impl Cell {
    /// The only action, or the first of a pair.
    pub const fn first(self) -> Action {
        match self {
            Cell::Single(first) | Cell::Pair(first, _) => first,
        }
    }

    /// The one or two actions in the cell.
    pub fn actions(self) -> impl Iterator<Item = Action> + Clone {
        let second = match self {
            Cell::Single(_) => None,
            Cell::Pair(_, second) => Some(second),
        };
        std::iter::once(self.first()).chain(second)
    }
}

impl From<Action> for Cell {
    fn from(action: Action) -> Self {
        Cell::Single(action)
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Cell::Single(action) => action.fmt(f),
            Cell::Pair(first, second) => write!(f, "({first};{second}{PAIR_SUFFIX}"),
        }
    }
}

/// Why some text is not an action.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseActionError {
    /// It does not start with a number.
    #[error("an action starts with its stage number, as in 2F0")]
    NoStage,
    /// The text after the stage is no [`Kind`].
    #[error("`{0}` is not a kind of action")]
    UnknownKind(String),
    /// The kind needs a micro-batch and has none.
    #[error("{0} needs a micro-batch number after it")]
    NoMicroBatch(Kind),
    /// Something follows a whole action.
    #[error("`{0}` follows the end of the action")]
    Trailing(String),
    /// A number does not fit in 32 bits.
    #[error("{0} is too large for a stage or micro-batch number")]
    TooLarge(String),
    /// It starts like a pair and is not one.
    #[error("an overlapped pair holds two compute actions, as in (0F3;3B1)OVERLAP_F_B")]
    BadPair,
}

/// Splits off the leading digits, if there are any.
fn leading_number(text: &str) -> Result<(Option<u32>, &str), ParseActionError> {
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    if digits.is_empty() {
        return Ok((None, rest));
    }
    let number = digits.parse().map_err(|_| ParseActionError::TooLarge(digits.to_owned()))?;
    Ok((Some(number), rest))
}

impl FromStr for Action {
    type Err = ParseActionError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (stage, rest) = leading_number(text)?;
        let stage = Stage(stage.ok_or(ParseActionError::NoStage)?);
        let (symbol, rest) = rest.split_at(rest.find(|c: char| c.is_ascii_digit()).unwrap_or(rest.len()));
        let known = Kind::ALL.iter().find(|kind| kind.symbol() == symbol);
        let kind = *known.ok_or_else(|| ParseActionError::UnknownKind(symbol.to_owned()))?;
        let (microbatch, rest) = if kind.has_microbatch() { leading_number(rest)? } else { (Some(0), rest) };
        let microbatch = MicroBatch(microbatch.ok_or(ParseActionError::NoMicroBatch(kind))?);
        if !rest.is_empty() {
            return Err(ParseActionError::Trailing(rest.to_owned()));
        }
        Ok(Self { stage, kind, microbatch })
    }
}

impl FromStr for Cell {
    type Err = ParseActionError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let Some(inside) = text.strip_prefix('(') else {
            return text.parse().map(Cell::Single);
        };
        let parts = inside.strip_suffix(PAIR_SUFFIX).and_then(|parts| parts.split_once(';'));
        let (first, second) =
            parts.filter(|parts| !parts.1.contains(';')).ok_or(ParseActionError::BadPair)?;
        let pair = Cell::Pair(first.trim().parse()?, second.trim().parse()?);
        if pair.actions().all(|part| part.kind.is_compute()) {
            Ok(pair)
        } else {
            Err(ParseActionError::BadPair)
        }
    }
}
