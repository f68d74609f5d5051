//! What holds for every result.

use pipeplan_core::{Builtin, Executor, Rank, Schedule, Sends, Shape, Time};
use pipeplan_search::optimize::{Effort, Optimized, Problem, Unwatched, frontier};
use proptest::prelude::*;

use crate::pipelines::{seeded, solve, uneven};

fn chunks(problem: &Problem) -> u32 {
    problem.costs.stages.len() as u32 / problem.ranks
}

fn is_placed(problem: &Problem, schedule: &Schedule) -> bool {
    let wanted = |rank| problem.placement.stages_on(rank, problem.ranks, chunks(problem));
    (0..problem.ranks).map(Rank).all(|rank| schedule.stages_on(rank) == wanted(rank))
}

/// The objective of a schedule that runs within the limit.
pub(crate) fn time_within_limit(problem: &Problem, schedule: &Schedule) -> Option<Time> {
    let summary = Executor::new().summary(schedule, &problem.costs).ok()?;
    (summary.peak_activations() <= problem.max_activations + 1e-6).then(|| problem.objective.of(&summary))
}

fn assert_sound(problem: &Problem, found: &Optimized) {
    let schedule = &found.schedule;
    assert!(schedule.trains() && is_placed(problem, schedule));
    assert_eq!(schedule.microbatches(), problem.microbatches);
    assert_eq!(schedule.descending_last_forward(), None);
    let time = time_within_limit(problem, schedule).expect("it runs within the limit");
    assert_eq!(time, problem.objective.of(&found.summary));
    assert!(Time::ZERO < found.lower_bound && found.lower_bound <= time);

    let shape = Shape::new(problem.ranks, problem.microbatches).with_chunks(chunks(problem));
    for builtin in Builtin::all() {
        let rival = builtin.generate(shape).ok().filter(|rival| rival.trains() && is_placed(problem, rival));
        let theirs = rival.and_then(|rival| time_within_limit(problem, &rival));
        assert!(theirs.is_none_or(|theirs| time <= theirs), "{} is faster", builtin.name);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn results_run_within_the_limit_between_the_bound_and_the_builtins(problem in uneven(1..=6, 3, 1..=14)) {
        assert_sound(&problem, &solve(&problem));
    }

    #[test]
    fn so_they_do_with_recomputation_pairs_and_blocking_sends(
        mut problem in uneven(1..=4, 2, 1..=10),
        recompute in prop_oneof![Just(0.0), Just(1.0), 0.0..1.0],
        overlap in prop::option::of(1_000..50_000_u64),
        sends in prop_oneof![Just(Sends::Buffered), Just(Sends::Blocking)],
    ) {
        for stage in &mut problem.costs.stages {
            (stage.recompute, stage.overlap) = (recompute, overlap.map(Time));
        }
        problem.costs.sends = sends;
        assert_sound(&problem, &solve(&problem));
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn more_effort_is_never_worse(mut problem in uneven(3..=6, 2, 6..=14)) {
        let times = [0.0, 0.001, 0.004, 0.02].map(|work| {
            problem.effort = Effort::work(work);
            problem.objective.of(&solve(&problem).summary)
        });
        prop_assert!(times.is_sorted_by(|a, b| a >= b), "{times:?}");
    }

    #[test]
    fn more_memory_is_never_worse(mut problem in uneven(2..=5, 2, 4..=12)) {
        let limits = [1.0, 1.5, 2.0, 3.0, 3.1, 8.0].map(|limit| limit * problem.least_activations());
        let results = frontier(&problem, &limits, &Unwatched).unwrap();
        prop_assert!(results.iter().map(|found| problem.objective.of(&found.summary)).rev().is_sorted());
        for (found, limit) in results.iter().zip(limits) {
            problem.max_activations = limit;
            assert_sound(&problem, found);
        }
    }

    #[test]
    fn a_chosen_order_is_never_worse_than_the_given_one(mut problem in uneven(2..=4, 2, 2..=8)) {
        let given = problem.objective.of(&solve(&problem).summary);
        problem.reorder = true;
        let found = solve(&problem);
        prop_assert!(problem.objective.of(&found.summary) <= given);
        if let Some(order) = &found.microbatch_order {
            prop_assert!((0..order.len()).all(|index| order.contains(&index)));
            problem.costs = problem.costs.reordered(order);
        }
        assert_sound(&problem, &found);
    }

    #[test]
    fn threads_change_nothing(mut problem in uneven(3..=6, 2, 6..=14), reorder: bool) {
        problem.reorder = reorder;
        let [one, five] = [1, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| solve(&problem).schedule)
        });
        prop_assert_eq!(one, five);
    }
}
