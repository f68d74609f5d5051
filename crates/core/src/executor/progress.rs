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
/// Any schedule: also `R`s, stages on several ranks, uneven micro-batches, and actions that take no time.
pub(super) const ANY: Scope = 2;

pub(super) fn scope(schedule: &Schedule, program: &Program) -> Scope {
    use Kind::{Backward, Forward, Input, Weight};
    if program.shares_stages
        || program.is_uneven
        || !schedule.kinds().is_within(&[Forward, Backward, Input, Weight])
    {
        ANY
    } else if schedule.has_pairs() || !schedule.kinds().is_within(&[Forward, Backward]) {
        SPLIT
    } else {
        PLAIN
    }
}

/// A micro-batch on its route. Its last end time is the only one that is still awaited.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Microbatch {
    pub(super) end: u64,
    next_leg: u32,
    rank: u32,
}

/// The marks of one stage and micro-batch: its `I` has run and its `W` has not; its `R` has run.
const OWES_WEIGHT: u8 = 1;
const REBUILT: u8 = 2;

/// The buffers behind a [`Progress`].
#[derive(Clone, Debug, Default)]
pub(super) struct Buffers {
    microbatches: Vec<Microbatch>,
    marks: Vec<u8>,
    /// For each stage and micro-batch, the rank that ran the forward.
    homes: Vec<u16>,
}

impl Buffers {
    pub(super) fn open<const SCOPE: Scope>(&mut self, schedule: &Schedule) -> Progress<'_, SCOPE> {
        fn blank<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
            buffer.clear();
            buffer.resize(len, T::default());
            buffer
        }
        let slots = schedule.stages() as usize * schedule.microbatches() as usize;
        Progress {
            microbatches: blank(&mut self.microbatches, schedule.microbatches() as usize),
            marks: blank(&mut self.marks, if SCOPE >= SPLIT { slots } else { 0 }),
            homes: blank(&mut self.homes, if SCOPE == ANY { slots } else { 0 }),
            route: Route::of(schedule),
        }
    }

    /// Whether the last walk took every micro-batch to the end of its route, and left no `I` without its `W`.
    pub(super) fn is_complete(&self, route: Route) -> bool {
        // Folding without an early exit lets this be vectorised.
        self.microbatches.iter().all(|microbatch| microbatch.next_leg == route.len())
            && self.marks.iter().fold(0, |any, marks| any | marks) & OWES_WEIGHT == 0
    }

    /// Whether the last walk ran an `R` for the stage and micro-batch of `action`.
    pub(super) fn rebuilt(&self, action: Action) -> bool {
        let marks =
            self.marks.get(action.stage.index() * self.microbatches.len() + action.microbatch.index());
        marks.is_some_and(|marks| marks & REBUILT != 0)
    }
}

/// An action that may run.
#[derive(Clone, Copy, Default)]
pub(super) struct Ready {
    /// When its input is there.
    pub(super) arrival: u64,
    /// Whether it is a backward with an `R` of its own.
    pub(super) rebuilt: bool,
    on_route: bool,
}

/// The state of one walk.
pub(super) struct Progress<'a, const SCOPE: Scope> {
    microbatches: &'a mut [Microbatch],
    marks: &'a mut [u8],
    homes: &'a mut [u16],
    route: Route,
}

impl<const SCOPE: Scope> Progress<'_, SCOPE> {
    /// `None` if the action's turn has not come. For one that is out of range, repeated, out of order or on
    /// the wrong rank, it never does.
    #[inline(always)]
    pub(super) fn ready(&self, entry: Packed, op: &Op, rank: u32) -> Option<Ready> {
        if SCOPE == ANY && !op.kind.is_compute() {
            return Some(Ready::default());
        }
        let microbatch = self.microbatches.get(entry.microbatch_index())?;
        let slot = slot(entry, op);
        if SCOPE == ANY && op.kind != Kind::Forward && self.homes[slot] != rank as u16 {
            return None;
        }
        if microbatch.next_leg == op.leg {
            let delay = if SCOPE == ANY && microbatch.rank == rank { 0 } else { op.delay };
            let rebuilt = SCOPE == ANY && self.marks[slot] & REBUILT != 0;
            return Some(Ready { arrival: microbatch.end + delay, rebuilt, on_route: true });
        }
        let is_due = match op.kind {
            Kind::Weight if SCOPE >= SPLIT => self.marks[slot] & OWES_WEIGHT != 0,
            Kind::Recompute if SCOPE == ANY => {
                self.route.is_beyond(entry.stage(), microbatch.next_leg) && self.marks[slot] & REBUILT == 0
            }
            _ => false,
        };
        is_due.then_some(Ready::default())
    }

    /// Enters an action that was ready, and has run until `end`.
    #[inline(always)]
    pub(super) fn enter(&mut self, entry: Packed, op: &Op, ready: Ready, rank: u32, end: u64) {
        let slot = slot(entry, op);
        if ready.on_route {
            let microbatch = &mut self.microbatches[entry.microbatch_index()];
            (microbatch.next_leg, microbatch.end) = (op.leg + 1, end);
            if SCOPE == ANY {
                (microbatch.rank, self.homes[slot]) = (rank, rank as u16);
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

    pub(super) fn microbatches_mut(&mut self) -> &mut [Microbatch] {
        self.microbatches
    }

    pub(super) fn has_finished(&self, microbatch: usize) -> bool {
        self.microbatches.get(microbatch).is_some_and(|microbatch| microbatch.next_leg == self.route.len())
    }

    pub(super) fn places(&self) -> Places {
        let legs = self.microbatches.iter().map(|microbatch| microbatch.next_leg).collect();
        Places { legs, marks: self.marks.to_vec(), last_leg: self.route.len() }
    }

    pub(super) fn move_to(&mut self, places: &Places) {
        self.microbatches
            .iter_mut()
            .zip(&places.legs)
            .for_each(|(microbatch, &leg)| microbatch.next_leg = leg);
        self.marks.copy_from_slice(&places.marks);
    }
}

/// All that decides which actions may run, in a scope below [`ANY`].
#[derive(PartialEq)]
pub(super) struct Places {
    legs: Vec<u32>,
    marks: Vec<u8>,
    last_leg: u32,
}

impl Places {
    pub(super) fn in_flight(&self) -> Vec<usize> {
        (0..self.legs.len()).filter(|&index| (1..self.last_leg).contains(&self.legs[index])).collect()
    }

    /// Each micro-batch stands where the one `count` before it did, and the first ones have finished.
    pub(super) fn shifted(mut self, count: usize) -> Self {
        fn shift<T: Copy>(row: &mut [T], count: usize, finished: T) {
            row.copy_within(..row.len() - count, count);
            row[..count].fill(finished);
        }
        shift(&mut self.legs, count, self.last_leg);
        self.marks.chunks_mut(self.legs.len()).for_each(|stage| shift(stage, count, 0));
        self
    }
}

#[inline(always)]
fn slot(entry: Packed, op: &Op) -> usize {
    op.first_slot as usize + entry.microbatch_index()
}
