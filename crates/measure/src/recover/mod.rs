//! Recovers the times of a real run from the spans that a profiler recorded.

mod clocks;
mod fit;
mod passes;
mod step;
#[cfg(test)]
mod tests;

use passes::Sources;
use pipeplan_core::{
    CostSpec, Executor, Graph, MeasuredRun, Position, Rank, RunError, Schedule, Sends, SizeError, Time,
    Timeline,
};
use step::Step;

/// A stretch of one rank's clock, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Interval {
    /// When it starts.
    pub(crate) start: i128,
    /// When it ends.
    pub(crate) end: i128,
}

/// The spans of one or more steps of a schedule of compute actions.
#[derive(Clone, Debug)]
pub(crate) struct Recording {
    schedule: Schedule,
    steps: Vec<Vec<Vec<Interval>>>,
    /// Whether the spans are those of GPU kernels. A span on the host also holds the wait for its input.
    pub(crate) on_device: bool,
    /// Whether a span may end after another rank has used its result, because it holds the send too.
    pub(crate) late_ends: bool,
    /// For each rank, when its host was in a call to communicate, such as a send or the wait for one.
    pub(crate) calls: Vec<Vec<Interval>>,
}

impl Recording {
    /// Spans on the host: for each step and each rank, one for each cell.
    pub(crate) fn new(schedule: Schedule, steps: Vec<Vec<Vec<Interval>>>) -> Self {
        Self { schedule, steps, on_device: false, late_ends: false, calls: Vec::new() }
    }

    fn is_whole(&self) -> bool {
        let cells = |rank| self.schedule.cells(Rank(rank)).count();
        let lengths: Vec<usize> = (0..self.schedule.ranks()).map(cells).collect();
        !self.steps.is_empty()
            && self.steps.iter().all(|step| step.iter().map(Vec::len).eq(lengths.iter().copied()))
    }
}

/// Why no run was recovered.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum RecordingError {
    /// The order is incomplete, or too large.
    #[error(transparent)]
    Order(#[from] RunError),
    /// A step lacks the span of a cell.
    #[error("the spans do not match the cells of the schedule")]
    Mismatch,
    /// Two ranks' times contradict each other.
    #[error(
        "each of ranks {0} and {1} uses a result before the other has computed it, however their clocks are shifted"
    )]
    Unrelated(Rank, Rank),
}

impl From<SizeError> for RecordingError {
    fn from(error: SizeError) -> Self {
        Self::Order(error.into())
    }
}

/// Tells computing from waiting by the dependencies of the recorded order.
pub(crate) fn recover(mut recording: Recording) -> Result<MeasuredRun, RecordingError> {
    if !recording.is_whole() {
        return Err(RecordingError::Mismatch);
    }
    let graph = Graph::new(&recording.schedule, Sends::Buffered).map_err(RunError::from)?;
    let sources = Sources::of(&graph);
    let order = dependency_order(&recording.schedule)?;
    let shifts = clocks::shifts(&recording, &sources)?;
    let steps: Vec<Step> = recording.steps.drain(..).map(|spans| sources.step(&spans, &shifts)).collect();

    let Recording { schedule, on_device, mut calls, .. } = recording;
    let costs = fit::costs(&schedule, &steps, on_device);
    let usual = Executor::new().timeline(&schedule, &costs)?;
    let comm = costs.stages.first().map_or(0.0, |stage| stage.comm.as_ms());
    let mut steps: Vec<Step> =
        steps.into_iter().map(|step| step.without_waits(&usual, comm, on_device)).collect();
    let step_times = steps.iter().map(Step::time).collect();
    steps.sort_by_cached_key(Step::time);
    let mut step = steps.swap_remove((steps.len() - 1) / 2);
    calls.iter_mut().for_each(|calls| calls.sort_unstable_by_key(|call| call.start));
    step.hold_up(&calls, &shifts);
    Ok(MeasuredRun {
        timeline: Timeline::measured(&step.spans(), schedule.microbatches())?,
        costs,
        step_times,
        without_pauses: step.replay(&order, &sources, |_| 0.0),
        without_gaps: step.replay(&order, &sources, |pass| pass.held_up),
        longest_hold_up: step.longest_hold_up(),
        gaps: step.gaps(),
        longest_gap: step.longest_gap(),
        longest_overrun: step.longest_overrun(&usual),
        clock_shifts_ms: shifts.into_iter().map(milliseconds).collect(),
        on_device,
    })
}

/// Every cell after those that it needs, or the deadlock that rules this out.
fn dependency_order(schedule: &Schedule) -> Result<Vec<Position>, RunError> {
    let timeline = Executor::new().timeline(schedule, &CostSpec::default().resolve(schedule)?)?;
    let mut order: Vec<Position> = schedule.all_located().map(|(at, _)| at).collect();
    order.dedup();
    order.sort_by_cached_key(|&at| timeline.span(at).map(|span| span.start));
    Ok(order)
}

fn milliseconds(nanoseconds: i128) -> f64 {
    nanoseconds as f64 / 1e6
}

/// The nearest time that exists.
fn time(ms: f64) -> Time {
    Time::from_ms(ms.max(0.0)).unwrap_or(Time(u64::MAX))
}
