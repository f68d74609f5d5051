//! The built-in schedules under a problem's costs, to say what a search has gained.

use std::sync::Arc;

use pipeplan_core::{Builtin, Chunks, Costs, Executor, Placement, Rank, Schedule, Shape, StageCosts, Time};
use pipeplan_evaluate::{Evaluation, Run, costs_of, run};
use pipeplan_frameworks::{Documents, apply_rules};
use pipeplan_job::Key;
use pipeplan_report::{Alternative, Relation};
use pipeplan_search::optimize::Problem;

/// The schedule that a job has without the optimiser, unless that is only pipeplan's default.
pub(super) fn current(
    docs: &Documents,
    problem: &Problem,
    executor: &mut Executor,
) -> Option<(Arc<Schedule>, Alternative)> {
    if docs.stated(Key::Schedule).is_none() && docs.given.is_empty() && !docs.has_native() {
        return None;
    }
    // A searched schedule is left unsettled, so it has no run.
    let Evaluation { review, run, .. } = run(apply_rules(docs).ok()?, executor).ok()?;
    let Run { schedule, costs, .. } = run.filter(|run| run.schedule.trains())?;
    let summary = executor.summary(&schedule, &sized(costs, problem)).ok();
    let alternative =
        Alternative::new(review.order.ok()?.name(), Relation::Current, &schedule, &summary?, problem);
    Some((schedule, alternative))
}

/// The built-in schedules that train under the job's costs, fastest first.
pub(super) fn alternatives(docs: &Documents, problem: &Problem, executor: &mut Executor) -> Vec<Alternative> {
    let chunks = problem.costs.stages.len() as u32 / problem.ranks;
    let recomputes = problem.own_recompute && problem.costs.stages.iter().any(|stage| stage.recompute > 0.0);
    let alternative = |builtin: &'static Builtin| {
        let chosen = (matches!(builtin.chunks, Chunks::Any(_)) && chunks > 1).then_some(chunks);
        let shape = Shape::new(problem.ranks, problem.microbatches).with_chunks(chosen);
        let schedule = Arc::new(builtin.generate(shape).ok().filter(Schedule::trains)?);
        let same_placement = (0..problem.ranks)
            .map(Rank)
            .all(|rank| schedule.stages_on(rank) == problem.placement.stages_on(rank, problem.ranks, chunks));
        let costs = match costs_of(docs, builtin.name, Arc::clone(&schedule)) {
            _ if same_placement => problem.costs.clone(),
            Ok(costs) => sized(costs, problem),
            Err(_) => (builtin.placement == Placement::Linear).then(|| merged(&problem.costs, chunks))?,
        };
        let relation = if same_placement { Relation::SamePlacement } else { Relation::OtherPlacement };
        Some(Alternative::new(
            builtin.name,
            relation,
            &schedule,
            &executor.summary(&schedule, &costs).ok()?,
            problem,
        ))
    };
    let comparable = Builtin::all().iter().filter(|builtin| recomputes || !builtin.recompute.by_default());
    let mut alternatives: Vec<Alternative> = comparable.filter_map(alternative).collect();
    alternatives.sort_by(|a, b| a.time.cmp(&b.time).then(a.peak.total_cmp(&b.peak)));
    alternatives
}

/// With the micro-batches that the search was made for.
fn sized(mut costs: Costs, problem: &Problem) -> Costs {
    costs.microbatch_scale.clone_from(&problem.costs.microbatch_scale);
    costs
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
