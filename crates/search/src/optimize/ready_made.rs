//! Ready-made schedules: starting points for the search, and the times that it has to beat.

use pipeplan_core::{
    Action, Builtin, Executor, Kind, MicroBatch, Placement, Rank, Recompute, Schedule, Sends, Summary, Time,
};

use super::problem::{Objective, OptimizeError, Problem};

/// A schedule that the executor ran within the limit.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub schedule: Schedule,
    pub summary: Summary,
    pub builtin: Option<&'static Builtin>,
}

impl Candidate {
    pub(super) fn run(
        problem: &Problem,
        schedule: Schedule,
        builtin: Option<&'static Builtin>,
    ) -> Option<Self> {
        let summary = Executor::new().summary(&schedule, &problem.costs).ok()?;
        problem.allows(&summary).then_some(Self { schedule, summary, builtin })
    }

    /// The objective, then the other measure of time.
    pub(super) fn times(&self, objective: Objective) -> [Time; 3] {
        [objective.of(&self.summary), self.summary.step_time, self.summary.longest_span()]
    }
}

/// Every ready-made schedule that suits the problem.
pub(super) fn all(problem: &Problem) -> Result<Vec<Candidate>, OptimizeError> {
    let plain = outline(problem.placement, problem.ranks, problem.chunks(), problem.microbatches)?;
    problem.costs.check(&plain)?;
    problem.check_amounts()?;
    let alike = |known: &&Schedule| {
        let size = |schedule: &Schedule| (schedule.ranks(), schedule.microbatches(), schedule.trains());
        size(known) == size(&plain)
            && (0..problem.ranks).map(Rank).all(|rank| known.stages_on(rank) == plain.stages_on(rank))
    };
    // Traffic in the outline flows one way at a time, so it runs even if sends block.
    let fallback = (problem.costs.sends != Sends::Buffered).then_some(&plain);
    let others = problem.known.iter().filter(alike).chain(fallback);
    let others = others.filter_map(|schedule| Candidate::run(problem, schedule.clone(), None));
    Ok(builtins(problem).into_iter().chain(others).collect())
}

/// The built-in schedules with the problem's placement that run within its limit.
fn builtins(problem: &Problem) -> Vec<Candidate> {
    let recomputes = problem.costs.stages.iter().any(|stage| stage.recompute > 0.0);
    let allowed = |builtin: &&Builtin| {
        let alike = |rank| {
            let stages = |placement: Placement| placement.stages_on(rank, problem.ranks, problem.chunks());
            stages(builtin.placement) == stages(problem.placement)
        };
        (0..problem.ranks).map(Rank).all(alike)
            && (builtin.recompute == Recompute::OnRequest || (recomputes && problem.own_recompute))
    };
    let shape = problem.shape();
    let regrouped = shape.with_group_size(shape.round_size());
    let variants = Builtin::all().iter().filter(allowed).flat_map(|builtin| {
        let shapes = [shape, regrouped].into_iter().take(if builtin.grouped { 2 } else { 1 });
        shapes.filter_map(move |shape| {
            let schedule = builtin.generate(shape).ok().filter(Schedule::trains)?;
            Candidate::run(problem, schedule, Some(builtin))
        })
    });
    variants.collect()
}

/// A schedule with this placement that runs one micro-batch at a time, to work out a [`Problem`]'s
/// costs for. A size past the optimiser's limits is refused before anything is allocated.
pub fn outline(
    placement: Placement,
    ranks: u32,
    chunks: u32,
    microbatches: u32,
) -> Result<Schedule, OptimizeError> {
    Problem::check_size(ranks, chunks, microbatches)?;
    let row = |rank| {
        let stages = placement.stages_on(Rank(rank), ranks, chunks);
        let out = stages.iter().map(|&stage| (stage, Kind::Forward));
        let back = |kind| stages.iter().rev().map(move |&stage| (stage, kind));
        let trip: Vec<_> = out.chain(back(Kind::Input)).chain(back(Kind::Weight)).collect();
        let batch =
            |batch| trip.iter().map(move |&(stage, kind)| Action::new(stage, kind, MicroBatch(batch)));
        (0..microbatches).flat_map(batch).collect::<Vec<_>>()
    };
    Ok(Schedule::new((0..ranks).map(row), microbatches)?)
}
