//! The built-in schedules under a problem's costs, to say what a search has gained.

use std::sync::Arc;

use pipeplan_core::{
    Builtin, Chunks, Costs, Executor, Placement, Rank, Schedule, Shape, StageCosts, Summary, Time,
};
use pipeplan_job::{Job, Key, Review};
use pipeplan_search::optimize::Problem;
use serde::Serialize;

use super::search::costs_of;
use crate::evaluate::{Evaluation, Run, run};

/// Another schedule beside the result of a search.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Baseline {
    /// Its name.
    pub schedule: String,
    /// Where its stages lie.
    pub placement: &'static str,
    /// Its step time, or its longest span if that is the objective.
    pub time_ms: f64,
    /// The highest peak of any rank.
    pub peak_activations: f64,
    /// The share of its time that the result saves; negative if the result is slower.
    pub gain: f64,
}

/// Why a schedule is set beside the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// The job runs it today.
    Current,
    /// It is built in, and its stages lie where the search's do.
    SamePlacement,
    OtherPlacement,
}

/// A schedule that runs.
#[derive(Clone, Debug)]
pub(super) struct Rival {
    pub(super) name: String,
    pub(super) role: Role,
    placement: Placement,
    pub(super) time: Time,
    pub(super) peak: f64,
}

impl Rival {
    fn new(name: &str, role: Role, schedule: &Schedule, summary: &Summary, problem: &Problem) -> Self {
        let (time, peak) = (problem.objective.of(summary), summary.peak_activations());
        Self { name: name.to_owned(), role, placement: schedule.placement(), time, peak }
    }

    pub(super) fn fits(&self, limit: f64) -> bool {
        self.peak <= limit + 1e-7
    }

    pub(super) fn beside(&self, result: Time) -> Baseline {
        Baseline {
            schedule: self.name.clone(),
            placement: self.placement.name(),
            time_ms: self.time.as_ms(),
            peak_activations: self.peak,
            gain: 1.0 - result.as_ms() / self.time.as_ms(),
        }
    }
}

/// The schedule that a job has without the optimiser, unless that is only pipeplan's default.
pub(super) fn current(
    job: &Job,
    problem: &Problem,
    executor: &mut Executor,
) -> Option<(Arc<Schedule>, Rival)> {
    if job.stated(Key::Schedule).is_none() && job.given.is_empty() && !job.has_native() {
        return None;
    }
    // A searched schedule is left unsettled, so it has no run.
    let Evaluation { review, run, .. } = run(Review::of(job).ok()?, executor).ok()?;
    let Run { schedule, summary, .. } = run.filter(|run| run.schedule.trains())?;
    let rival = Rival::new(review.order.ok()?.name(), Role::Current, &schedule, &summary?, problem);
    Some((schedule, rival))
}

/// The built-in schedules that train under the job's costs, fastest first.
pub(super) fn rivals(job: &Job, problem: &Problem, executor: &mut Executor) -> Vec<Rival> {
    let chunks = problem.costs.stages.len() as u32 / problem.ranks;
    let recomputes = problem.own_recompute && problem.costs.stages.iter().any(|stage| stage.recompute > 0.0);
    let rival = |builtin: &'static Builtin| {
        let chosen = (matches!(builtin.chunks, Chunks::Any(_)) && chunks > 1).then_some(chunks);
        let shape = Shape::new(problem.ranks, problem.microbatches).with_chunks(chosen);
        let schedule = Arc::new(builtin.generate(shape).ok().filter(Schedule::trains)?);
        let same_placement = (0..problem.ranks)
            .map(Rank)
            .all(|rank| schedule.stages_on(rank) == problem.placement.stages_on(rank, problem.ranks, chunks));
        let costs = match costs_of(job, builtin.name, Arc::clone(&schedule)) {
            _ if same_placement => problem.costs.clone(),
            Ok(costs) => costs,
            Err(_) => (builtin.placement == Placement::Linear).then(|| merged(&problem.costs, chunks))?,
        };
        let role = if same_placement { Role::SamePlacement } else { Role::OtherPlacement };
        Some(Rival::new(builtin.name, role, &schedule, &executor.summary(&schedule, &costs).ok()?, problem))
    };
    let comparable = Builtin::all().iter().filter(|builtin| recomputes || !builtin.recompute.by_default());
    let mut rivals: Vec<Rival> = comparable.filter_map(rival).collect();
    rivals.sort_by(|a, b| a.time.cmp(&b.time).then(a.peak.total_cmp(&b.peak)));
    rivals
}

/// The same model with one stage on each rank, where times were given for more stages.
fn merged(costs: &Costs, chunks: u32) -> Costs {
    let slice = |stages: &[StageCosts]| {
        let sum = |time: fn(&StageCosts) -> Time| stages.iter().map(time).sum::<Time>();
        let mut slice = StageCosts::new(
            sum(|stage| stage.forward),
            sum(|stage| stage.backward),
            sum(|stage| stage.weight),
        );
        let rebuilt = sum(|stage| stage.forward.scaled(stage.recompute));
        slice.recompute = rebuilt.0 as f64 / slice.forward.0.max(1) as f64;
        slice.comm = stages.last().map_or(Time::ZERO, |stage| stage.comm);
        slice
    };
    let mut merged = costs.clone();
    merged.stages = costs.stages.chunks(chunks as usize).map(slice).collect();
    merged
}
