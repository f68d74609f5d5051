//! A real run, as data.

use crate::{Costs, Timeline};

/// The steps of a real run on every replica that was recorded, with the waits for input taken out of its spans.
#[derive(Clone, Debug)]
pub struct MeasuredRun {
    /// The replica that ends last, in the step of median length.
    pub timeline: Timeline,
    /// The index of that step.
    pub shown_step: usize,
    /// The index of that replica.
    pub shown_replica: usize,
    /// Each stage's median times over all steps and replicas, and the one delay between ranks that fits best.
    pub costs: Costs,
    /// The steps, in the order in which they ran.
    pub steps: Vec<MeasuredStep>,
    /// The pipelines that ran side by side.
    pub replicas: Vec<Replica>,
    /// What the times are those of.
    pub clock: Clock,
}

/// What a run's times are those of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// A GPU's kernels, which also show what happens inside a pass.
    Kernels,
    /// Spans that the job recorded around each pass, without the wait for its input.
    Spans,
    /// Labels on the host, which did the computing. Each holds the wait for its input.
    Host,
    /// Labels on the host of a GPU job, which only launched the work.
    Launches,
}

impl Clock {
    /// Whether a span is the time for which a device ran the pass.
    pub const fn is_device(self) -> bool {
        matches!(self, Self::Kernels | Self::Spans)
    }
}

/// One pipeline of a run, in the words of its files.
#[derive(Clone, Debug)]
pub struct Replica {
    /// Such as `replica 2`.
    pub name: String,
    /// For each pipeline rank, the process that ran it, such as `rank 0 of replica 2`.
    pub ranks: Vec<String>,
}

/// One step of all replicas.
#[derive(Clone, Debug)]
pub struct MeasuredStep {
    /// From the first start to the last end on any replica.
    pub time_ms: f64,
    /// For each replica, a pass for each cell of the schedule, row after row.
    pub replicas: Vec<Vec<MeasuredPass>>,
}

/// Where one cell's time went, in milliseconds. The first three parts come before it starts.
#[derive(Clone, Copy, Debug, Default)]
pub struct MeasuredPass {
    /// From the end of the cell that it needs on another rank until that input was there.
    pub delay: f64,
    /// The time for which it could then have started, and its rank was communicating.
    pub held_up: f64,
    /// The rest of the time for which it could have started.
    pub gap: f64,
    /// The time for which it computed.
    pub work: f64,
    /// The time inside it for which the GPU waited for communication.
    pub exposed: f64,
    /// Further such time, for as long as another replica took more time over the same cell.
    pub peer_wait: f64,
    /// The time inside it for which the GPU had nothing to do.
    pub idle: f64,
}

impl MeasuredPass {
    /// From its start to its end.
    pub fn length(&self) -> f64 {
        self.work + self.exposed + self.peer_wait + self.idle
    }
}
