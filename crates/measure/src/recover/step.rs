//! One measured step: its spans without their waits, and what lies between them.

use super::passes::{Pass, Sources};
use super::{Interval, milliseconds, time};
use pipeplan_core::{Cell, Position, Rank, Time, Timeline};

pub(super) struct Step {
    /// The passes of each rank, in order.
    ranks: Vec<Vec<Pass>>,
    /// What their times count from, in nanoseconds on the common clock.
    origin: i128,
}

impl Step {
    pub(super) fn new(ranks: Vec<Vec<Pass>>, origin: i128) -> Self {
        Self { ranks, origin }
    }

    pub(super) fn passes(&self) -> impl Iterator<Item = &Pass> {
        self.ranks.iter().flatten()
    }

    /// Each pass with the end of the one before it on its rank.
    pub(super) fn with_idle_since(&self) -> impl Iterator<Item = (&Pass, f64)> {
        self.ranks
            .iter()
            .flat_map(|row| row.iter().zip([0.0].into_iter().chain(row.iter().map(|pass| pass.end))))
    }

    fn positions(&self) -> impl Iterator<Item = Position> {
        (0..).zip(&self.ranks).flat_map(|(rank, row)| {
            (0..row.len() as u32).map(move |index| Position { rank: Rank(rank), index })
        })
    }

    /// Starts each pass when it began to compute, and the step at the first of those moments.
    pub(super) fn without_waits(mut self, usual: &Timeline, comm: f64, on_device: bool) -> Self {
        for (rank, row) in (0..).zip(&mut self.ranks) {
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
        for pass in self.ranks.iter_mut().flatten() {
            [pass.start, pass.end, pass.sent] =
                [pass.start, pass.end, pass.sent].map(|instant| instant - origin);
        }
        self.origin += (origin * 1e6).round() as i128;
        self
    }

    /// Finds how much of the gap before each pass lies in its rank's `calls`, which are sorted.
    pub(super) fn hold_up(&mut self, calls: &[Vec<Interval>], shifts: &[i128]) {
        for ((row, calls), shift) in self.ranks.iter_mut().zip(calls).zip(shifts) {
            let ms = |instant: i128| milliseconds(instant + shift - self.origin);
            let mut idle_since = 0.0;
            for pass in row {
                let (from, to) = (pass.ready(idle_since), pass.start);
                let first = calls.partition_point(|call| ms(call.start) <= from).saturating_sub(1);
                let within = calls[first..].iter().take_while(|call| ms(call.start) < to);
                let inside = within.map(|call| (ms(call.end).min(to) - ms(call.start).max(from)).max(0.0));
                pass.held_up = inside.sum::<f64>().min(to - from).max(0.0);
                idle_since = pass.end;
            }
        }
    }

    pub(super) fn time(&self) -> Time {
        time(self.passes().map(|pass| pass.end).fold(0.0, f64::max))
    }

    pub(super) fn spans(&self) -> Vec<Vec<(Cell, Time, Time)>> {
        self.ranks
            .iter()
            .map(|row| row.iter().map(|pass| (pass.cell, time(pass.start), time(pass.end))).collect())
            .collect()
    }

    /// Runs the step again with each pass's own length and delay, and a `pause` before it. `order` has each cell after
    /// its sources.
    pub(super) fn replay(&self, order: &[Position], sources: &Sources, pause: fn(&Pass) -> f64) -> Time {
        let mut ends: Vec<Vec<f64>> = vec![Vec::new(); self.ranks.len()];
        for &at in order {
            let pass = &self.ranks[at.rank.index()][at.index as usize];
            let arrivals = sources
                .of_cell(at)
                .map(|source| ends[source.rank.index()][source.index as usize] + pass.delay);
            let start = arrivals.fold(ends[at.rank.index()].last().copied().unwrap_or(0.0), f64::max);
            ends[at.rank.index()].push(start + pause(pass) + (pass.end - pass.start));
        }
        time(ends.into_iter().flatten().fold(0.0, f64::max))
    }

    /// Before each cell, the time for which its rank was free, its input there, and no call to communicate under way.
    fn located_gaps(&self) -> impl Iterator<Item = (Position, Time)> {
        let gap = |(pass, since): (&Pass, f64)| time(pass.start - pass.ready(since) - pass.held_up);
        self.positions().zip(self.with_idle_since().map(gap))
    }

    pub(super) fn gaps(&self) -> Vec<Time> {
        let mut gaps = vec![Time::ZERO; self.ranks.len()];
        self.located_gaps().for_each(|(at, gap)| gaps[at.rank.index()] += gap);
        gaps
    }

    pub(super) fn longest_gap(&self) -> (Position, Time) {
        self.located_gaps().max_by_key(|&(_, gap)| gap).unwrap_or_default()
    }

    pub(super) fn longest_hold_up(&self) -> (Position, Time) {
        let held_up = self.positions().zip(self.passes().map(|pass| time(pass.held_up)));
        held_up.max_by_key(|&(_, time)| time).unwrap_or_default()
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
