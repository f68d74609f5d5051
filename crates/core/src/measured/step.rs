//! One measured step: its spans without their waits, and what lies between them.

use super::passes::{Pass, Sources};
use super::time;
use crate::{Cell, Position, Rank, Time, Timeline};

/// The passes of each rank, in order.
pub(super) struct Step(Vec<Vec<Pass>>);

impl Step {
    pub(super) fn new(ranks: Vec<Vec<Pass>>) -> Self {
        Self(ranks)
    }

    pub(super) fn passes(&self) -> impl Iterator<Item = &Pass> {
        self.0.iter().flatten()
    }

    /// Each pass with the end of the one before it on its rank.
    pub(super) fn with_idle_since(&self) -> impl Iterator<Item = (&Pass, f64)> {
        self.0.iter().flat_map(|row| row.iter().zip([0.0].into_iter().chain(row.iter().map(|pass| pass.end))))
    }

    fn positions(&self) -> impl Iterator<Item = Position> {
        (0..).zip(&self.0).flat_map(|(rank, row)| {
            (0..row.len() as u32).map(move |index| Position { rank: Rank(rank), index })
        })
    }

    /// Starts each pass when it began to compute, and the step at the first of those moments.
    pub(super) fn without_waits(mut self, usual: &Timeline, comm: f64, on_device: bool) -> Self {
        for (rank, row) in (0..).zip(&mut self.0) {
            let mut idle_since = 0.0;
            for (pass, usual) in row.iter_mut().zip(usual.spans(Rank(rank))) {
                // FSDP copies its weights out before the pass waits for its input.
                if !on_device || pass.start < pass.sent {
                    pass.start = begin(pass, comm, (usual.end - usual.start).as_ms());
                }
                let waited = pass.start - pass.sent;
                pass.delay = if on_device && pass.sent >= idle_since { waited } else { waited.min(comm) };
                idle_since = pass.end;
            }
        }
        let origin = self.passes().map(|pass| pass.start).fold(f64::INFINITY, f64::min);
        for pass in self.0.iter_mut().flatten() {
            [pass.start, pass.end, pass.sent] =
                [pass.start, pass.end, pass.sent].map(|instant| instant - origin);
        }
        self
    }

    pub(super) fn time(&self) -> Time {
        time(self.passes().map(|pass| pass.end).fold(0.0, f64::max))
    }

    pub(super) fn spans(&self) -> Vec<Vec<(Cell, Time, Time)>> {
        self.0
            .iter()
            .map(|row| row.iter().map(|pass| (pass.cell, time(pass.start), time(pass.end))).collect())
            .collect()
    }

    /// Runs the step again with each pass's own length and delay. `order` has each cell after its sources.
    pub(super) fn without_gaps(&self, order: &[Position], sources: &Sources) -> Time {
        let mut ends: Vec<Vec<f64>> = vec![Vec::new(); self.0.len()];
        for &at in order {
            let pass = &self.0[at.rank.index()][at.index as usize];
            let arrivals = sources
                .of_cell(at)
                .map(|source| ends[source.rank.index()][source.index as usize] + pass.delay);
            let start = arrivals.fold(ends[at.rank.index()].last().copied().unwrap_or(0.0), f64::max);
            ends[at.rank.index()].push(start + (pass.end - pass.start));
        }
        time(ends.into_iter().flatten().fold(0.0, f64::max))
    }

    /// Before each cell, the time for which its rank was free and its input there.
    fn located_gaps(&self) -> impl Iterator<Item = (Position, Time)> {
        let gap = |(pass, since): (&Pass, f64)| time(pass.start - since.max(pass.sent + pass.delay));
        self.positions().zip(self.with_idle_since().map(gap))
    }

    pub(super) fn gaps(&self) -> Vec<Time> {
        let mut gaps = vec![Time::ZERO; self.0.len()];
        self.located_gaps().for_each(|(at, gap)| gaps[at.rank.index()] += gap);
        gaps
    }

    pub(super) fn longest_gap(&self) -> (Position, Time) {
        self.located_gaps().max_by_key(|&(_, gap)| gap).unwrap_or_default()
    }

    pub(super) fn longest_overrun(&self, usual: &Timeline) -> (Position, Time) {
        let overrun = |(at, pass): (Position, &Pass)| {
            let usual = usual.span(at)?;
            Some((at, time(pass.end - pass.start) - (usual.end - usual.start)))
        };
        self.positions()
            .zip(self.passes())
            .filter_map(overrun)
            .max_by_key(|&(_, time)| time)
            .unwrap_or_default()
    }
}

/// When a span on the host stopped waiting. One that would come out shorter than `usual` had a quicker transfer, or
/// is a pair that ran its first part while it waited for the second's input.
fn begin(pass: &Pass, comm: f64, usual: f64) -> f64 {
    let earliest = if matches!(pass.cell, Cell::Pair(..)) { pass.start } else { pass.begin(0.0) };
    pass.begin(comm).min(pass.end - usual).max(earliest)
}
