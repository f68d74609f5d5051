//! What keeps a schedule from running.

use std::fmt;

use crate::{Action, Cell, Position, Rank};

/// The most defects that are reported for one schedule.
pub const MAX_DEFECTS: usize = 50;

/// One reason why a schedule cannot run. `at` is the cell that holds `action`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant says what its fields mean")]
pub enum Defect {
    /// `action` names a micro-batch that is not below `microbatches`.
    #[error("{action} names micro-batch {}, but the last one is {}", .action.microbatch, .microbatches - 1)]
    OutOfRange { at: Position, action: Action, microbatches: u32 },
    /// No cell holds `action`. It belongs on `rank`, if its stage is anywhere; `near` is a cell of the same
    /// stage and micro-batch.
    #[error("{action} is missing")]
    Missing { action: Action, rank: Option<Rank>, near: Option<Position> },
    /// `first` already does the work of `action`: it is the same action, or `B` beside `I` or `W`.
    #[error("{action} {}", if .action == .first { "appears twice".into() } else { format!("repeats the work of {}", .first) })]
    Repeated { at: Position, action: Action, first: Action, first_at: Position },
    /// `action` needs `needs`, which does not come before it on the same rank.
    #[error("{action} needs {needs}, which rank {} does not run before it", .at.rank)]
    OutOfOrder { at: Position, action: Action, needs: Action, needs_at: Position },
    /// `action` is not on the rank that ran its `forward` and holds the activation.
    #[error("{action} is on rank {}, but {forward} ran on rank {}", .at.rank, .forward_at.rank)]
    WrongRank { at: Position, action: Action, forward: Action, forward_at: Position },
    /// A send has no receive, a receive no send, or a wait nothing to wait for: `partner` is absent.
    #[error("{action} has no matching {partner}")]
    Unmatched { at: Position, action: Action, partner: Action },
    /// A send or receive has no stage on another rank at its other end.
    #[error("{action} has no stage on another rank to exchange with")]
    NoPeer { at: Position, action: Action },
    /// A rank has no actions.
    #[error("rank {rank} has no actions")]
    EmptyRank { rank: Rank },
    /// Ranks wait for each other.
    #[error("{0}")]
    Deadlock(Deadlock),
}

impl Defect {
    /// The cell to point at, if there is one.
    pub fn position(&self) -> Option<Position> {
        match self {
            Self::OutOfRange { at, .. }
            | Self::Repeated { at, .. }
            | Self::OutOfOrder { at, .. }
            | Self::WrongRank { at, .. }
            | Self::Unmatched { at, .. }
            | Self::NoPeer { at, .. } => Some(*at),
            Self::Missing { near, .. } => *near,
            Self::EmptyRank { .. } => None,
            Self::Deadlock(deadlock) => deadlock.cycle.first().map(|wait| wait.at),
        }
    }
}

/// A rank that cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wait {
    /// The cell at which it stands.
    pub at: Position,
    /// What that cell holds.
    pub cell: Cell,
    /// The action that it waits for.
    pub needs: Action,
    /// Where that action is: at or behind the cell at which its own rank stands.
    pub needs_at: Position,
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { at, cell, needs, needs_at } = self;
        write!(f, "rank {} waits in {cell} for {needs} on rank {}", at.rank, needs_at.rank)
    }
}

/// Ranks that wait for each other.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Deadlock {
    /// The cycle, from its lowest rank: each waits for the rank of the next, and the last for the first.
    pub cycle: Vec<Wait>,
    /// Every rank that did not finish, ascending, those of the cycle included.
    pub waits: Vec<Wait>,
}

impl fmt::Display for Deadlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let waits: Vec<String> = self.cycle.iter().map(Wait::to_string).collect();
        write!(f, "deadlock: {}", waits.join("; "))
    }
}

/// All the defects of a schedule, up to [`MAX_DEFECTS`]. There is at least one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Defects {
    /// The defects: bad cells row by row, then what is missing. A deadlock is sought only without those.
    pub list: Vec<Defect>,
    /// Whether there were more.
    pub truncated: bool,
}

impl Defects {
    pub(crate) fn push(&mut self, defect: Defect) {
        if self.list.len() < MAX_DEFECTS {
            self.list.push(defect);
        } else {
            self.truncated = true;
        }
    }
}

impl From<Deadlock> for Defects {
    fn from(deadlock: Deadlock) -> Self {
        Self { list: vec![Defect::Deadlock(deadlock)], truncated: false }
    }
}

impl fmt::Display for Defects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let defects: Vec<String> = self.list.iter().map(Defect::to_string).collect();
        write!(f, "{}{}", defects.join("; "), if self.truncated { "; and more" } else { "" })
    }
}

impl std::error::Error for Defects {}
