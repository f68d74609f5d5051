//! Progress, interruption, time limits and refusals.

use std::sync::Mutex;
use std::time::Duration;

use pipeplan_core::{Placement, Time};
use pipeplan_search::optimize::{Effort, OptimizeError, Problem, Unwatched, Watcher, optimize};

use crate::pipelines::{solve, timed};

/// Its bound is out of reach, so only the effort or the watcher ends a search.
fn hard() -> Problem {
    timed(Placement::V, [6, 18], [&[10.0, 11.0, 9.0, 10.0, 12.0, 14.0], &[], &[]], 1.0, 3.0)
}

/// Interrupts once this share of the effort is spent.
struct Impatient(f64, Mutex<Vec<f64>>);

impl Watcher for Impatient {
    fn progress(&self, spent: f64) {
        self.1.lock().unwrap().push(spent);
    }

    fn interrupted(&self) -> bool {
        self.1.lock().unwrap().last().is_some_and(|&spent| spent >= self.0)
    }
}

#[test]
fn progress_rises_to_the_whole() {
    let mut problem = hard();
    problem.effort = Effort::QUICK;
    let watcher = Impatient(f64::INFINITY, Mutex::default());
    optimize(&problem, &watcher).unwrap();
    let reports = watcher.1.into_inner().unwrap();
    assert!(reports.len() > 10 && reports.is_sorted());
    assert_eq!(reports.last(), Some(&1.0));
}

#[test]
fn an_interrupted_search_keeps_its_best() {
    let mut problem = hard();
    let watcher = Impatient(0.02, Mutex::default());
    let stopped = optimize(&problem, &watcher).unwrap();
    assert!(watcher.1.into_inner().unwrap().iter().all(|&spent| spent < 0.1));
    problem.effort = Effort::work(0.0);
    assert!(stopped.summary.step_time < solve(&problem).summary.step_time);
}

#[test]
fn the_clock_ends_an_endless_search() {
    let mut problem = hard();
    problem.effort = Effort::work(f64::INFINITY).within(Duration::from_millis(20));
    let found = solve(&problem);
    assert!(found.lower_bound < found.summary.step_time);
}

#[test]
fn what_cannot_be_searched_is_refused() {
    let refusal = |change: fn(&mut Problem)| {
        let mut problem = hard();
        change(&mut problem);
        optimize(&problem, &Unwatched).unwrap_err()
    };
    assert_eq!(refusal(|it| it.max_activations = 0.9), OptimizeError::LimitTooLow { limit: 0.9, least: 1.0 });
    assert!(matches!(refusal(|it| it.max_activations = f64::NAN), OptimizeError::LimitTooLow { .. }));
    assert_eq!(refusal(|it| it.microbatches = 0), OptimizeError::NoMicrobatches);
    assert_eq!(refusal(|it| it.microbatches = 100_000), OptimizeError::TooManyActions(3_600_000));
    assert_eq!(refusal(|it| it.costs.stages[0].forward = Time(1 << 58)), OptimizeError::TooLong);
    assert!(matches!(refusal(|it| it.ranks = 5), OptimizeError::Placement { .. }));
    assert!(matches!(refusal(|it| it.ranks = 0), OptimizeError::Placement { .. }));
    assert!(matches!(refusal(|it| it.costs.weight_memory = 2.0), OptimizeError::Costs(_)));
}
