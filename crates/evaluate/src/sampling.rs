//! What the simulations of many steps have in common.

use std::sync::Arc;

use pipeplan_core::{Costs, Schedule, Time};
use pipeplan_cost::Workload;
use pipeplan_diagnostics::Refusal;
use pipeplan_job::Job;
use pipeplan_search::steps::Simulator;

const MOST_STEPS: usize = 1_000_000;
/// About a minute on one core.
const MOST_ACTIONS: f64 = 1e11;

pub(crate) fn seed(job: &Job) -> u64 {
    job.seed.get().unwrap_or(0)
}

/// `timed` is the workload with what follows each rank's last action, if a step is a whole optimizer step and not
/// one run of the schedule.
pub(crate) fn simulator(
    job: &Job,
    schedule: &Arc<Schedule>,
    costs: &Costs,
    timed: Option<(&Workload, Vec<Time>)>,
) -> Simulator {
    let mut simulator = Simulator::new(Arc::clone(schedule), costs.clone());
    simulator.replicas = job.dp.get().unwrap_or(1) as usize;
    if let Some((workload, after_last_action)) = timed {
        (simulator.repeats, simulator.after_last_action) =
            (workload.layout.repeats as usize, after_last_action);
        simulator.steps_overlap = !workload.training.optimizer_sync;
    }
    simulator
}

pub(crate) fn check_size(simulator: &Simulator, steps: usize) -> Result<(), Refusal> {
    let message = match simulator.actions(steps) {
        _ if steps > MOST_STEPS => format!("{steps} steps are more than the limit of {MOST_STEPS}"),
        actions if actions > MOST_ACTIONS => {
            format!(
                "{steps} steps have {actions:.1e} actions on all replicas, and the limit is {MOST_ACTIONS:e}"
            )
        }
        _ => return Ok(()),
    };
    Err(Refusal::new(message).help("lower --samples".to_owned()))
}
