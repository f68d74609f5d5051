//! Long steps, whose steady state a summary takes in whole periods while a timeline walks every cell.

use pipeplan_core::{Action, Builtin, Cell, Kind, MicroBatch, Rank, Shape, Stage, Time};
use proptest::prelude::*;
use proptest::test_runner::TestRng;

use crate::damage::{damage, defects};
use crate::oracle;
use crate::random::{Case, costs, seeded};

fn built_in(microbatches: u32, dice: &mut TestRng) -> Vec<Vec<Cell>> {
    loop {
        let builtin = &Builtin::all()[dice.random_range(0..Builtin::all().len())];
        let shape = Shape::new(dice.random_range(1..=4), microbatches).with_chunks(dice.random_range(1..=2));
        if let Ok(schedule) = builtin.generate(shape) {
            return (0..shape.ranks).map(|rank| schedule.cells(Rank(rank)).collect()).collect();
        }
    }
}

/// Rows that repeat with any lags, and with a fault that may come in every round.
fn periodic(microbatches: u32, dice: &mut TestRng) -> Vec<Vec<Cell>> {
    let (ranks, stride) = (dice.random_range(1..=3), if dice.random_ratio(1, 10) { 2 } else { 1 });
    let row = |rank: u32| {
        let third = if dice.random_ratio(1, 10) { Kind::Input } else { Kind::Weight };
        let input = 2 * (ranks - 1 - rank) + dice.random_range(0..3);
        let lags = [(Kind::Forward, 0), (Kind::Input, input), (third, input + dice.random_range(0..9))];
        let rounds =
            (0..microbatches + 20).flat_map(|round| lags.map(|(kind, lag)| (kind, round.checked_sub(lag))));
        let cells = rounds.filter_map(|(kind, turn)| {
            let microbatch = MicroBatch(turn.filter(|&turn| turn < microbatches)? * stride);
            Some(Cell::Single(Action::new(Stage(rank), kind, microbatch)))
        });
        cells.collect()
    };
    (0..ranks).map(row).collect()
}

fn long_cases() -> impl Strategy<Value = Case> {
    Just(()).prop_perturb(|(), mut dice| {
        let microbatches = 2 * dice.random_range(12..=50);
        let rows = [built_in, built_in, periodic][dice.random_range(0..3)](microbatches, &mut dice);
        let mut case = Case { rows, microbatches, costs: costs(10, &mut dice) };
        // Stages that nearly tie take many periods to settle, or never do.
        let common = Time(if dice.random_bool(0.5) { 200 } else { 0 });
        case.costs.stages.iter_mut().for_each(|stage| stage.forward += common);
        if dice.random_ratio(1, 4) {
            case.costs.rank_scale = case.rows.iter().map(|_| dice.random_range(1..=2).into()).collect();
        }
        if dice.random_ratio(1, 4) {
            damage(&mut case, &mut dice);
        }
        case
    })
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_summary_has_the_verdict_and_the_figures_of_the_timeline(case in long_cases()) {
        prop_assert_eq!(defects(&case.schedule(), &case).is_empty(), oracle::times(&case).is_some());
    }
}
