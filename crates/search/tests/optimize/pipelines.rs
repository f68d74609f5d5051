//! Problems to test with.

use std::ops::RangeInclusive;

use pipeplan_core::{CostSpec, Costs, Placement, Scale, StageCosts, Time};
use pipeplan_search::optimize::{Effort, Objective, Optimized, Problem, Unwatched, optimize};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub(crate) fn solve(problem: &Problem) -> Optimized {
    optimize(problem, &Unwatched).unwrap()
}

/// A problem with these times in ms for each stage, or for all.
pub(crate) fn timed(
    placement: Placement,
    [ranks, microbatches]: [u32; 2],
    [forward, backward, weight]: [&[f64]; 3],
    comm: f64,
    limit: f64,
) -> Problem {
    let mut spec = CostSpec::default();
    (spec.forward, spec.backward, spec.weight) = (forward.to_vec(), backward.to_vec(), weight.to_vec());
    spec.comm = vec![comm];
    let stages = if placement == Placement::Linear { ranks } else { 2 * ranks };
    let mut problem = Problem::new(placement, ranks, microbatches, spec.resolve_for(ranks, stages).unwrap());
    problem.max_activations = limit;
    problem
}

fn stage() -> impl Strategy<Value = StageCosts> {
    let delay = prop_oneof![Just(0), 0..4_000_u64, 0..40_000_u64];
    let weight = prop_oneof![1 => Just(0), 8 => 1..15_000_u64];
    (1_000..20_000_u64, 1_000..20_000_u64, weight, delay).prop_map(|(forward, input, weight, delay)| {
        let mut stage = StageCosts::new(Time(forward), Time(input + weight), Time(weight));
        (stage.comm, stage.attention) = (Time(delay), [Time(forward / 4), Time(input / 2)]);
        stage
    })
}

/// Uneven pipelines of any placement, limit and objective, at a low effort.
pub(crate) fn uneven(
    ranks: RangeInclusive<u32>,
    most_chunks: u32,
    microbatches: RangeInclusive<u32>,
) -> impl Strategy<Value = Problem> {
    let placement = prop_oneof![
        Just((Placement::Linear, 1)),
        (Just(Placement::Looped), 1..=most_chunks),
        (Just(Placement::V), 1..=most_chunks),
    ];
    (placement, ranks, microbatches).prop_flat_map(|((placement, chunks), ranks, microbatches)| {
        let stages = prop::collection::vec(stage(), (ranks * chunks) as usize);
        let limit = prop_oneof![(1..=2 * ranks).prop_map(f64::from), 1.0..f64::from(2 * ranks)];
        let weight_memory = prop_oneof![Just(1.0), Just(0.0), 0.0..1.0];
        let objective = prop_oneof![Just(Objective::StepTime), Just(Objective::LongestSpan)];
        let size = (0.2..2.5, 0.2..2.5, 1..=5).prop_map(|(time, attention, halves)| Scale {
            time,
            attention,
            activations: f64::from(halves) / 2.0,
        });
        let sizes = prop_oneof![Just(Vec::new()), prop::collection::vec(size, microbatches as usize)];
        let slowness = prop_oneof![Just(Vec::new()), prop::collection::vec(1.0..2.0, ranks as usize)];
        (stages, limit, weight_memory, objective, (sizes, slowness)).prop_map(
            move |(stages, limit, weight_memory, objective, scales)| {
                let mut problem = Problem::new(placement, ranks, microbatches, Costs::new(stages));
                problem.costs.weight_memory = weight_memory;
                (problem.costs.microbatch_scale, problem.costs.rank_scale) = scales;
                problem.max_activations = problem.least_activations().max(limit);
                problem.objective = objective;
                problem.effort = Effort::work(0.005);
                problem
            },
        )
    })
}
