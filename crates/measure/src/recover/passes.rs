//! Each recorded span beside the moment at which its input left the other rank.

use super::step::Step;
use super::{Interval, milliseconds};
use pipeplan_core::{Cell, Graph, Position, Rank};

/// One cell of one step, in milliseconds from the step's first span.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pass {
    pub(super) cell: Cell,
    pub(super) start: f64,
    pub(super) end: f64,
    /// When the last cell that it needs from another rank ended; minus infinity if it needs none.
    pub(super) sent: f64,
    /// The time from `sent` until the input was there. Known once the waits are taken out.
    pub(super) delay: f64,
    /// The time for which it could have started, and its rank was in a call to communicate.
    pub(super) held_up: f64,
}

impl Pass {
    /// When it could have started, on a rank that was free from `idle_since`.
    pub(super) fn ready(&self, idle_since: f64) -> f64 {
        idle_since.max(self.sent + self.delay)
    }

    /// When it can have begun to compute, if its input took `comm` to arrive.
    pub(super) fn begin(&self, comm: f64) -> f64 {
        // A sender that ended later was held up after its send, and says nothing about the wait.
        if self.sent > self.end { self.start } else { self.start.max(self.sent + comm) }
    }
}

/// For each cell of each rank, the cells on other ranks that it needs. A pair may need two.
pub(super) struct Sources(Vec<Vec<(Cell, [Option<Position>; 2])>>);

impl Sources {
    pub(super) fn of(graph: &Graph) -> Self {
        let row = |rank| {
            let with_sources = |(cell, index)| {
                let inputs = graph.inputs(Position { rank, index });
                let mut remote = inputs.map(|input| input.at).filter(|at| at.rank != rank);
                (cell, [remote.next(), remote.next()])
            };
            graph.schedule().cells(rank).zip(0..).map(with_sources).collect()
        };
        Self((0..graph.schedule().ranks()).map(Rank).map(row).collect())
    }

    pub(super) fn of_cell(&self, at: Position) -> impl Iterator<Item = Position> + use<> {
        self.0[at.rank.index()][at.index as usize].1.into_iter().flatten()
    }

    /// Every cell, row after row.
    pub(super) fn cells(&self) -> impl Iterator<Item = (Position, Cell)> {
        (0..).zip(&self.0).flat_map(|(rank, row)| {
            (0..).zip(row).map(move |(index, &(cell, _))| (Position { rank: Rank(rank), index }, cell))
        })
    }

    /// One step's spans on a common clock.
    pub(super) fn step(&self, spans: &[Vec<Interval>], shifts: &[i128]) -> Step {
        let starts = spans.iter().zip(shifts).filter_map(|(row, shift)| Some(row.first()?.start + shift));
        let origin = starts.min().unwrap_or(0);
        let times = |at: Position| {
            let Interval { start, end } = spans[at.rank.index()][at.index as usize];
            [start, end.max(start)].map(|instant| milliseconds(instant + shifts[at.rank.index()] - origin))
        };
        let mut rows: Vec<Vec<Pass>> = spans.iter().map(|row| Vec::with_capacity(row.len())).collect();
        for (at, cell) in self.cells() {
            let [start, end] = times(at);
            let sent = self.of_cell(at).map(|source| times(source)[1]).fold(f64::NEG_INFINITY, f64::max);
            rows[at.rank.index()].push(Pass { cell, start, end, sent, delay: 0.0, held_up: 0.0 });
        }
        Step::new(rows, origin)
    }
}
