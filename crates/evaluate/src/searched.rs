//! Hands a job's search to the optimiser.

use std::sync::Arc;
use std::time::Duration;

use pipeplan_core::{Costs, Schedule};
use pipeplan_diagnostics::{Refusal, refuse};
use pipeplan_frameworks::{Documents, Review};
use pipeplan_job::{Job, Order, Search};
use pipeplan_search::optimize::{Effort, Objective, OptimizeError, Problem, Unwatched, optimize, outline};

use crate::{RealSteps, costs, ordered};

/// Gives a review that waits for a search its order, at an effort that suits a table of many.
pub(crate) fn settle(review: &mut Review<'_>) -> Result<(), Refusal> {
    crate::activation_limit::lower_default_limit(review);
    let Some(search) = &review.search else { return Ok(()) };
    let mut problem = problem(review, search)?;
    (problem.own_recompute, problem.reorder) = (false, false);
    // A job that is being optimised comes here only to have a fix checked.
    let effort = if review.docs.optimizing { Some(0.0) } else { review.job.effort.get() };
    problem.effort = Effort::work(Effort::QUICK.work * effort.unwrap_or(1.0));
    let found = optimize(&problem, &Unwatched).map_err(refuse)?;
    review.order = Ok(Order::Given(search.name.to_owned(), Arc::new(found.schedule)));
    Ok(())
}

/// The problem at the search's highest limit.
pub fn problem(review: &Review<'_>, search: &Search) -> Result<Problem, Refusal> {
    let Search { name, placement, ranks, chunks, microbatches, .. } = *search;
    let outline = outline(placement, ranks, chunks, microbatches).map_err(too_large)?;
    let outline = Arc::new(outline);
    let mut planned = ordered(review.docs, name, Arc::clone(&outline))?;
    let mut costs = costs::of(&mut planned, &outline)?;
    if let Some(steps) = RealSteps::of(&planned, &outline, &costs)? {
        costs.microbatch_scale = steps.sizes_to_plan_for(microbatches);
    }
    let mut problem = Problem::new(placement, ranks, microbatches, costs);
    problem.max_activations = search.limits.last().copied().unwrap_or(problem.max_activations);
    if review.job.optimizer_sync.get() == Some(false) {
        problem.objective = Objective::LongestSpan;
    }
    problem.own_recompute = review.job.engine.schedules_recomputation;
    problem.reorder = review.job.reorder.get() == Some(true);
    problem.effort = effort(&review.job);
    Ok(problem)
}

fn too_large(error: OptimizeError) -> Refusal {
    refuse(error).help("a built-in schedule, such as zb-h1 or zbv-zero-bubble, can be larger".to_owned())
}

/// The job's costs under another order. What that order would be told is of no interest.
pub fn costs_of(docs: &Documents, name: &str, schedule: Arc<Schedule>) -> Result<Costs, Refusal> {
    costs::of(&mut ordered(docs, name, Arc::clone(&schedule))?, &schedule)
}

fn effort(job: &Job) -> Effort {
    let work = job.effort.get();
    match job.time_limit.get() {
        Some(seconds) => Effort::work(work.unwrap_or(f64::INFINITY))
            .within(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
        None => Effort::work(work.unwrap_or(1.0)),
    }
}
