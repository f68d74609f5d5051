//! A span of compute as pictures show it.

use std::collections::HashSet;

use pipeplan_core::{Action, Cell, Kind, Placement, Position, Rank, Schedule, Time, Timeline};

use crate::palette::{self, Colour, KINDS, RECOMPUTE};
use crate::text::number;

/// One action of a bar; an overlapped pair has two.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub action: Action,
    /// The position of its kind in [`KINDS`].
    pub kind: usize,
    /// Which of its rank's stages it runs on; in a bidirectional schedule, which direction.
    pub chunk: u32,
}

impl Part {
    fn new(action: Action, rank: Rank, schedule: &Schedule) -> Self {
        let chunk = match schedule.placement() {
            Placement::Bidirectional => u32::from(action.stage.0 != rank.0),
            _ => schedule.stages_on(rank).binary_search(&action.stage).unwrap_or(0) as u32,
        };
        Self { action, kind: palette::kind_index(action.kind), chunk }
    }

    pub(crate) fn colour(&self, chunks: u32) -> Colour {
        KINDS[self.kind].2.shade(self.chunk, chunks)
    }

    pub(crate) fn describe(&self) -> String {
        let Action { stage, microbatch, .. } = self.action;
        format!("{} of micro-batch {microbatch} on stage {stage}", KINDS[self.kind].1)
    }
}

/// A compute cell with its times in picoseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bar {
    pub at: Position,
    pub cell: Cell,
    pub start: u64,
    pub end: u64,
    /// The time at its start that a backward spends on recomputing. Only [`Bar::on`] works it out.
    pub recomputes: u64,
    parts: [Part; 2],
}

impl Bar {
    /// The bar at `at`. Sends, receives and the like take no time and have none.
    pub(crate) fn at(timeline: &Timeline, at: Position) -> Option<Self> {
        let span = timeline.span(at)?;
        let mut compute = span.cell.actions().filter(|action| action.kind.is_compute());
        let (first, second) = (compute.next()?, compute.next());
        let cell = second.map_or(Cell::Single(first), |second| Cell::Pair(first, second));
        let parts =
            [first, second.unwrap_or(first)].map(|action| Part::new(action, at.rank, timeline.schedule()));
        Some(Self { at, cell, start: span.start.0, end: span.end.0, recomputes: 0, parts })
    }

    /// The bars of a rank, in order.
    pub(crate) fn on(timeline: &Timeline, rank: Rank) -> impl Iterator<Item = Self> {
        let early: HashSet<Action> =
            timeline.schedule().actions(rank).filter(|action| action.kind == Kind::Recompute).collect();
        let recomputes = move |bar: &Self| match bar.cell {
            Cell::Single(action) if matches!(action.kind, Kind::Backward | Kind::Input) => {
                let stage = timeline.costs().stages.get(action.stage.index())?;
                let time = stage.forward.scaled(stage.recompute).0.min(bar.end - bar.start);
                (!early.contains(&action.with_kind(Kind::Recompute))).then_some(time)
            }
            _ => None,
        };
        (0..timeline.spans(rank).len() as u32)
            .filter_map(move |index| Self::at(timeline, Position { rank, index }))
            .map(move |bar| Self { recomputes: recomputes(&bar).unwrap_or(0), ..bar })
    }

    /// The position in [`KINDS`] of each kind that it spends time on, with that time. A pair's parts share it evenly.
    pub(crate) fn times(&self) -> impl Iterator<Item = (usize, f64)> {
        let each = (self.length() - self.recomputes as f64) / self.parts().len() as f64;
        let parts = self.parts().iter().map(move |part| (part.kind, each));
        parts.chain([(RECOMPUTE, self.recomputes as f64)]).filter(|&(_, time)| time > 0.0)
    }

    #[cfg(test)]
    pub(crate) fn forward(start: u64, end: u64) -> Self {
        let action = Action::new(Default::default(), Kind::Forward, Default::default());
        Self {
            at: Position::default(),
            cell: action.into(),
            start,
            end,
            recomputes: 0,
            parts: [Part { action, kind: 0, chunk: 0 }; 2],
        }
    }

    pub(crate) fn parts(&self) -> &[Part] {
        &self.parts[..if matches!(self.cell, Cell::Pair(..)) { 2 } else { 1 }]
    }

    pub(crate) fn length(&self) -> f64 {
        (self.end - self.start) as f64
    }

    /// The bar whose end let this one start, looking through sends and receives.
    pub(crate) fn cause(&self, timeline: &Timeline) -> Option<Self> {
        let waited_for = |at: &Position| timeline.span(*at)?.waited_for;
        std::iter::successors(waited_for(&self.at), waited_for).find_map(|at| Self::at(timeline, at))
    }

    /// What it is and when it ran, on one line.
    pub(crate) fn describe(&self) -> String {
        let parts: Vec<_> = self.parts().iter().map(Part::describe).collect();
        let [start, end, first] =
            [self.start, self.end, self.recomputes].map(|time| number(Time(time).as_ms(), 6));
        let recomputes =
            if self.recomputes > 0 { format!(", recomputing for the first {first}") } else { String::new() };
        format!("{}: {}, {start} to {end} ms{recomputes}", self.cell, parts.join(" with "))
    }
}
