//! Hands a job's search to the optimiser.

use std::sync::Arc;
use std::time::Duration;

use pipeplan_core::{Costs, Schedule};
use pipeplan_job::{Facts, Framework, Job, Key, Order, Refusal, Review, Search};
use pipeplan_search::optimize::{
    Effort, Objective, OptimizeError, Problem, Unwatched, Watcher, optimize, outline,
};

use crate::evaluate::refuse;
use crate::{Options, costs};

/// Gives a review that waits for a search its order, at an effort that suits a table of many.
pub(crate) fn settle(review: &mut Review<'_>) -> Result<(), Refusal> {
    super::room::lower_default(review);
    let Some(search) = &review.search else { return Ok(()) };
    let mut problem = problem(review, search)?;
    problem.own_recompute = false;
    // A job that is being optimised comes here only to have a fix checked.
    let effort = if review.job.optimizing { Some(0.0) } else { review.facts.get(Key::Effort) };
    problem.effort = Effort::work(Effort::QUICK.work * effort.unwrap_or(1.0));
    let found = optimize(&problem, &Unwatched).map_err(refuse)?;
    review.order = Ok(Order::Given(search.name.to_owned(), Arc::new(found.schedule)));
    Ok(())
}

/// The problem at the search's highest limit.
pub(super) fn problem(review: &Review<'_>, search: &Search) -> Result<Problem, Refusal> {
    let Search { name, placement, ranks, chunks, microbatches, .. } = *search;
    let outline = outline(placement, ranks, chunks, microbatches).map_err(too_large)?;
    let costs = costs_of(review.job, name, Arc::new(outline))?;
    let mut problem = Problem::new(placement, ranks, microbatches, costs);
    problem.max_activations = search.limits.last().copied().unwrap_or(problem.max_activations);
    if review.facts.get(Key::OptimizerSync) == Some(false) {
        problem.objective = Objective::LongestSpan;
    }
    problem.own_recompute = review.job.target.is_none_or(|target| target.framework == Framework::Merak);
    problem.effort = effort(&review.facts);
    Ok(problem)
}

fn too_large(error: OptimizeError) -> Refusal {
    refuse(error).help("a built-in schedule, such as zb-h1 or zbv-zero-bubble, can be larger".to_owned())
}

/// The job's costs under another order. What that order would be told is of no interest.
pub(super) fn costs_of(job: &Job, name: &str, schedule: Arc<Schedule>) -> Result<Costs, Refusal> {
    costs::of(&mut ordered(job, name, Arc::clone(&schedule))?, &schedule)
}

/// A review of the job, with this order in the place of its own.
pub(super) fn ordered<'j>(job: &'j Job, name: &str, schedule: Arc<Schedule>) -> Result<Review<'j>, Refusal> {
    let mut review = Review::of(job)?;
    review.order = Ok(Order::Given(name.to_owned(), schedule));
    Ok(review)
}

fn effort(facts: &Facts) -> Effort {
    let work = facts.get(Key::Effort);
    match facts.get(Key::TimeLimit) {
        Some(seconds) => Effort::work(work.unwrap_or(f64::INFINITY))
            .within(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
        None => Effort::work(work.unwrap_or(1.0)),
    }
}

impl Watcher for Options {
    fn progress(&self, spent: f64) {
        const STEPS: u64 = 10_000;
        self.report_progress((spent * STEPS as f64) as u64, STEPS);
    }

    fn interrupted(&self) -> bool {
        self.is_cancelled()
    }
}
