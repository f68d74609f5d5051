//! A measured run beside its simulation: where does its time go?

use pipeplan_core::{
    Builtin, Costs, Executor, Kind, MeasuredRun, Position, Rank, Schedule, Shape, Stage, StageCosts, Time,
};
use pipeplan_job::Refusal;
use serde::Serialize;

use crate::evaluate::refuse;
use crate::text::figure;

/// What profiler traces show.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Measured {
    /// The median step, from the start of its first action to the end of its last.
    pub step_time_ms: f64,
    /// Every whole step in the traces.
    pub step_times_ms: Vec<f64>,
    /// Idle time / (pp x step time), in the median step.
    pub bubble_ratio: f64,
    /// The built-in schedule that has this order, if any.
    pub schedule: Option<&'static str>,
    /// Whether the times are those of GPU kernels, and not of the host.
    pub on_device: bool,
    /// Each stage's median times.
    pub stages: Vec<StageTimes>,
    /// The delay between ranks.
    pub comm_ms: f64,
    /// The step under the costs that the job states, or else with even stages and no delay.
    pub expected_ms: f64,
    /// Whether `expected_ms` rests on costs that the job states.
    pub expected_from_job: bool,
    /// What lies between `expected_ms` and `step_time_ms`. They add up to the difference.
    pub causes: Vec<Cause>,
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
    /// `stages`, `communication`, `variation` or `host-gaps`.
    pub cause: &'static str,
    /// What it adds to the step, given the causes before it.
    pub ms: f64,
    /// Where to look.
    pub detail: String,
}

impl Measured {
    /// Goes from the expected step to the measured one, one cause at a time. `simulated` are the job's costs.
    pub(crate) fn new(
        run: &MeasuredRun,
        simulated: &Costs,
        executor: &mut Executor,
    ) -> Result<Self, Refusal> {
        let (schedule, found) = (run.timeline.schedule(), &run.costs);
        let expected_from_job =
            simulated.stages.iter().zip(&found.stages).any(|(one, other)| work(one) != work(other));
        let expected = if expected_from_job { simulated.clone() } else { evened(found) };
        let mut real_stages = found.clone();
        real_stages
            .stages
            .iter_mut()
            .zip(&expected.stages)
            .for_each(|(stage, expected)| stage.comm = expected.comm);
        let mut step =
            |costs| executor.summary(schedule, costs).map(|summary| summary.step_time).map_err(refuse);
        let summary = run.timeline.summary();
        let [expected_time, with_stages, with_delay] = [step(&expected)?, step(&real_stages)?, step(found)?];
        let added = |before: Time, after: Time| (after - before).as_ms() - (before - after).as_ms();
        let (delay, calls) = (added(with_stages, with_delay), added(run.without_pauses, run.without_gaps));
        let comm_ms = found.stages.first().map_or(0.0, |stage| stage.comm.as_ms());
        let causes = [
            ("stages", added(expected_time, with_stages), slowest_stage(run, &expected, expected_from_job)),
            (
                "communication",
                delay + calls,
                if calls > delay.abs() { hold_up(run) } else { transfer(comm_ms) },
            ),
            ("variation", added(with_delay, run.without_pauses), overrun(run)),
            ("host-gaps", added(run.without_gaps, summary.step_time), gaps(run)),
        ];
        Ok(Self {
            step_time_ms: summary.step_time.as_ms(),
            step_times_ms: run.step_times.iter().map(|time| time.as_ms()).collect(),
            bubble_ratio: summary.bubble_ratio(),
            schedule: built_in(schedule),
            on_device: run.on_device,
            stages: stage_times(run),
            comm_ms,
            expected_ms: expected_time.as_ms(),
            expected_from_job,
            causes: causes.map(|(cause, ms, detail)| Cause { cause, ms, detail }).into(),
        })
    }
}

/// One micro-batch through the stage, there and back.
fn work(stage: &StageCosts) -> Time {
    stage.forward + stage.forward.scaled(stage.recompute) + stage.backward
}

