//! A real run, as data.

use crate::{Costs, Position, Time, Timeline};

/// A real run, with the waits taken out of its spans.
#[derive(Clone, Debug)]
pub struct MeasuredRun {
    /// The step of median length. The figures below that have a [`Position`] are from this step.
    pub timeline: Timeline,
    /// Each stage's median times over all steps, and the one delay between ranks that fits the spans best.
    pub costs: Costs,
    /// The time of each step.
    pub step_times: Vec<Time>,
    /// The time of the median step, had each action started as soon as its rank and its input were ready.
    pub without_pauses: Time,
    /// The same, but with the time that calls to communicate held actions up.
    pub without_gaps: Time,
    /// The cell that such calls held up longest, and for how long.
    pub longest_hold_up: (Position, Time),
    /// For each rank, the time for which it had its next input and was neither computing nor communicating.
    pub gaps: Vec<Time>,
    /// The cell after the longest of those gaps, and the gap.
    pub longest_gap: (Position, Time),
    /// The cell that ran longest beyond its time under `costs`, and by how much.
    pub longest_overrun: (Position, Time),
    /// What was added to each rank's clock. It is 0 unless the clocks contradict the order.
    pub clock_shifts_ms: Vec<f64>,
    /// Whether the times are those of GPU kernels.
    pub on_device: bool,
}
