//! A change that would shorten a step, and what it is chosen from.

use pipeplan_job::Job;

use super::cause::Cause;

/// Something to change.
#[derive(Clone, Debug)]
pub struct Remedy {
    /// The cause that it removes. `None` for another schedule, which shrinks the expected step itself.
    pub cause: Option<Cause>,
    /// How much shorter the step is in a replay with this change alone.
    pub gain_ms: f64,
    /// The change, in words.
    pub action: String,
}

impl Remedy {
    /// A smaller share of the step is not worth anyone's time.
    pub const NOTICEABLE: f64 = 0.01;
}

/// What the job's other files and flags say about a run.
#[derive(Clone, Debug, Default)]
pub struct Known {
    pub(super) layers_per_stage: Option<Vec<u64>>,
    pub(super) layers: Option<u64>,
    pub(super) schedules: Vec<&'static str>,
}

impl Known {
    /// What is known of a job, whose framework can run these schedules.
    pub fn of(job: &Job, schedules: Vec<&'static str>) -> Self {
        Self { layers_per_stage: job.layers_per_stage.get(), layers: job.layers.get(), schedules }
    }
}
