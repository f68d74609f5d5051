//! Finds the fastest schedule for given stage times, under a limit on activations.
//!
//! ```
//! use pipeplan_core::{CostSpec, Placement};
//! use pipeplan_search::optimize::{Problem, Unwatched, optimize};
//!
//! let mut spec = CostSpec::default();
//! spec.forward = vec![10.0, 10.0, 10.0, 15.0];
//! let problem = Problem::new(Placement::Linear, 4, 16, spec.resolve_for(4, 4)?);
//! let found = optimize(&problem, &Unwatched)?;
//! assert!(found.summary.peak_activations() <= 4.0);
//! assert_eq!(found.summary.step_time, found.lower_bound); // no schedule is faster
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod alternating;
mod bound;
mod budget;
mod even_bound;
mod exact;
mod greedy;
mod model;
mod pattern;
mod portfolio;
mod problem;
mod rank_queue;
mod ready_made;
mod refine;
mod reorder;
mod sweep;
mod tails;
mod translate;
mod watcher;

use pipeplan_core::{Builtin, Kind, Recompute, Schedule, StageCosts, Summary, Time};

use budget::Budget;
use model::Ticks;
use portfolio::Limits;
pub use problem::{Effort, Objective, OptimizeError, Problem};
use ready_made::Candidate;
pub use ready_made::outline;
use translate::Translation;
pub use watcher::{Unwatched, Watcher};

/// The best schedule found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Optimized {
    /// Every stage takes its micro-batches in ascending order.
    pub schedule: Schedule,
    /// What the executor measured.
    pub summary: Summary,
    /// No schedule with this placement and limit has a lower objective. If micro-batches differ in size and their
    /// order was not to be chosen, that is said of the schedules that take them in ascending order.
    pub lower_bound: Time,
    /// The built-in schedule that this is, if the search found nothing as fast.
    pub builtin: Option<&'static Builtin>,
    /// If the search chose another order of the micro-batches, the problem's number for each of the schedule's.
    pub microbatch_order: Option<Vec<usize>>,
}

/// The best schedule found for `problem`: never slower than a built-in one that suits it.
pub fn optimize(problem: &Problem, watcher: &dyn Watcher) -> Result<Optimized, OptimizeError> {
    improve(problem, Budget::new(watcher, problem.effort.time))
}

/// The best schedule found under each of `limits`, which replace the problem's own.
///
/// Each search starts from the last result, so if the limits ascend the times never rise. Each gets
/// the whole count of work, and an equal part of the time that is left.
pub fn frontier(
    problem: &Problem,
    limits: &[f64],
    watcher: &dyn Watcher,
) -> Result<Vec<Optimized>, OptimizeError> {
    let budget = Budget::new(watcher, problem.effort.time);
    let mut problem = problem.clone();
    let mut results: Vec<Optimized> = Vec::new();
    let known = problem.known.len();
    for (index, &limit) in limits.iter().enumerate() {
        problem.max_activations = limit;
        let mut found = improve(&problem, budget.part(index, limits.len()))?;
        // A schedule for another order of the micro-batches is no starting point, but may still be the best.
        if let Some(last) = results.last().filter(|last| problem.allows(&last.summary))
            && problem.objective.of(&last.summary) < problem.objective.of(&found.summary)
        {
            found = Optimized { lower_bound: found.lower_bound, ..last.clone() };
        }
        problem.known.truncate(known);
        problem.known.push(found.schedule.clone());
        results.push(found);
    }
    Ok(results)
}

/// How many of the most promising orders of the micro-batches get a search of their own.
const ORDERS_SEARCHED: usize = 3;

