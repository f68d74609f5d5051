//! Why a step takes as long as it does, and what would shorten it. Every figure is the difference of two replays.

mod cause;
mod details;
mod model;
mod peers;
mod remedies;
mod remedy;
mod replay;
mod schedules;
#[cfg(test)]
mod tests;

use pipeplan_core::{Clock, Costs, Executor, MeasuredRun, RunError};

use crate::dependencies::Dependencies;
use crate::statistics::{middle, ratio};
use model::Model;
use replay::Replay;

pub use cause::Cause;
use model::{nanoseconds, work};
pub use remedy::Known;
pub use remedy::Remedy;

/// One cause's part of the difference between the expected and the measured step.
#[derive(Clone, Debug)]
pub struct Share {
    /// The cause.
    pub cause: Cause,
    /// What it adds to the step, given the causes before it.
    pub ms: f64,
    /// Where to look.
    pub detail: String,
}

/// Where a run's time goes.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    /// The median step, over all replicas.
    pub step_ms: f64,
    /// The share of a step for which a rank is in no pass.
    pub bubble_ratio: f64,
    /// The built-in schedule that has the run's order, if any.
    pub schedule: Option<&'static str>,
    /// The step under the job's own costs, or else with even stages and none of the causes.
    pub expected_ms: f64,
    /// Whether the job has costs of its own.
    pub expected_from_job: bool,
    /// The causes that the run can show. They add up to `step_ms - expected_ms`.
    pub shares: Vec<Share>,
    /// What is worth doing, the largest gain first.
    pub remedies: Vec<Remedy>,
}

/// Goes from the expected step to the measured one, one cause at a time. `simulated` are the job's costs.
pub fn diagnose(run: &MeasuredRun, simulated: &Costs, known: &Known) -> Result<Diagnosis, RunError> {
    let schedule = run.timeline.schedule();
    let model = Model::fit(run, Dependencies::of(schedule)?);
    let is_stated =
        simulated.stages.iter().zip(&run.costs.stages).any(|(one, other)| work(one) != work(other));
    let stated = is_stated.then_some(simulated);
    let causes: Vec<Cause> = Cause::ALL.into_iter().filter(|cause| cause.can_show_in(run)).collect();
    let with_the_first = |count: usize| {
        let later = &causes[count..];
        let mut replay =
            later.iter().fold(Replay::as_measured(&model), |replay, &it| replay.without(it, &model));
        // The job's costs have delays of their own, and their passes include their collectives.
        if let Some(costs) = stated.filter(|_| later.contains(&Cause::Communication)) {
            replay.delays = Some(costs.stages.iter().map(|stage| stage.comm.as_ms()).collect());
            replay.exposed = true;
        }
        replay.step_ms(&model)
    };
    let expected_ms = match stated {
        Some(costs) => Executor::new().summary(schedule, costs)?.step_time.as_ms(),
        None => nanoseconds(with_the_first(0)),
    };
    let mut reached = expected_ms;
    let share = |(index, &cause): (usize, &Cause)| {
        let before = std::mem::replace(&mut reached, nanoseconds(with_the_first(index + 1)));
        Share { cause, ms: nanoseconds(reached - before), detail: details::of(cause, &model, stated) }
    };
    let step_ms = nanoseconds(middle(run.steps.iter().map(|step| step.time_ms)));
    Ok(Diagnosis {
        step_ms,
        bubble_ratio: bubble_ratio(run),
        schedule: schedules::built_in(schedule),
        expected_ms,
        expected_from_job: is_stated,
        shares: causes.iter().enumerate().map(share).collect(),
        // Launches say too little about a GPU to advise anyone on.
        remedies: if run.clock == Clock::Launches {
            vec![]
        } else {
            remedies::find(&model, &causes, step_ms, known)
        },
    })
}

fn bubble_ratio(run: &MeasuredRun) -> f64 {
    let gpus = run.replicas.len() as f64 * f64::from(run.timeline.schedule().ranks());
    middle(run.steps.iter().map(|step| {
        let busy: f64 = step.replicas.iter().flatten().map(|pass| pass.length()).sum();
        (1.0 - ratio(busy, gpus * step.time_ms)).max(0.0)
    }))
}
