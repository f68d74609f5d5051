//! How far each micro-batch has come. Asking it whether an action may run is also what validates the action.

use super::program::{NO_LEG, Op};
use crate::graph::needs::Route;
use crate::packed::{KindSet, Packed};
use crate::{Action, Kind, Schedule};

/// A micro-batch on its route. Its last end time is the only one that is still awaited.
#[derive(Clone, Copy, Debug, Default)]
struct Token {
    end: u64,
    next_leg: u32,
    rank: u32,
}

/// The kinds that one stage has run on one micro-batch, and on which rank.
#[derive(Clone, Copy, Debug, Default)]
struct Mark {
    done: KindSet,
    rank: u16,
}

/// The buffers behind a [`Ledger`].
#[derive(Clone, Debug, Default)]
pub(super) struct Books {
    tokens: Vec<Token>,
    marks: Vec<Mark>,
}

impl Books {
    pub(super) fn open<const MARKED: bool>(&mut self, schedule: &Schedule) -> Ledger<'_, MARKED> {
        let (stages, microbatches) = (schedule.stages() as usize, schedule.microbatches() as usize);
        self.tokens.clear();
        self.tokens.resize(microbatches, Token::default());
        self.marks.clear();
        self.marks.resize(if MARKED { stages * microbatches } else { 0 }, Mark::default());
        Ledger { tokens: &mut self.tokens, marks: &mut self.marks, stages }
    }

    /// Whether the last walk took every micro-batch to the end of its route, and left no `I` without its `W`.
    pub(super) fn balance(&self, route: Route) -> bool {
        let open = |mark: &Mark| mark.done.has(Kind::Input) != mark.done.has(Kind::Weight);
        // Folding without an early exit lets this be vectorised.
        self.tokens.iter().all(|token| token.next_leg == route.len())
            && !self.marks.iter().fold(false, |any, mark| any | open(mark))
    }

    /// Whether the last walk ran an `R` for the stage and micro-batch of `action`.
    pub(super) fn rebuilt(&self, action: Action, stages: u32) -> bool {
        let mark = self.marks.get(action.microbatch.index() * stages as usize + action.stage.index());
        mark.is_some_and(|mark| mark.done.has(Kind::Recompute))
    }
}

/// When an action's input is there, and how long the action takes.
pub(super) struct Clearance {
    pub(super) arrival: u64,
    pub(super) duration: u64,
}

/// The state of one walk.
///
/// Where each stage has one rank and runs only single `F`s and `B`s, the route settles every question and
/// marks would say nothing more. `MARKED` is then false, which compiles them away.
pub(super) struct Ledger<'a, const MARKED: bool> {
    tokens: &'a mut [Token],
    marks: &'a mut [Mark],
    stages: usize,
}

impl<const MARKED: bool> Ledger<'_, MARKED> {
    /// `None` if the action's turn has not come. For one that is out of range, repeated, out of order or on
    /// the wrong rank, it never does.
    #[inline(always)]
    pub(super) fn clear(&self, entry: Packed, op: &Op, rank: u32) -> Option<Clearance> {
        let token = self.tokens.get(entry.microbatch_index())?;
        if !MARKED {
            let clearance = Clearance { arrival: token.end + op.delay, duration: op.durations[0] };
            return (token.next_leg == op.leg).then_some(clearance);
        }
        let arrival = match op.leg {
            NO_LEG => 0,
            leg if leg != token.next_leg => return None,
            _ => token.end + if token.rank == rank { 0 } else { op.delay },
        };
        let Mark { done, rank: home } = *self.marks.get(self.slot(entry))?;
        let in_order = done.among(op.after.union(op.before)) == op.after;
        let at_home = op.after == KindSet::EMPTY || home == rank as u16;
        let duration = op.durations[usize::from(done.has(Kind::Recompute))];
        (in_order && at_home).then_some(Clearance { arrival, duration })
    }

    /// Enters an action that was cleared, and has run until `end`.
    #[inline(always)]
    pub(super) fn enter(&mut self, entry: Packed, op: &Op, rank: u32, end: u64) {
        let token = &mut self.tokens[entry.microbatch_index()];
        if !MARKED {
            (token.end, token.next_leg) = (end, op.leg + 1);
            return;
        }
        if op.leg != NO_LEG {
            *token = Token { end, next_leg: op.leg + 1, rank };
        }
        let mark = &mut self.marks[self.slot(entry)];
        *mark = Mark { done: mark.done.union(entry.kind_set()), rank: rank as u16 };
    }

    #[inline(always)]
    fn slot(&self, entry: Packed) -> usize {
        entry.microbatch_index() * self.stages + entry.stage().index()
    }
}
