//! Looks for one move of one cell that makes an order run, and proves it with the executor.

use pipeplan_core::{Cell, Defect, Defects, Executor, Position, Rank, Schedule, Sends};
use pipeplan_job::Fix;

use super::runtime::{crossed_transfer, late_loss};

/// The most actions that are run to try moves out.
const BUDGET: u64 = 2_000_000;

/// Two cells of one row that are the wrong way round.
#[derive(Clone, Copy)]
struct Inversion {
    early: Position,
    late: Position,
}

pub(super) fn find(schedule: &Schedule, sends: Sends, defects: Option<&Defects>) -> Option<Fix> {
    let moves = inversions(schedule, defects)
        .into_iter()
        .flat_map(|Inversion { early, late }| [(late, early), (early, late)]);
    let mut executor = Executor::new();
    moves.take((BUDGET / schedule.action_count()) as usize).find_map(|(from, to)| {
        let mut rows: Vec<Vec<Cell>> =
            (0..schedule.ranks()).map(|rank| schedule.cells(Rank(rank)).collect()).collect();
        let row = &mut rows[from.rank.index()];
        let (anchor, moved) = (row[to.index as usize], row.remove(from.index as usize));
        row.insert(to.index as usize, moved);
        let repaired = Schedule::new(rows, schedule.microbatches()).ok()?;
        executor.check(&repaired, sends).ok()?;
        (late_loss(&repaired).is_none() && crossed_transfer(&repaired).is_none()).then(|| {
            let side = if to < from { "before" } else { "after" };
            {
                let mut fix = Fix::new(vec![], "", true, None);
                fix.message = format!("move {moved} {side} {anchor}");
                fix
            }
        })
    })
}

fn inversions(schedule: &Schedule, defects: Option<&Defects>) -> Vec<Inversion> {
    match defects.and_then(|defects| defects.list.first()) {
        Some(&Defect::OutOfOrder { at, needs_at, .. }) => vec![Inversion { early: at, late: needs_at }],
        Some(Defect::Deadlock(deadlock)) => {
            let (cycle, next) = (deadlock.cycle.iter(), deadlock.cycle.iter().cycle().skip(1));
            let mut found: Vec<_> = cycle
                .zip(next)
                .map(|(wait, next)| Inversion { early: next.at, late: wait.needs_at })
                .collect();
            found.sort_by_key(|inversion| inversion.early);
            found
        }
        Some(_) => vec![],
        None => {
            let loss = late_loss(schedule).map(|((late, _), (early, _))| Inversion { early, late });
            let transfer = crossed_transfer(schedule).and_then(|((_, send), (early, _))| {
                let (late, _) =
                    schedule.located(early.rank).find(|&(_, action)| send.partner() == Some(action))?;
                Some(Inversion { early, late })
            });
            loss.into_iter().chain(transfer).collect()
        }
    }
}
