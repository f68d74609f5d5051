//! A schedule under its costs.

use std::sync::Arc;

use pipeplan_core::{Costs, Executor, MeasuredRun, RunError, Schedule, Summary, Timeline};
use pipeplan_diagnostics::{Refusal, refuse};
use pipeplan_frameworks::CsvLoader;

use crate::RealSteps;

/// A schedule under its costs.
#[derive(Clone, Debug)]
pub struct Run {
    /// The actions.
    pub schedule: Arc<Schedule>,
    /// Their times and sizes.
    pub costs: Costs,
    /// None if the schedule has a defect.
    pub summary: Option<Summary>,
    /// `--max-activations`: none, one for all ranks, or one for each.
    pub activation_limits: Vec<f64>,
    /// The run in the job's traces, which may be of another schedule.
    pub measured: Option<Arc<MeasuredRun>>,
    /// With `--seq-lengths`, all steps. The fields above are then those of the slowest replica in the median one.
    pub real_steps: Option<Arc<RealSteps>>,
    /// What an exported schedule is written for.
    pub loader: CsvLoader,
}

impl Run {
    /// Runs the schedule again with start times, up to its stall if it hangs.
    pub fn timeline(&self) -> Result<Timeline, Refusal> {
        Executor::new().timeline_until_stall(&self.schedule, &self.costs).map_err(|error| {
            let help = "that limit is for --actions and pictures; the figures of a step need neither";
            let help = matches!(error, RunError::Size(_)).then(|| help.to_owned());
            refuse(error).help(help)
        })
    }
}