fn improve(problem: &Problem, budget: Budget) -> Result<Optimized, OptimizeError> {
    if !problem.reorder || problem.is_even() {
        return in_given_order(problem, budget);
    }
    let mut best = in_given_order(problem, budget.part(0, 3))?;
    let lower_bound = any_order_bound(problem, &best.schedule);
    let time = |found: &Optimized| problem.objective.of(&found.summary);
    if time(&best) > lower_bound {
        let limits = Limits { bound: lower_bound.0 as Ticks, work: work(problem), budget: budget.part(1, 3) };
        let (orders, last) = (reorder::promising(problem, limits), budget.part(2, 3));
        for (index, (order, schedule)) in orders.into_iter().take(ORDERS_SEARCHED).enumerate() {
            let mut reordered = Problem { known: vec![schedule], ..problem.reordered(&order) };
            reordered.effort.work /= ORDERS_SEARCHED as f64;
            let found = in_given_order(&reordered, last.part(index, ORDERS_SEARCHED))?;
            if time(&found) < time(&best) {
                best =
                    Optimized { microbatch_order: Some(order).filter(|order| !order.is_sorted()), ..found };
            }
        }
    }
    Ok(Optimized { lower_bound: any_order_bound(problem, &best.schedule), ..best })
}

fn in_given_order(problem: &Problem, budget: Budget) -> Result<Optimized, OptimizeError> {
    problem.check_shape()?;
    let ready_made = ready_made::all(problem)?;
    let translation = Translation::new(problem);
    let limits = Limits { bound: bound::lower_bound(&translation.model), work: work(problem), budget };
    let given: Vec<_> = ready_made.iter().map(|candidate| translation.order(&candidate.schedule)).collect();
    let (order, bound) = portfolio::search(&translation.model, &given, limits);

    let searched = translation.schedule(&order).and_then(|schedule| Candidate::run(problem, schedule, None));
    let best =
        searched.into_iter().chain(ready_made).min_by_key(|candidate| candidate.times(problem.objective));
    let Candidate { schedule, summary, builtin } = best.ok_or(OptimizeError::NothingRuns)?;
    let mut lower_bound = match relaxed(problem, &schedule) {
        Some(relaxed) => relaxed.objective(bound::lower_bound(&relaxed.model)),
        None => translation.objective(bound),
    };
    if !problem.is_even() && problem.objective.of(&summary) < lower_bound {
        // Only a ready-made schedule that takes the micro-batches out of turn gets below the bound.
        lower_bound = any_order_bound(problem, &schedule);
    }
    Ok(Optimized { schedule, summary, lower_bound, builtin, microbatch_order: None })
}

fn any_order_bound(problem: &Problem, result: &Schedule) -> Time {
    let model = relaxed(problem, result).unwrap_or_else(|| Translation::new(problem)).model;
    Time(bound::any_order_bound(&model, problem.objective == Objective::LongestSpan) as u64)
}

/// Large problems get more work, but fewer passes. Small ones get enough to reach their optimum, which takes more
/// where micro-batches differ.
fn work(problem: &Problem) -> u64 {
    let actions = 3 * problem.costs.stages.len() * problem.microbatches as usize;
    let least = if problem.is_even() { 500 } else { 3000 };
    (problem.effort.work * (4e6 * (actions.clamp(least, 60_000) as f64).sqrt())) as u64
}

/// The model to take bounds from, if time can be saved in ways that the search does not model: by overlapped
/// pairs, as if every action were in the best one, and by recomputing as `result` does, as if it were free.
fn relaxed(problem: &Problem, result: &Schedule) -> Option<Translation> {
    let (stages, own_recompute) = (&problem.costs.stages, result.recompute() != Recompute::OnRequest);
    let time = |stage: &StageCosts, kind| stage.duration(kind, own_recompute);
    let [forward, backward] =
        [Kind::Forward, Kind::Backward].map(|kind| stages.iter().map(|stage| time(stage, kind)).max());
    let whole = forward? + backward?;
    let pair = stages.iter().filter_map(|stage| stage.overlap).min();
    let speed = pair.map_or(1.0, |pair| (pair.as_ms() / whole.as_ms()).min(1.0));
    let shortened = |stage: &StageCosts, kind| Time((time(stage, kind).0 as f64 * speed) as u64);
    (speed < 1.0 || own_recompute).then(|| Translation::with_times(problem, shortened))
}
