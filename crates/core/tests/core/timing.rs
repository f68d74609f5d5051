//! Sound schedules take as long as their longest path, whichever way they are run.

use std::cell::RefCell;

use petgraph::algo::is_cyclic_directed;
use pipeplan_core::{Action, Cell, Executor, Graph, Kind, Rank, Replay, Sends, Time};
use proptest::prelude::*;

use crate::oracle;
use crate::random::{Case, cases, seeded};

thread_local! {
    /// One for all cases, so that whatever a run leaves in its buffers would show in the next.
    pub(crate) static EXECUTOR: RefCell<Executor> = RefCell::default();
}

/// The same order with each receive just before the cell that needs it, and each send just after its own.
fn with_transfers(case: &Case) -> Case {
    let schedule = case.schedule();
    let graph = Graph::new(&schedule, Sends::Buffered).unwrap();
    let transfer = |rank: Rank, action: Action, [forward, backward]: [Kind; 2]| {
        let kind = if action.kind == Kind::Forward { forward } else { backward };
        let peer = graph.find(action.with_kind(kind).partner()?.with_kind(Kind::Forward))?;
        let crosses = peer.rank != rank && (action.kind == Kind::Forward || action.kind.is_backward());
        crosses.then_some(Cell::Single(action.with_kind(kind)))
    };
    let row = |(rank, row): (u32, &Vec<Cell>)| {
        let around =
            |cell: Cell, kinds| cell.actions().filter_map(move |action| transfer(Rank(rank), action, kinds));
        let lower = |&cell: &Cell| {
            let receives = around(cell, [Kind::RecvForward, Kind::RecvBackward]);
            receives.chain([cell]).chain(around(cell, [Kind::SendForward, Kind::SendBackward]))
        };
        row.iter().flat_map(lower).collect()
    };
    Case { rows: (0..).zip(&case.rows).map(row).collect(), ..case.clone() }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn every_cell_starts_at_the_end_of_its_longest_path(case in cases()) {
        let timeline = EXECUTOR.with_borrow_mut(|executor| executor.timeline(&case.schedule(), &case.costs))?;
        for (rank, expected) in (0..).zip(oracle::times(&case).unwrap()) {
            let times: Vec<_> = timeline.spans(Rank(rank)).iter().map(|span| (span.start.0, span.end.0)).collect();
            prop_assert_eq!(times, expected);
        }
    }

    #[test]
    fn a_summary_has_the_figures_of_the_longest_paths(case in cases()) {
        let schedule = case.schedule();
        let summary = EXECUTOR.with_borrow_mut(|executor| executor.summary(&schedule, &case.costs))?;
        let times = oracle::times(&case).unwrap();
        prop_assert_eq!(Some(summary.step_time.0), times.iter().flatten().map(|&(_, end)| end).max());
        for ((figures, row), times) in summary.ranks.iter().zip(&case.rows).zip(times) {
            prop_assert_eq!((figures.first_start.0, figures.last_end.0), (times[0].0, times[row.len() - 1].1));
            prop_assert_eq!(figures.busy.0, times.iter().map(|(start, end)| end - start).sum::<u64>());
            prop_assert_eq!(figures.busy + figures.idle(), summary.step_time);
            let first_backward = row.iter().position(|cell| cell.actions().any(|action| action.kind.is_backward()));
            let warm_up = &times[..first_backward.unwrap_or(0)];
            let busy: u64 = warm_up.iter().map(|(start, end)| end - start).sum();
            prop_assert_eq!(figures.warmup_idle.0, times[warm_up.len()].0 - busy);
            if schedule.trains() {
                let share = f64::from(schedule.ranks()) / f64::from(schedule.stages());
                prop_assert_eq!(figures.peak_activations, oracle::peak_activations(row, &case.costs) * share);
            }
        }
        let timeline = Executor::new().timeline(&schedule, &case.costs)?;
        prop_assert_eq!(timeline.summary(), &summary);
    }

    #[test]
    fn the_critical_path_has_no_gap_but_the_delays(mut case in cases()) {
        case.costs.stages.iter_mut().for_each(|stage| stage.comm = Time::ZERO);
        let timeline = Executor::new().timeline(&case.schedule(), &case.costs)?;
        let mut clock = Time::ZERO;
        for span in timeline.critical_path().into_iter().map(|at| timeline.span(at).unwrap()) {
            prop_assert_eq!(span.start, clock);
            clock = span.end;
        }
        prop_assert_eq!(clock, timeline.summary().step_time);
    }

    #[test]
    fn each_lane_of_a_replay_has_the_times_of_the_executor(case in cases(), lowered: bool, blocks: bool) {
        let schedule = if lowered { with_transfers(&case).schedule() } else { case.schedule() };
        let mut costs = [1, 1000, 77_000].map(|factor| {
            let mut costs = case.costs.clone();
            costs.sends = if blocks { Sends::Blocking } else { Sends::Buffered };
            costs.stages.iter_mut().for_each(|stage| stage.forward.0 *= factor);
            costs
        });
        costs[1].microbatch_scale.clear();
        let replay = Replay::new(&schedule, costs[0].sends);
        prop_assert_eq!(replay.is_ok(), Executor::new().check(&schedule, costs[0].sends).is_ok());
        let Ok(replay) = replay else { return Ok(()) };
        let mut batch = replay.batch(&costs.each_ref())?;
        batch.run();
        // The executor rounds each pair to a picosecond, and a replay only its results.
        let pairs = case.rows.iter().flatten().filter(|cell| matches!(cell, Cell::Pair(..))).count() as u64;
        for (lane, costs) in costs.iter().enumerate() {
            for (span, rank) in batch.spans(lane).zip(Executor::new().summary(&schedule, costs)?.ranks) {
                prop_assert!(span.first_start.0.abs_diff(rank.first_start.0) <= pairs, "{span:?} {rank:?}");
                prop_assert!(span.last_end.0.abs_diff(rank.last_end.0) <= pairs, "{span:?} {rank:?}");
            }
        }
    }

    #[test]
    fn written_out_sends_change_nothing_unless_they_block(case in cases()) {
        let (lowered, mut executor) = (with_transfers(&case).schedule(), Executor::new());
        prop_assert_eq!(executor.summary(&lowered, &case.costs)?, executor.summary(&case.schedule(), &case.costs)?);
        let hangs = is_cyclic_directed(&Graph::new(&lowered, Sends::Blocking)?);
        prop_assert_eq!(executor.check(&lowered, Sends::Blocking).is_err(), hangs);
    }
}
