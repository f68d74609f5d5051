//! Finds the defects that show without running: misplaced, unmatched and missing actions.

use std::collections::BTreeMap;

use super::index::Graph;
use crate::{Action, Defect, Defects, Kind, MicroBatch, Position, Rank, Schedule, Sends, Stage};

const TRANSFERS: [Kind; 4] = [Kind::SendForward, Kind::RecvForward, Kind::SendBackward, Kind::RecvBackward];

impl<'a> Graph<'a> {
    /// Indexes `schedule`, and finds every defect except a deadlock.
    pub fn new(schedule: &'a Schedule, sends: Sends) -> Result<Self, Defects> {
        let (graph, mut defects) = Self::index(schedule, sends);
        find_defects(&graph, &mut defects);
        if defects.list.is_empty() { Ok(graph) } else { Err(defects) }
    }
}

fn find_defects(graph: &Graph, defects: &mut Defects) {
    for rank in graph.schedule.all_ranks() {
        if graph.row_len(rank) == 0 {
            defects.push(Defect::EmptyRank { rank });
        }
        // An action that was left out of the index has been reported already.
        for (at, action) in
            graph.schedule.located(rank).filter(|&(at, action)| graph.find(action) == Some(at))
        {
            let found = wrong_rank(graph, at, action)
                .or_else(|| unmatched(graph, at, action))
                .or_else(|| out_of_order(graph, at, action));
            found.into_iter().for_each(|defect| defects.push(defect));
        }
        check_reductions(graph, rank, defects);
    }
    find_missing(graph, defects);
}

fn wrong_rank(graph: &Graph, at: Position, action: Action) -> Option<Defect> {
    let forward = action.with_kind(Kind::Forward);
    let forward_at = graph.find(forward).filter(|home| home.rank != at.rank)?;
    Some(Defect::WrongRank { at, action, forward, forward_at })
}

fn out_of_order(graph: &Graph, at: Position, action: Action) -> Option<Defect> {
    let late = graph.inputs_of(action, at.rank).find(|input| input.at.rank == at.rank && input.at >= at)?;
    Some(Defect::OutOfOrder { at, action, needs: late.action, needs_at: late.at })
}

fn unmatched(graph: &Graph, at: Position, action: Action) -> Option<Defect> {
    let partner = match action.kind {
        Kind::WaitSendForward => action.with_kind(Kind::SendForward),
        Kind::WaitSendBackward => action.with_kind(Kind::SendBackward),
        kind if TRANSFERS.contains(&kind) => match remote_partner(graph, action, at.rank) {
            Some(partner) => partner,
            None => return Some(Defect::NoPeer { at, action }),
        },
        _ => return None,
    };
    graph.find(partner).is_none().then_some(Defect::Unmatched { at, action, partner })
}

/// The other end of a transfer, unless its stage does not exist or is on `rank` too.
fn remote_partner(graph: &Graph, transfer: Action, rank: Rank) -> Option<Action> {
    let partner = transfer.partner().filter(|partner| partner.stage.0 < graph.schedule.stages())?;
    let local = graph.find(partner.with_kind(Kind::Forward)).is_some_and(|home| home.rank == rank);
    (!local).then_some(partner)
}

/// A reduction follows all of its stage's gradient work, and a wait follows its reduction.
fn check_reductions(graph: &Graph, rank: Rank, defects: &mut Defects) {
    if graph.schedule.actions(rank).all(|action| action.kind.has_microbatch()) {
        return;
    }
    let (mut last_gradient, mut reduction) = (BTreeMap::new(), BTreeMap::new());
    for (at, action) in graph.schedule.located(rank) {
        match action.kind {
            Kind::Backward | Kind::Weight => drop(last_gradient.insert(action.stage, (at, action))),
            Kind::ReduceGrad => drop(reduction.entry(action.stage).or_insert((at, action))),
            _ => {}
        }
    }
    for (at, action) in graph.schedule.located(rank) {
        let needed = match action.kind {
            Kind::ReduceGrad => last_gradient.get(&action.stage),
            Kind::WaitReduceGrad => reduction.get(&action.stage),
            _ => continue,
        };
        match needed {
            Some(&(needs_at, needs)) if needs_at > at => {
                defects.push(Defect::OutOfOrder { at, action, needs, needs_at })
            }
            None if action.kind == Kind::WaitReduceGrad => {
                defects.push(Defect::Unmatched { at, action, partner: action.with_kind(Kind::ReduceGrad) });
            }
            _ => {}
        }
    }
}

fn find_missing(graph: &Graph, defects: &mut Defects) {
    let schedule = graph.schedule;
    let used = |kind: Kind| !graph.homes[kind as usize].is_empty();
    let (trains, transfers) = (schedule.trains(), TRANSFERS.into_iter().any(used));
    for stage in (0..schedule.stages()).map(Stage) {
        for microbatch in (0..schedule.microbatches()).map(MicroBatch) {
            let forward = Action::new(stage, Kind::Forward, microbatch);
            let home = |kind| graph.find(forward.with_kind(kind));
            let near = [Kind::Forward, Kind::Backward, Kind::Input, Kind::Weight].into_iter().find_map(home);
            let split = home(Kind::Input).or(home(Kind::Weight)).is_some() || !used(Kind::Backward);
            // Where one end of a transfer is there, it has been reported as unmatched.
            let unpaired = |kind| {
                let other = near.and_then(|near| remote_partner(graph, forward.with_kind(kind), near.rank));
                other.is_some_and(|other| graph.find(other).is_none())
            };
            let wanted = |kind: &Kind| match *kind {
                Kind::Forward => true,
                Kind::Backward => trains && !split,
                Kind::Input | Kind::Weight => trains && split,
                Kind::SendForward | Kind::RecvForward => transfers && unpaired(*kind),
                Kind::SendBackward | Kind::RecvBackward => transfers && trains && unpaired(*kind),
                _ => false,
            };
            for &kind in Kind::ALL.iter().filter(|kind| wanted(kind) && home(**kind).is_none()) {
                let rank = near.map(|near| near.rank).or_else(|| schedule.ranks_of(stage).next());
                defects.push(Defect::Missing { action: forward.with_kind(kind), rank, near });
            }
            if defects.truncated {
                return;
            }
        }
    }
}
