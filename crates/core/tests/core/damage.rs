//! A damaged schedule is always caught, with the reason, and a sound one never is.

use pipeplan_core::{Action, Cell, Defect, Executor, Kind, MicroBatch, RunError, Schedule, Sends, Stage};
use proptest::prelude::*;
use proptest::test_runner::TestRng;

use crate::oracle;
use crate::random::{Case, cases, seeded};
use crate::timing::EXECUTOR;

/// What a summary and a timeline both find.
pub(crate) fn defects(schedule: &Schedule, case: &Case) -> Vec<Defect> {
    let mut costs = case.costs.clone();
    costs.stages.resize(schedule.stages() as usize, costs.stages[0]);
    let summary = EXECUTOR.with_borrow_mut(|executor| executor.summary(schedule, &costs));
    assert_eq!(
        summary,
        Executor::new().timeline(schedule, &costs).map(|timeline| timeline.summary().clone())
    );
    match summary {
        Ok(_) => vec![],
        Err(RunError::Defects(defects)) if !defects.list.is_empty() => defects.list,
        Err(other) => panic!("no reason in {other:?}"),
    }
}

/// Takes out one cell, and puts it back elsewhere, changed, twice or not at all.
pub(crate) fn damage(case: &mut Case, dice: &mut TestRng) {
    let rank = dice.random_range(0..case.rows.len());
    let row = &mut case.rows[rank];
    if row.len() < 2 {
        return row.extend(row.first().copied());
    }
    let place = dice.random_range(0..row.len());
    let cell = row.remove(place);
    let (action, elsewhere) = (cell.first(), dice.random_range(0..row.len()));
    let mut put_back = |changed: Action| {
        row.insert(place, cell.actions().nth(1).map_or(changed.into(), |second| Cell::Pair(changed, second)));
    };
    match dice.random_range(0..10) {
        0 => {}
        1 => put_back(action.with_kind(Kind::ALL[dice.random_range(0..5)])),
        2 => put_back(Action { microbatch: MicroBatch(dice.random_range(0..=case.microbatches)), ..action }),
        3 => put_back(Action { stage: Stage(dice.random_range(0..=action.stage.0 + 1)), ..action }),
        4 => [place, elsewhere].into_iter().for_each(|place| row.insert(place, cell)),
        5 => {
            let neighbour = place.min(row.len() - 1);
            row[neighbour] = Cell::Pair(action, row[neighbour].first());
        }
        6 => {
            let other = dice.random_range(0..case.rows.len());
            let place = place.min(case.rows[other].len());
            case.rows[other].insert(place, cell);
        }
        7 => row.insert(place.saturating_sub(1), cell),
        _ => row.insert(elsewhere, cell),
    }
}

fn damaged() -> impl Strategy<Value = Case> {
    cases().prop_perturb(|mut case, mut dice| {
        (0..dice.random_range(1..=2)).for_each(|_| damage(&mut case, &mut dice));
        case.costs.stages.extend([case.costs.stages[0]; 2]);
        case
    })
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn the_verdict_is_that_of_the_plain_graph(case in damaged()) {
        let defects = defects(&case.schedule(), &case);
        prop_assert_eq!(defects.is_empty(), oracle::times(&case).is_some(), "{:?}", defects);
        if let [Defect::Deadlock(deadlock)] = &defects[..] {
            for (wait, next) in deadlock.cycle.iter().zip(deadlock.cycle.iter().cycle().skip(1)) {
                prop_assert!(wait.cell.actions().any(|action| oracle::needs(action).contains(&wait.needs)));
                prop_assert!(wait.needs_at.rank == next.at.rank && wait.needs_at >= next.at);
            }
        }
    }
}

#[test]
fn each_defect_names_its_actions() {
    for (rows, message) in [
        ("0F0 0F1 0B0 0B1 0F2", "0F2 names micro-batch 2, but the last one is 1"),
        ("0F0 0F1 0B0", "0B1 is missing"),
        ("0F0 0F1 0I0 0W0 0I1", "0W1 is missing"),
        ("0F0 0F1 0F1 0B0 0B1", "0F1 appears twice"),
        ("0F0 0F1 0B0 0B1 0W1", "0W1 repeats the work of 0B1"),
        ("0F0 0B0 0B1 0F1", "0B1 needs 0F1, which rank 0 does not run before it"),
        ("0F0 0F1 0B0 0R0 0B1", "0B0 needs 0R0, which rank 0 does not run before it"),
        ("0F0 0F1 0B0 | 1F0 1B0 1F1 1B1 0B1", "0B1 is on rank 1, but 0F1 ran on rank 0"),
        ("0F0 0F1 |", "rank 1 has no actions"),
        (
            "0F0 0B0 0F1 0B1 | 1F0 1F1 1B0 1B1",
            "deadlock: rank 0 waits in 0B0 for 1B0 on rank 1; rank 1 waits in 1F1 for 0F1 on rank 0",
        ),
    ] {
        let cells =
            rows.split('|').map(|row| row.split_whitespace().map(|cell| cell.parse::<Cell>().unwrap()));
        let verdict = Executor::new().check(&Schedule::new(cells, 2).unwrap(), Sends::Buffered);
        assert_eq!(verdict.unwrap_err().to_string(), message, "{rows}");
    }
}
