//! The waits that go with sends and gradient reductions.

use std::collections::HashSet;

use pipeplan_core::{Action, Kind, Position, Rank, Schedule};

/// The sends and reductions of a rank that it never waits for, each with the wait that it lacks.
pub(super) fn missing_waits(schedule: &Schedule, rank: Rank) -> Vec<(Position, Action)> {
    let wait = |action: Action| match action.kind {
        Kind::SendForward => Some(action.with_kind(Kind::WaitSendForward)),
        Kind::SendBackward => Some(action.with_kind(Kind::WaitSendBackward)),
        Kind::ReduceGrad => Some(action.with_kind(Kind::WaitReduceGrad)),
        _ => None,
    };
    let present: HashSet<Action> =
        schedule.actions(rank).filter(|action| !action.kind.is_compute()).collect();
    let needed = schedule.located(rank).filter_map(|(at, action)| Some((at, wait(action)?)));
    needed.filter(|(_, wait)| !present.contains(wait)).collect()
}

/// In a file that waits for its reductions, a rank has one in flight at a time.
pub(super) fn unpaired_reduction(schedule: &Schedule) -> Option<(String, Option<Position>)> {
    let mut ranks = (0..schedule.ranks()).map(Rank).filter(|_| schedule.uses(Kind::WaitReduceGrad));
    ranks.find_map(|rank| {
        let mut pending: Option<(Position, Action)> = None;
        for (at, action) in schedule.located(rank) {
            match (action.kind, pending) {
                (Kind::ReduceGrad, None) => pending = Some((at, action)),
                (Kind::WaitReduceGrad, Some((_, started))) if started.stage == action.stage => pending = None,
                (Kind::ReduceGrad | Kind::WaitReduceGrad, Some((_, started))) => {
                    return Some((format!("{action} comes before the wait for {started}"), Some(at)));
                }
                (Kind::WaitReduceGrad, None) => {
                    return Some((format!("{action} has no reduction in flight"), Some(at)));
                }
                _ => {}
            }
        }
        pending.map(|(at, started)| {
            (format!("no {} follows {started}", started.with_kind(Kind::WaitReduceGrad)), Some(at))
        })
    })
}
