//! The figures of one simulated step.

use crate::packed::{KindSet, Packed};
use crate::{Bytes, Kind, Time};

pub(crate) const MILESTONES: usize = 4;

/// How many of a row's actions have run at the end of its first compute cell, of its warm-up, of its steady
/// state and of its last compute cell.
pub(crate) fn milestones(row: &[Packed], trains: bool) -> [usize; MILESTONES] {
    let cell_end = |index: usize| index + 1 + usize::from(row[index].opens_pair());
    let among = |wanted| {
        let kinds = KindSet::of(wanted);
        move |entry: &Packed| kinds.meets(entry.kind_set())
    };
    let first = |wanted: fn(Kind) -> bool| row.iter().position(among(wanted)).map(cell_end);
    let last = |wanted: fn(Kind) -> bool| row.iter().rposition(among(wanted)).map_or(0, cell_end);
    let (started, ended) = (first(Kind::is_compute).unwrap_or(0), last(Kind::is_compute));
    let warm = if trains { first(Kind::is_backward).unwrap_or(ended) } else { started };
    [started, warm, last(|kind| kind == Kind::Forward).max(warm), ended]
}

/// A rank's clock at a milestone, and how much of that time it was busy.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reading {
    pub(crate) clock: Time,
    pub(crate) busy: Time,
}

/// The figures of one rank. Its busy time and three idle times add up to the step time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RankSummary {
    /// When its first compute action starts.
    pub first_start: Time,
    /// When its last compute action ends.
    pub last_end: Time,
    /// The time it computes, recomputation included.
    pub busy: Time,
    /// Idle time before its first backward starts; with no backward, before its first forward.
    pub warmup_idle: Time,
    /// Idle time from then until its last forward ends.
    pub steady_idle: Time,
    /// Idle time after both, until the step ends.
    pub cooldown_idle: Time,
    /// The most activations held at once, in micro-batches through 1/pp of the model.
    pub peak_activations: f64,
    /// The most bytes held at once, by the stages' [`HeldBytes`](crate::HeldBytes).
    pub peak_bytes: Bytes,
}

impl RankSummary {
    /// All but the cool-down, which depends on the other ranks.
    pub(crate) fn new(readings: [Reading; MILESTONES], peak_activations: f64, peak_bytes: Bytes) -> Self {
        let [first_start, warmup_idle, idle_when_fed, _] =
            readings.map(|reading| reading.clock - reading.busy);
        let [.., Reading { clock: last_end, busy }] = readings;
        Self {
            first_start,
            last_end,
            busy,
            warmup_idle,
            steady_idle: idle_when_fed - warmup_idle,
            cooldown_idle: Time::ZERO,
            peak_activations,
            peak_bytes,
        }
    }

    /// All of its idle time.
    pub fn idle(&self) -> Time {
        self.warmup_idle + self.steady_idle + self.cooldown_idle
    }

    /// From its first start to its last end.
    pub fn span(&self) -> Time {
        self.last_end - self.first_start
    }
}

/// The figures of one step.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// When the last action ends.
    pub step_time: Time,
    /// One entry for each rank.
    pub ranks: Vec<RankSummary>,
}

impl Summary {
    /// Completes ranks whose cool-down is still to be filled in.
    pub(crate) fn new(mut ranks: Vec<RankSummary>) -> Self {
        let step_time = ranks.iter().map(|rank| rank.last_end).max().unwrap_or_default();
        for rank in &mut ranks {
            rank.cooldown_idle = step_time - rank.busy - rank.warmup_idle - rank.steady_idle;
        }
        Self { step_time, ranks }
    }

    /// The longest first-start-to-last-end of any rank: the time of a step when steps overlap.
    pub fn longest_span(&self) -> Time {
        self.ranks.iter().map(RankSummary::span).max().unwrap_or_default()
    }

    /// Idle time / (pp x step time).
    pub fn bubble_ratio(&self) -> f64 {
        self.idle_over(|_| self.step_time)
    }

    /// Idle time / busy time, the bubble of Megatron's and Merak's papers.
    pub fn idle_over_busy(&self) -> f64 {
        self.idle_over(|rank| rank.busy)
    }

    /// The highest peak of any rank.
    pub fn peak_activations(&self) -> f64 {
        self.ranks.iter().map(|rank| rank.peak_activations).fold(0.0, f64::max)
    }

    fn idle_over(&self, base: impl Fn(&RankSummary) -> Time) -> f64 {
        let idle: u128 = self.ranks.iter().map(|rank| u128::from(rank.idle().0)).sum();
        let base: u128 = self.ranks.iter().map(|rank| u128::from(base(rank).0)).sum();
        if base == 0 { 0.0 } else { idle as f64 / base as f64 }
    }
}
