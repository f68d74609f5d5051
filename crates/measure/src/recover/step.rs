//! One step of one replica: its spans without their waits, and what lies between them.

use std::collections::HashMap;

use pipeplan_core::{Cell, Kind, MeasuredPass, Stage, Timeline};

use crate::dependencies::Dependencies;
use crate::recording::{Lane, Span, milliseconds};
use crate::statistics::median_of;

/// A pause that ends this soon after another rank's pass, as a share of its length, was a wait for that pass.
const SOON_AFTER: f64 = 0.25;

/// One cell of one step, in milliseconds from the step's first span.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pass {
    pub(super) cell: Cell,
    pub(super) start: f64,
    pub(super) end: f64,
    /// When the last cell that it needs from another rank ended; minus infinity if it needs none.
    pub(super) sent: f64,
    /// When the cell before it on its rank ended.
    free: f64,
    /// When the rank to which that cell sent its result became free to receive it; minus infinity if it sent none.
    received: f64,
    exposed: f64,
    idle: f64,
}

impl Pass {
    /// When it can have begun to compute, if its input took `comm` to arrive.
    pub(super) fn begin(&self, comm: f64) -> f64 {
        // A sender that ended later was held up after its send, and says nothing about the wait.
        if self.sent > self.end { self.start } else { self.start.max(self.sent + comm) }
    }

    /// The delay of its input, where its device stood idle for it and so shows the delay as it is.
    pub(super) fn seen_delay(&self) -> Option<f64> {
        let was_idle = (self.free..=self.start).contains(&self.sent) && !self.was_sending(self.sent);
        was_idle.then_some(self.start - self.sent)
    }

    /// Whether its rank stood in a blocking send from `since` until it started.
    fn was_sending(&self, since: f64) -> bool {
        self.received > since && (self.start - self.received).abs() <= SOON_AFTER * (self.start - since)
    }

    fn link(&self) -> (Stage, Kind) {
        (self.cell.first().stage, self.cell.first().kind)
    }

    /// Starts it when it stopped waiting. One that would come out shorter than `usual` had a quicker transfer, or is
    /// a pair that ran its first part while it waited for the second's input.
    fn drop_wait(&mut self, comm: f64, usual: f64) {
        let earliest = if matches!(self.cell, Cell::Pair(..)) { self.start } else { self.begin(0.0) };
        let start = self.begin(comm).min(self.end - usual).max(earliest);
        let beyond_exposed = (start - self.start - self.exposed).max(0.0);
        self.exposed = (self.exposed - (start - self.start)).max(0.0);
        (self.start, self.idle) = (start, (self.idle - beyond_exposed).max(0.0));
    }
}

/// The usual delay of each stage's input, since links differ.
pub(super) struct Delays {
    links: HashMap<(Stage, Kind), f64>,
    elsewhere: f64,
}

impl Delays {
    pub(super) fn new(steps: &[Step], comm: f64, on_device: bool) -> Self {
        let mut seen = HashMap::<_, Vec<f64>>::new();
        for pass in steps.iter().flat_map(|step| &step.passes).filter(|_| on_device) {
            pass.seen_delay().into_iter().for_each(|delay| seen.entry(pass.link()).or_default().push(delay));
        }
        Self {
            links: seen.into_iter().map(|(link, delays)| (link, median_of(delays))).collect(),
            elsewhere: comm,
        }
    }

    fn of(&self, pass: &Pass) -> f64 {
        (pass.start - pass.sent).min(self.links.get(&pass.link()).copied().unwrap_or(self.elsewhere))
    }
}

pub(super) struct Step {
    /// Row after row.
    pub(super) passes: Vec<Pass>,
    /// What their times count from, in nanoseconds on the clock of rank 0.
    pub(super) origin: i128,
    /// What was added to each rank's clock.
    shifts: Vec<i128>,
}

impl Step {
    /// Puts one step's spans, row after row, on a common clock.
    pub(super) fn new(dependencies: &Dependencies, spans: &[Span], shifts: Vec<i128>) -> Self {
        let shift = |cell| shifts[dependencies.rank(cell)];
        let origin = spans.iter().enumerate().map(|(cell, span)| span.start + shift(cell)).min().unwrap_or(0);
        let end = |cell: usize| milliseconds(spans[cell].end + shift(cell) - origin);
        let receiver_free = |cell| dependencies.before(dependencies.receiver(dependencies.before(cell)?)?);
        let pass = |(cell, span): (usize, &Span)| Pass {
            cell: dependencies.cells[cell].1,
            start: milliseconds(span.start + shift(cell) - origin),
            end: end(cell),
            sent: dependencies.sources(cell).map(end).fold(f64::NEG_INFINITY, f64::max),
            free: dependencies.before(cell).map_or(0.0, end),
            received: receiver_free(cell).map_or(f64::NEG_INFINITY, end),
            exposed: milliseconds(span.exposed.into()),
            idle: milliseconds(span.idle.into()),
        };
        Self { passes: spans.iter().enumerate().map(pass).collect(), origin, shifts }
    }

    /// Starts each pass when it began to compute, and the step at the first of those moments.
    pub(super) fn drop_waits(
        &mut self,
        dependencies: &Dependencies,
        usual: &Timeline,
        comm: f64,
        on_device: bool,
    ) {
        for (pass, &(at, _)) in self.passes.iter_mut().zip(&dependencies.cells) {
            // FSDP copies its weights out before the pass waits for its input.
            if !on_device || pass.start < pass.sent {
                pass.drop_wait(comm, usual.span(at).map_or(0.0, |usual| (usual.end - usual.start).as_ms()));
            }
        }
        let origin = self.passes.iter().map(|pass| pass.start).fold(f64::INFINITY, f64::min);
        for pass in &mut self.passes {
            [pass.start, pass.end, pass.sent, pass.received] =
                [pass.start, pass.end, pass.sent, pass.received].map(|instant| instant - origin);
            pass.free = (pass.free - origin).max(0.0);
        }
        self.origin += (origin * 1e6).round() as i128;
    }

    pub(super) fn time_ms(&self) -> f64 {
        self.passes.iter().map(|pass| pass.end).fold(0.0, f64::max)
    }

    /// Accounts for all the time up to each pass's end, so that a replay gives the same step. The lanes' calls are sorted.
    pub(super) fn account(
        &self,
        dependencies: &Dependencies,
        delays: &Delays,
        lanes: &[Lane],
    ) -> Vec<MeasuredPass> {
        let account = |(cell, pass): (usize, &Pass)| {
            let rank = dependencies.rank(cell);
            let ms = |instant: i128| milliseconds(instant + self.shifts[rank] - self.origin);
            let (delay, calls) = (delays.of(pass), &lanes[rank].calls);
            let (from, to) = (pass.free.max(pass.sent + delay), pass.start);
            let first = calls.partition_point(|call| ms(call.start) <= from).saturating_sub(1);
            let within = calls[first..].iter().take_while(|call| ms(call.start) < to);
            let inside = within.map(|call| (ms(call.end).min(to) - ms(call.start).max(from)).max(0.0));
            let held_up =
                if pass.was_sending(from) { to - from } else { inside.sum::<f64>().min(to - from).max(0.0) };
            let length = pass.end - pass.start;
            let (exposed, idle) =
                (pass.exposed.min(length), pass.idle.min(length - pass.exposed.min(length)));
            let (gap, work) = (to - from - held_up, length - exposed - idle);
            MeasuredPass { delay, held_up, gap, work, exposed, peer_wait: 0.0, idle }
        };
        self.passes.iter().enumerate().map(account).collect()
    }
}
