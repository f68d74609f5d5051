//! How far each micro-batch has come. Asking it whether an action may run is also what validates the action.

use super::program::{Op, Program};
use crate::graph::needs::Route;
use crate::packed::Packed;
use crate::{Action, Kind, Schedule};

/// What a walk has to reckon with. It is a constant of the walk, so the questions that a schedule does not
/// raise are compiled away. Each scope takes in the one before.
pub(super) type Scope = u8;
/// Each stage has one rank, and runs single `F`s and `B`s. The route settles every question.
pub(super) const PLAIN: Scope = 0;
/// There are also split backwards and overlapped pairs.
pub(super) const SPLIT: Scope = 1;
/// Any schedule: also `R`s, stages on several ranks, and actions that take no time.
pub(super) const ANY: Scope = 2;

pub(super) fn scope(schedule: &Schedule, program: &Program) -> Scope {
    use Kind::{Backward, Forward, Input, Weight};
    if program.shares_stages || !schedule.kinds().is_within(&[Forward, Backward, Input, Weight]) {
        ANY
    } else if schedule.has_pairs() || !schedule.kinds().is_within(&[Forward, Backward]) {
        SPLIT
    } else {
        PLAIN
    }
}

/// A micro-batch on its route. Its last end time is the only one that is still awaited.
#[derive(Clone, Copy, Debug, Default)]
struct Token {
    end: u64,
    next_leg: u32,
    rank: u32,
}

/// The marks of one stage and micro-batch: its `I` has run and its `W` has not; its `R` has run.
const OWES_WEIGHT: u8 = 1;
const REBUILT: u8 = 2;

/// The buffers behind a [`Ledger`].
#[derive(Clone, Debug, Default)]
pub(super) struct Books {
    tokens: Vec<Token>,
    marks: Vec<u8>,
    /// For each stage and micro-batch, the rank that ran the forward.
    homes: Vec<u16>,
}

impl Books {
    pub(super) fn open<const SCOPE: Scope>(&mut self, schedule: &Schedule) -> Ledger<'_, SCOPE> {
        fn blank<T: Clone + Default>(book: &mut Vec<T>, len: usize) -> &mut [T] {
            book.clear();
            book.resize(len, T::default());
            book
        }
        let slots = schedule.stages() as usize * schedule.microbatches() as usize;
        Ledger {
            tokens: blank(&mut self.tokens, schedule.microbatches() as usize),
            marks: blank(&mut self.marks, if SCOPE >= SPLIT { slots } else { 0 }),
            homes: blank(&mut self.homes, if SCOPE == ANY { slots } else { 0 }),
            route: Route::of(schedule),
        }
    }

    /// Whether the last walk took every micro-batch to the end of its route, and left no `I` without its `W`.
    pub(super) fn balance(&self, route: Route) -> bool {
        // Folding without an early exit lets this be vectorised.
        self.tokens.iter().all(|token| token.next_leg == route.len())
            && self.marks.iter().fold(0, |any, marks| any | marks) & OWES_WEIGHT == 0
    }

    /// Whether the last walk ran an `R` for the stage and micro-batch of `action`.
    pub(super) fn rebuilt(&self, action: Action) -> bool {
        let marks = self.marks.get(action.stage.index() * self.tokens.len() + action.microbatch.index());
        marks.is_some_and(|marks| marks & REBUILT != 0)
    }
}

/// An action that may run: when its input is there, and how long it takes.
#[derive(Clone, Copy, Default)]
pub(super) struct Clearance {
    pub(super) arrival: u64,
    pub(super) duration: u64,
    on_route: bool,
}

/// The state of one walk.
pub(super) struct Ledger<'a, const SCOPE: Scope> {
    tokens: &'a mut [Token],
    marks: &'a mut [u8],
    homes: &'a mut [u16],
    route: Route,
}

impl<const SCOPE: Scope> Ledger<'_, SCOPE> {
    /// `None` if the action's turn has not come. For one that is out of range, repeated, out of order or on
    /// the wrong rank, it never does.
    #[inline(always)]
    pub(super) fn clear(&self, entry: Packed, op: &Op, rank: u32) -> Option<Clearance> {
        if SCOPE == ANY && !op.kind.is_compute() {
            return Some(Clearance::default());
        }
        let token = self.tokens.get(entry.microbatch_index())?;
        let slot = slot(entry, op);
        if SCOPE == ANY && op.kind != Kind::Forward && self.homes[slot] != rank as u16 {
            return None;
        }
        if token.next_leg == op.leg {
            let delay = if SCOPE == ANY && token.rank == rank { 0 } else { op.delay };
            let duration = op.durations[usize::from(SCOPE == ANY && self.marks[slot] & REBUILT != 0)];
            return Some(Clearance { arrival: token.end + delay, duration, on_route: true });
        }
        let is_due = match op.kind {
            Kind::Weight if SCOPE >= SPLIT => self.marks[slot] & OWES_WEIGHT != 0,
            Kind::Recompute if SCOPE == ANY => {
                self.route.is_beyond(entry.stage(), token.next_leg) && self.marks[slot] & REBUILT == 0
            }
            _ => false,
        };
        is_due.then_some(Clearance { arrival: 0, duration: op.durations[0], on_route: false })
    }

    /// Enters an action that was cleared, and has run until `end`.
    #[inline(always)]
    pub(super) fn enter(&mut self, entry: Packed, op: &Op, clearance: Clearance, rank: u32, end: u64) {
        let slot = slot(entry, op);
        if clearance.on_route {
            let token = &mut self.tokens[entry.microbatch_index()];
            (token.next_leg, token.end) = (op.leg + 1, end);
            if SCOPE == ANY {
                (token.rank, self.homes[slot]) = (rank, rank as u16);
            }
            if SCOPE >= SPLIT && op.kind == Kind::Input {
                self.marks[slot] |= OWES_WEIGHT;
            }
        } else if op.kind == Kind::Weight {
            self.marks[slot] &= !OWES_WEIGHT;
        } else if op.kind == Kind::Recompute {
            self.marks[slot] |= REBUILT;
        }
    }
}

#[inline(always)]
fn slot(entry: Packed, op: &Op) -> usize {
    op.first_slot as usize + entry.microbatch_index()
}
