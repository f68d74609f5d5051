//! Results and bounds against optima that are known by other means.

use pipeplan_core::{Action, Kind, MicroBatch, Placement, Schedule, Stage, Time};
use pipeplan_search::optimize::{Effort, Objective, Problem};
use proptest::prelude::*;

use crate::pipelines::{seeded, solve, timed, uneven};
use crate::properties::time_within_limit;

/// Every order of one stage's `F`, `I` and `W` in which each kind takes the micro-batches in turn.
fn rows(stage: Stage, microbatches: u32, done: [u32; 3]) -> Vec<Vec<Action>> {
    let mut all = Vec::new();
    for (index, kind) in [Kind::Forward, Kind::Input, Kind::Weight].into_iter().enumerate() {
        if done[index] < index.checked_sub(1).map_or(microbatches, |earlier| done[earlier]) {
            let (first, mut after) = (Action::new(stage, kind, MicroBatch(done[index])), done);
            after[index] += 1;
            all.extend(rows(stage, microbatches, after).iter().map(|rest| [&[first], &rest[..]].concat()));
        }
    }
    if all.is_empty() { vec![Vec::new()] } else { all }
}

/// The optimum with one stage on each rank, by running every schedule.
fn by_exhaustion(problem: &Problem) -> Time {
    let choices: Vec<_> =
        (0..problem.ranks).map(|stage| rows(Stage(stage), problem.microbatches, [0; 3])).collect();
    let count = choices[0].len();
    let times = (0..count.pow(problem.ranks)).filter_map(|number| {
        let rows = (0..).zip(&choices).map(|(rank, rows)| rows[number / count.pow(rank) % count].clone());
        time_within_limit(problem, &Schedule::new(rows, problem.microbatches).unwrap())
    });
    times.min().unwrap()
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn tiny_pipelines_are_solved(mut problem in prop_oneof![uneven(2..=2, 1, 3..=3), uneven(3..=4, 1, 2..=2)]) {
        problem.effort = Effort::work(0.02);
        let (found, optimum) = (solve(&problem), by_exhaustion(&problem));
        prop_assert_eq!(problem.objective.of(&found.summary), optimum);
        prop_assert_eq!(found.lower_bound, optimum);
    }

    #[test]
    fn the_best_order_of_three_microbatches_is_found(mut problem in uneven(2..=3, 1, 3..=3)) {
        problem.effort = Effort::work(0.01);
        let in_order = |order: [usize; 3]| {
            let mut problem = problem.clone();
            problem.costs = problem.costs.reordered(&order);
            problem.objective.of(&solve(&problem).summary)
        };
        let best = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]].map(in_order).into_iter().min();
        problem.reorder = true;
        let found = solve(&problem);
        prop_assert_eq!(Some(problem.objective.of(&found.summary)), best);
        prop_assert!(Some(found.lower_bound) <= best);
    }
}

/// The placement, pp and micro-batches, each stage's forward, the delay, the limit and the optimum, which
/// OR-Tools CP-SAT proved.
type Proven = (Placement, [u32; 2], &'static [f64], f64, f64, f64);

const PROVEN: &[Proven] = &[
    // The local search alone misses these three.
    (Placement::V, [3, 5], &[12.0, 15.0, 10.0, 8.0, 10.0, 12.0], 1.0, 2.0, 405.0),
    (Placement::V, [3, 5], &[10.0, 15.0, 8.0, 10.0, 10.0, 10.0], 3.0, 2.0, 412.0),
    (Placement::V, [3, 5], &[12.0, 15.0, 12.0, 10.0, 12.0, 12.0], 1.0, 2.0, 435.0),
    (Placement::V, [2, 5], &[12.0, 8.0, 12.0, 12.0], 3.0, 2.0, 352.0),
    (Placement::Linear, [4, 8], &[8.0, 8.0, 15.0, 8.0], 1.0, 3.0, 362.0),
    (Placement::Linear, [5, 8], &[15.0, 10.0, 10.0, 10.0, 15.0], 1.0, 5.0, 406.0),
    (Placement::Linear, [5, 8], &[15.0, 15.0, 10.0, 12.0, 8.0], 1.0, 4.0, 431.0),
    (Placement::V, [3, 5], &[12.0, 15.0, 8.0, 10.0, 10.0, 15.0], 3.0, 3.0, 398.0),
    (Placement::V, [3, 4], &[10.0, 8.0, 15.0, 10.0, 10.0, 10.0], 0.0, 2.0, 335.0),
    (Placement::Linear, [4, 6], &[15.0, 12.0, 15.0, 10.0], 3.0, 4.0, 325.0),
    (Placement::Linear, [3, 10], &[12.0, 10.0, 12.0], 3.0, 3.0, 400.0),
    (Placement::Linear, [3, 10], &[15.0, 8.0, 12.0], 0.0, 2.0, 473.0),
];

#[test]
fn small_pipelines_reach_their_optima_and_prove_them() {
    for &(placement, size, forward, comm, limit, optimum) in PROVEN {
        let (input, weight) = (|ms: f64| (1.15 * ms).round(), |ms: f64| (0.75 * ms).round());
        let (backward, weight): (Vec<_>, Vec<_>) =
            forward.iter().map(|&ms| (input(ms) + weight(ms), weight(ms))).unzip();
        let problem = timed(placement, size, [forward, &backward, &weight], comm, limit);
        let found = solve(&problem);
        assert_eq!(found.summary.step_time.as_ms(), optimum, "{forward:?}");
        assert_eq!(found.lower_bound.as_ms(), optimum, "{forward:?}");
    }
}

/// With equal `F`, `I` and `W` and no delay, the papers' schedules have no bubble within a rank's span.
#[test]
fn zero_bubble_is_found_where_the_papers_have_it() {
    for ranks in 2..=8 {
        let (size, pp) = ([ranks, 3 * ranks], f64::from(ranks));
        for (placement, limit) in [(Placement::Linear, 2.0 * pp - 1.0), (Placement::V, pp)] {
            let mut problem = timed(placement, size, [&[2.0], &[], &[]], 0.0, limit);
            problem.objective = Objective::LongestSpan;
            let found = solve(&problem);
            assert_eq!(found.summary.longest_span().as_ms(), 18.0 * pp);
            assert_eq!(found.lower_bound, found.summary.longest_span());
        }
    }
}

/// ZB-2p's profiled costs on 32 ranks (arXiv 2401.10241, table 9), where its own search spans 2731.004 ms.
#[test]
fn a_deep_pipeline_matches_the_zero_bubble_search_on_the_span() {
    let mut problem = timed(Placement::Linear, [32, 96], [&[10.419], &[17.922], &[7.715]], 0.408, 64.0);
    problem.costs.weight_memory = 16.0 / 37.0;
    (problem.objective, problem.effort) = (Objective::LongestSpan, Effort::QUICK);
    assert!(solve(&problem).summary.longest_span().as_ms() < 2731.005);
}
