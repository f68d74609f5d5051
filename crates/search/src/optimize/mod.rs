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

mod agenda;
mod bound;
mod exact;
mod greedy;
mod model;
mod pattern;
mod problem;
mod refine;
mod rivals;
mod sweep;
mod tails;
mod tournament;
mod translate;
mod wave;

use pipeplan_core::{Builtin, Schedule, Summary, Time};

use crate::clock::Instant;

pub use problem::{Effort, Objective, OptimizeError, Problem};
use rivals::Candidate;
pub use rivals::outline;
use tournament::Rules;
use translate::Translation;

/// The best schedule found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Optimized {
    /// Every stage takes its micro-batches in ascending order.
    pub schedule: Schedule,
    /// What the executor measured.
    pub summary: Summary,
    /// No schedule with this placement and limit has a lower objective.
    pub lower_bound: Time,
    /// The built-in schedule that this is, if the search found nothing as fast.
    pub builtin: Option<&'static Builtin>,
}

/// Follows a search, and may end it early.
pub trait Watcher: Sync {
    /// Called now and then with the share of the effort that is spent, from 0 to 1.
    fn progress(&self, _spent: f64) {}

    /// Whether to stop and keep the best so far. Asked often, from any thread.
    fn interrupted(&self) -> bool {
        false
    }
}

/// A [`Watcher`] that does nothing.
#[derive(Clone, Copy, Debug)]
pub struct Unwatched;

impl Watcher for Unwatched {}

/// The best schedule found for `problem`: never slower than a built-in one that suits it.
pub fn optimize(problem: &Problem, watcher: &dyn Watcher) -> Result<Optimized, OptimizeError> {
    improve(problem, &|spent| watcher.progress(spent), watcher)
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
    let (started, whole) = (Instant::now(), problem.effort.time);
    let mut problem = problem.clone();
    let mut results: Vec<Optimized> = Vec::new();
    let known = problem.known.len();
    for (index, &limit) in limits.iter().enumerate() {
        let left = (limits.len() - index).try_into().unwrap_or(u32::MAX);
        problem.effort.time = whole.map(|time| time.saturating_sub(started.elapsed()) / left);
        problem.max_activations = limit;
        let report = |spent| watcher.progress((index as f64 + spent) / limits.len() as f64);
        let found = improve(&problem, &report, watcher)?;
        problem.known.truncate(known);
        problem.known.push(found.schedule.clone());
        results.push(found);
    }
    Ok(results)
}

fn improve(
    problem: &Problem,
    report: &(dyn Fn(f64) + Sync),
    watcher: &dyn Watcher,
) -> Result<Optimized, OptimizeError> {
    let started = Instant::now();
    problem.check()?;
    let rivals = rivals::all(problem)?;
    let translation = Translation::new(problem);
    let model = &translation.model;
    let bound = bound::lower_bound(model);

    let budget = (problem.effort.work * default_work(model.actions())) as u64;
    let clock = || problem.effort.time.map_or(0.0, |time| started.elapsed().div_duration_f64(time).min(1.0));
    let report = |work| report((work as f64 / budget as f64).min(1.0).max(clock()));
    let interrupted = || watcher.interrupted() || clock() >= 1.0;
    let given: Vec<_> = rivals.iter().map(|rival| translation.order(&rival.schedule)).collect();
    let (order, bound) =
        tournament::play(model, &given, Rules { bound, budget, interrupted: &interrupted, report: &report });

    let searched = translation.schedule(&order).and_then(|schedule| Candidate::run(problem, schedule, None));
    let best = searched.into_iter().chain(rivals).min_by_key(|candidate| candidate.merit(problem.objective));
    let best = best.ok_or(OptimizeError::NothingRuns)?;
    let lower_bound =
        relaxed_bound(problem, best.has_own_recompute()).unwrap_or(translation.objective(bound));
    Ok(Optimized { schedule: best.schedule, summary: best.summary, lower_bound, builtin: best.builtin })
}

/// Large problems get more work, but fewer passes. Small ones get enough to reach their optimum.
fn default_work(actions: usize) -> f64 {
    4e6 * (actions.clamp(500, 60_000) as f64).sqrt()
}

/// The bound again, if time can be saved in ways that the search does not model: by overlapped
/// pairs, as if every action were in the best one, and by recomputing differently, as if it were free.
fn relaxed_bound(problem: &Problem, own_recompute: bool) -> Option<Time> {
    let stages = &problem.costs.stages;
    let rebuild = |stage: &pipeplan_core::StageCosts| {
        stage.forward.scaled(if own_recompute { 0.0 } else { stage.recompute })
    };
    let forward = stages.iter().map(|stage| stage.forward).max()?;
    let backward = stages.iter().map(|stage| stage.backward + rebuild(stage)).max()?;
    let pair = stages.iter().filter_map(|stage| stage.overlap).min();
    let speed = pair.map_or(1.0, |pair| (pair.as_ms() / (forward + backward).as_ms()).min(1.0));
    if speed == 1.0 && !own_recompute {
        return None;
    }
    let relaxed = Translation::with_times(problem, |stage| {
        let times = [stage.forward, stage.backward - stage.weight + rebuild(stage), stage.weight];
        times.map(|time| Time((time.0 as f64 * speed) as u64))
    });
    Some(relaxed.objective(bound::lower_bound(&relaxed.model)))
}
