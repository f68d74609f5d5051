//! Orders that are sound as graphs, load in PyTorch, and still go wrong in its runtime.

use std::collections::{BTreeMap, BTreeSet};

use pipeplan_core::{Action, Kind, Position, Rank, Schedule, Stage};
use pipeplan_diagnostics::Rule;
use pipeplan_diagnostics::words::list;

use super::loader::CsvLoader;
use crate::{GivenOrder, Review};

static LOSS_ORDER: Rule = Rule::new("loss-order");
static RECEIVE_ORDER: Rule = Rule::new("receive-order");
static MIXED_FORMAT: Rule = Rule::new("mixed-format");
static UNREDUCED_GRADIENTS: Rule = Rule::new("unreduced-gradients");

/// An action with the position of its cell.
pub(super) type Located = (Position, Action);

pub(super) fn check(review: &mut Review<'_>, given: &GivenOrder, schedule: &Schedule) {
    if let Some(((at, action), (early_at, early))) = late_loss(schedule) {
        let message =
            format!("the last stage runs {early} before {action}, so PyTorch would mix up their losses");
        let finding = review.error(&LOSS_ORDER, message);
        given.label(finding, at, "comes too late");
        given.label(finding, early_at, "its loss is stored first");
        finding.note("PyTorch stores losses in the order they are computed, and fetches them by micro-batch");
    }
    if let Some(((send_at, send), (at, receive))) = crossed_transfer(schedule) {
        let message = format!("{receive} would get the tensor of {send}");
        let finding = review.error(&RECEIVE_ORDER, message);
        given.label(finding, at, &format!("the next receive from rank {}", send_at.rank));
        given.label(finding, send_at, &format!("the next send to rank {}", at.rank));
        finding.note("PyTorch pairs sends and receives between two ranks by their order, not by their ids");
    }
    let Some((at, action)) = schedule.all_located().find(|(_, action)| !action.kind.is_compute()) else {
        return;
    };
    if schedule.ranks() > 1 && !schedule.uses(Kind::SendForward) {
        let message =
            format!("{action} belongs in a compute_comms file, but this one has no sends or receives");
        let finding = review.error(&MIXED_FORMAT, message);
        given.label(finding, at, "not a compute action");
        finding.note("remove it: PyTorch adds all such actions when it loads a compute_only file");
    } else if schedule.trains()
        && schedule.microbatches() > 1
        && CsvLoader::of(review.docs.target).takes(Kind::ReduceGrad)
    {
        check_reductions(review, schedule);
    }
}

fn check_reductions(review: &mut Review<'_>, schedule: &Schedule) {
    let reductions = schedule.all_located().filter(|(_, action)| action.kind == Kind::ReduceGrad);
    let reduced: BTreeSet<Stage> = reductions.map(|(_, action)| action.stage).collect();
    let mut others = (0..schedule.stages()).map(Stage).filter(|stage| !reduced.contains(stage)).peekable();
    if others.peek().is_some() {
        let which = if reduced.is_empty() {
            "any stage".into()
        } else {
            format!("stage {}", list(others.take(8), "or"))
        };
        let message = format!(
            "there is no REDUCE_GRAD for {which}, so PyTorch 2.10 and later do not scale or reduce its gradients"
        );
        review.warning(&UNREDUCED_GRADIENTS, message);
    }
}

/// A forward of the last stage that comes too late, and the first forward that it should precede.
pub(super) fn late_loss(schedule: &Schedule) -> Option<(Located, Located)> {
    let (at, late) = schedule.descending_last_forward().filter(|_| schedule.trains())?;
    let overtakes =
        |action: &Action| (action.stage, action.kind) == (late.stage, late.kind) && *action > late;
    Some(((at, late), schedule.located(at.rank).find(|(_, action)| overtakes(action))?))
}

/// The first send that meets another receive than its own, and that receive.
pub(super) fn crossed_transfer(schedule: &Schedule) -> Option<(Located, Located)> {
    let home: BTreeMap<Action, Rank> = schedule
        .all_located()
        .filter(|(_, action)| action.partner().is_some())
        .map(|(at, action)| (action, at.rank))
        .collect();
    let mut channels = BTreeMap::<(Rank, Rank), [Vec<Located>; 2]>::new();
    for (at, action) in schedule.all_located() {
        let Some(&peer) = action.partner().and_then(|partner| home.get(&partner)) else { continue };
        let receives = matches!(action.kind, Kind::RecvForward | Kind::RecvBackward);
        let channel = if receives { (peer, at.rank) } else { (at.rank, peer) };
        channels.entry(channel).or_default()[usize::from(receives)].push((at, action));
    }
    let mut meetings = channels.into_values().flat_map(|[sends, receives]| sends.into_iter().zip(receives));
    meetings.find(|((_, send), (_, receive))| send.partner() != Some(*receive))
}