/// The same work shared evenly, with no delay.
fn evened(costs: &Costs) -> Costs {
    let mean = |time: fn(&StageCosts) -> Time| {
        costs.stages.iter().map(time).sum::<Time>().scaled(1.0 / costs.stages.len() as f64)
    };
    let (forward, backward) = (mean(|stage| stage.forward), mean(|stage| stage.backward));
    let mut even = costs.clone();
    for stage in &mut even.stages {
        let weight = backward.scaled(stage.weight.as_ms() / stage.backward.as_ms()).min(backward);
        (stage.forward, stage.backward, stage.weight, stage.comm) = (forward, backward, weight, Time::ZERO);
    }
    even
}

fn rank_of(schedule: &Schedule, stage: u32) -> u32 {
    schedule.ranks_of(Stage(stage)).next().unwrap_or_default().0
}

fn stage_times(run: &MeasuredRun) -> Vec<StageTimes> {
    let schedule = run.timeline.schedule();
    let (trains, splits) = (schedule.trains(), schedule.uses(Kind::Weight));
    let times = |(index, stage): (u32, &StageCosts)| StageTimes {
        rank: rank_of(schedule, index),
        forward_ms: stage.forward.as_ms(),
        backward_ms: trains.then(|| stage.backward.as_ms()),
        weight_ms: splits.then(|| stage.weight.as_ms()),
    };
    (0..).zip(&run.costs.stages).map(times).collect()
}

fn slowest_stage(run: &MeasuredRun, expected: &Costs, from_job: bool) -> String {
    let ratios = run
        .costs
        .stages
        .iter()
        .zip(&expected.stages)
        .map(|(found, expected)| work(found).as_ms() / work(expected).as_ms());
    let (stage, ratio) = (0..).zip(ratios).max_by(|one, other| one.1.total_cmp(&other.1)).unwrap_or_default();
    let against = if from_job { "its simulated time" } else { "the mean" };
    format!(
        "stage {stage} on rank {} takes {ratio:.2} times {against}",
        rank_of(run.timeline.schedule(), stage)
    )
}

fn transfer(comm_ms: f64) -> String {
    match comm_ms {
        0.0 => "the spans show no delay between ranks".into(),
        _ => format!("a transfer between ranks takes {} ms", figure(comm_ms)),
    }
}

/// `2B3 on rank 1`.
fn action(run: &MeasuredRun, at: Position) -> String {
    run.timeline.span(at).map(|span| format!("{} on rank {}", span.cell, at.rank)).unwrap_or_default()
}

fn hold_up(run: &MeasuredRun) -> String {
    let (at, time) = run.longest_hold_up;
    format!(
        "calls to communicate block the host; the worst delays {} by {} ms",
        action(run, at),
        figure(time.as_ms())
    )
}

fn overrun(run: &MeasuredRun) -> String {
    match run.longest_overrun {
        (_, Time::ZERO) => "no action ran longer than usual".into(),
        (at, time) => {
            format!("the worst is {}, {} ms longer than usual", action(run, at), figure(time.as_ms()))
        }
    }
}

fn gaps(run: &MeasuredRun) -> String {
    match run.longest_gap {
        (_, Time::ZERO) => "every action started as soon as it could".into(),
        (at, time) => {
            let [longest, all] = [time, run.gaps[at.rank.index()]].map(|time| figure(time.as_ms()));
            format!("the longest is {longest} ms, before {}; that rank's add up to {all} ms", action(run, at))
        }
    }
}

fn built_in(schedule: &Schedule) -> Option<&'static str> {
    let shape = Shape::new(schedule.ranks(), schedule.microbatches()).with_chunks(schedule.chunks());
    let shapes = [shape, shape.with_group_size(shape.pytorch_group_size())];
    let same = |other: Schedule| {
        (0..schedule.ranks()).map(Rank).all(|rank| other.cells(rank).eq(schedule.cells(rank)))
    };
    let matches = |builtin: &&Builtin| shapes.iter().any(|&shape| builtin.generate(shape).is_ok_and(same));
    Builtin::all().iter().find(matches).map(|builtin| builtin.name)
}
