//! Seeded random schedules that run, with random costs.

use std::collections::HashSet;

use pipeplan_core::{
    Action, Builtin, Bytes, Cell, Costs, HeldBytes, Kind, MicroBatch, Rank, Scale, Schedule, Shape, Stage,
    StageCosts, Time,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRng};

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A schedule as plain lists, with costs for its stages.
#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub(crate) rows: Vec<Vec<Cell>>,
    pub(crate) microbatches: u32,
    pub(crate) costs: Costs,
}

impl Case {
    pub(crate) fn schedule(&self) -> Schedule {
        Schedule::new(self.rows.clone(), self.microbatches).unwrap()
    }

    pub(crate) fn actions(&self) -> impl Iterator<Item = Action> {
        self.rows.iter().flatten().flat_map(|cell| cell.actions())
    }
}

/// One in three is a built-in schedule; the others are any order that the dependencies allow.
pub(crate) fn cases() -> impl Strategy<Value = Case> {
    Just(()).prop_perturb(|(), mut dice| {
        let rows = if dice.random_ratio(1, 3) { built_in(&mut dice) } else { free(&mut dice) };
        let actions = || rows.iter().flatten().flat_map(|cell| cell.actions());
        let stages = actions().map(|action| action.stage.0 + 1).max().unwrap();
        let microbatches = actions().map(|action| action.microbatch.0 + 1).max().unwrap();
        let mut costs = costs(stages, &mut dice);
        if dice.random_ratio(1, 3) {
            let mut whole = || f64::from(dice.random_range(1..=3));
            let scale = |_| Scale { time: whole(), attention: whole(), activations: whole() / 2.0 };
            costs.microbatch_scale = (0..microbatches).map(scale).collect();
        }
        if dice.random_ratio(1, 3) {
            costs.rank_scale = rows.iter().map(|_| dice.random_range(1..=3).into()).collect();
        }
        Case { rows, microbatches, costs }
    })
}

pub(crate) fn costs(stages: u32, dice: &mut TestRng) -> Costs {
    let (overlaps, weight_memory) = (dice.random_bool(0.5), f64::from(dice.random_range(0..=4)) / 4.0);
    // Small even numbers make ties common, and halves exact.
    let mut even = |most: u64| 2 * dice.random_range(0..=most);
    let stage = |_| {
        let [input, weight] = [Time(2 + even(4)), Time(even(4))];
        let mut stage = StageCosts::new(Time(2 + even(4)), input + weight, weight);
        (stage.recompute, stage.comm) = (even(2) as f64 / 4.0, Time(even(2)));
        stage.attention = [Time(even(1)), Time(even(1))];
        stage.overlap = overlaps.then(|| Time(2 + even(9)));
        let [stored, rebuilt, transient, until_weight] = [(); 4].map(|()| Bytes(even(50)));
        stage.held = HeldBytes { stored, rebuilt, transient, until_weight };
        stage
    };
    let mut costs = Costs::new((0..stages).map(stage).collect());
    costs.weight_memory = weight_memory;
    costs
}

fn built_in(dice: &mut TestRng) -> Vec<Vec<Cell>> {
    loop {
        let builtin = &Builtin::all()[dice.random_range(0..Builtin::all().len())];
        let shape = Shape::new(dice.random_range(1..=5), dice.random_range(3..=12));
        if let Ok(schedule) = builtin.generate(shape.with_chunks(dice.random_range(1..=3))) {
            return (0..shape.ranks).map(|rank| schedule.cells(Rank(rank)).collect()).collect();
        }
    }
}

fn free(dice: &mut TestRng) -> Vec<Vec<Cell>> {
    let ranks = dice.random_range(1..=4);
    let mut left = work(ranks, dice);
    let pairs = [0.0, 0.3][dice.random_range(0..2)];
    let mut rows = vec![Vec::new(); ranks];
    while !left.is_empty() {
        let waiting: HashSet<Action> = left.iter().map(|&(_, action)| action).collect();
        let is_ready = |&(_, action): &(usize, Action)| {
            crate::oracle::needs(action).iter().all(|needed| !waiting.contains(needed))
        };
        let mut ready: Vec<_> = left.iter().copied().filter(is_ready).collect();
        let (rank, first) = ready.swap_remove(dice.random_range(0..ready.len()));
        let second = ready.iter().find(|other| other.0 == rank).filter(|_| dice.random_bool(pairs));
        let cell = second.map_or(Cell::Single(first), |&(_, second)| Cell::Pair(first, second));
        left.retain(|&(_, action)| cell.actions().all(|ran| ran != action));
        rows[rank].push(cell);
    }
    rows
}

/// Every action of a step with its rank. Stages lie anywhere, and may have a mirrored second copy.
fn work(ranks: usize, dice: &mut TestRng) -> Vec<(usize, Action)> {
    use Kind::{Backward, Forward, Input, Recompute, Weight};
    let mut homes: Vec<usize> = (0..dice.random_range(0..=3)).map(|_| dice.random_range(0..ranks)).collect();
    (0..ranks).for_each(|rank| homes.insert(dice.random_range(0..=homes.len()), rank));
    let menus: [&[&[Kind]]; 4] = [
        &[&[Forward]],
        &[&[Forward, Backward]],
        &[&[Forward, Backward], &[Forward, Input, Weight]],
        &[&[Forward, Backward], &[Forward, Recompute, Backward], &[Forward, Recompute, Input, Weight]],
    ];
    let (menu, mirrored) = (menus[dice.random_range(0..menus.len())], dice.random_ratio(1, 4));
    let mut work = Vec::new();
    for microbatch in 0..dice.random_range(1..=4) {
        for (stage, &home) in (0..).zip(&homes) {
            let rank = if mirrored && microbatch % 2 == 1 { ranks - 1 - home } else { home };
            let kinds = menu[dice.random_range(0..menu.len())];
            work.extend(
                kinds.iter().map(|&kind| (rank, Action::new(Stage(stage), kind, MicroBatch(microbatch)))),
            );
        }
    }
    work
}
