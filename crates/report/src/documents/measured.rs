//! A measured run beside its simulation: where does its time go?

use pipeplan_core::{Clock, Costs, Kind, MeasuredRun, Stage, StageCosts};
use pipeplan_diagnostics::{Refusal, refuse};
use pipeplan_measure::{Known, Remedy, Share, diagnose};
use serde::Serialize;

/// What a run's timeline shows.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Measured {
    /// The median step, from the start of its first action to the end of its last on any replica.
    pub step_time_ms: f64,
    /// Every whole step in the timeline.
    pub step_times_ms: Vec<f64>,
    /// The number of pipelines that were read.
    pub replicas: usize,
    /// The median share of a step for which a rank is in no pass, over all replicas.
    pub bubble_ratio: f64,
    /// The built-in schedule that has this order, if any.
    pub schedule: Option<&'static str>,
    /// Whether the times are those of the GPU, and not of the host.
    pub on_device: bool,
    /// Whether this is a GPU job that could be timed only on the host, so that the times are those of its launches.
    pub host_only: bool,
    /// Each stage's median times.
    pub stages: Vec<StageTimes>,
    /// The delay between ranks.
    pub comm_ms: f64,
    /// The step under the costs that the job states, or else with even stages and none of the causes.
    pub expected_ms: f64,
    /// Whether `expected_ms` rests on costs that the job states.
    pub expected_from_job: bool,
    /// What lies between `expected_ms` and `step_time_ms`. They add up to the difference.
    pub causes: Vec<Cause>,
    /// The changes that would shorten the step by more than 1%, the largest gain first.
    pub fixes: Vec<MeasuredFix>,
}

/// The median times of one stage.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StageTimes {
    /// The rank that runs it.
    pub rank: u32,
    /// The time of `F`.
    pub forward_ms: f64,
    /// The time of `B`, or of `I` and `W` together. `None` if the run has no backwards.
    pub backward_ms: Option<f64>,
    /// The time of `W`. `None` if the run does not split its backwards.
    pub weight_ms: Option<f64>,
}

/// One part of the difference between the expected and the measured step.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Cause {
    /// `stages`, `slow-rank`, `uneven-microbatches`, `communication`, `variation`, `idle-in-passes` or `host-gaps`.
    pub cause: &'static str,
    /// What it adds to the step, given the causes before it.
    pub ms: f64,
    /// Where to look.
    pub detail: String,
}

/// A change that would shorten the measured step.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MeasuredFix {
    /// The cause that it removes, or `bubble` for another schedule.
    pub cause: &'static str,
    /// How much shorter the step is in a replay with this change alone.
    pub gain_ms: f64,
    /// What to do.
    pub fix: String,
}

impl Measured {
    /// `simulated` are the job's costs.
    pub(crate) fn new(run: &MeasuredRun, simulated: &Costs, known: &Known) -> Result<Self, Refusal> {
        let diagnosis = diagnose(run, simulated, known).map_err(refuse)?;
        let cause = |Share { cause, ms, detail }| Cause { cause: cause.name(), ms, detail };
        let fix = |Remedy { cause, gain_ms, action }| MeasuredFix {
            cause: cause.map_or("bubble", pipeplan_measure::Cause::name),
            gain_ms,
            fix: action,
        };
        Ok(Self {
            step_time_ms: diagnosis.step_ms,
            step_times_ms: run.steps.iter().map(|step| (step.time_ms * 1e6).round() / 1e6).collect(),
            replicas: run.replicas.len(),
            bubble_ratio: diagnosis.bubble_ratio,
            schedule: diagnosis.schedule,
            on_device: run.clock.is_device(),
            host_only: run.clock == Clock::Launches,
            stages: stage_times(run),
            comm_ms: run.costs.stages.first().map_or(0.0, |stage| stage.comm.as_ms()),
            expected_ms: diagnosis.expected_ms,
            expected_from_job: diagnosis.expected_from_job,
            causes: diagnosis.shares.into_iter().map(cause).collect(),
            fixes: diagnosis.remedies.into_iter().map(fix).collect(),
        })
    }
}

fn stage_times(run: &MeasuredRun) -> Vec<StageTimes> {
    let schedule = run.timeline.schedule();
    let (trains, splits) = (schedule.trains(), schedule.uses(Kind::Weight));
    let times = |(index, stage): (u32, &StageCosts)| StageTimes {
        rank: schedule.ranks_of(Stage(index)).next().unwrap_or_default().0,
        forward_ms: stage.forward.as_ms(),
        backward_ms: trains.then(|| stage.backward.as_ms()),
        weight_ms: splits.then(|| stage.weight.as_ms()),
    };
    (0..).zip(&run.costs.stages).map(times).collect()
}
