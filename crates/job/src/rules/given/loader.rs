//! What PyTorch's loader cannot express, in an order that runs.

use std::collections::HashSet;

use pipeplan_core::{Action, Kind, Position, Rank, Schedule};

use crate::{Framework, GivenOrder, Review, Rule, Severity, Version};

/// A file that pipeplan reads and PyTorch does not.
pub static PYTORCH_LOADER: Rule = Rule {
    id: "pytorch-loader",
    summary: "PyTorch's loader takes the schedule file as it is.",
    why: "It takes upper-case cells between commas, one row for each rank, and nothing else: no byte order mark, header, \
          comment or empty line. It also needs backwards, each stage in one row, no R, and a wait for each send and \
          reduction. These last are errors under --framework pytorch or torchtitan, and warnings otherwise.",
    example: "`pipeplan simulate saved.csv -o clean.csv` rewrites what a spreadsheet saved.",
    upstream: "PyTorch: torch/distributed/pipelining/schedules.py, _load_csv and _validate_send_waits",
};

/// Why PyTorch cannot express a schedule in any file, each with a cell that shows it.
pub fn pytorch_obstacles(schedule: &Schedule) -> Vec<(String, Option<Position>)> {
    let forward_only = (!schedule.trains()).then(|| ("it has no backwards, and the loader demands them (`schedule.eval()` runs only the forwards of a training schedule)".to_owned(), None));
    let recompute = schedule.all_located().find(|(_, action)| action.kind == Kind::Recompute);
    let recompute = recompute.map(|(at, action)| {
        (format!("{action} recomputes ahead of its backward, and PyTorch has no R action"), Some(at))
    });
    let reduction = (0..schedule.ranks()).find_map(|rank| unpaired_reduction(schedule, Rank(rank)));
    [forward_only, recompute, shared_stage(schedule), reduction].into_iter().flatten().collect()
}

/// The sends of a rank that it never waits for, each as the wait that it lacks.
pub fn unwaited_sends(schedule: &Schedule, rank: Rank) -> Vec<(Position, Action)> {
    let is_wait = |action: &Action| matches!(action.kind, Kind::WaitSendForward | Kind::WaitSendBackward);
    let waits: HashSet<Action> = schedule.actions(rank).filter(is_wait).collect();
    let needed = schedule.located(rank).filter_map(|(at, action)| match action.kind {
        Kind::SendForward => Some((at, action.with_kind(Kind::WaitSendForward))),
        Kind::SendBackward => Some((at, action.with_kind(Kind::WaitSendBackward))),
        _ => None,
    });
    needed.filter(|(_, wait)| !waits.contains(wait)).collect()
}

pub(super) fn check(review: &mut Review<'_>, given: &GivenOrder, schedule: &Schedule) {
    let framework = review.job.target.map(|target| target.framework);
    let is_pytorch = matches!(framework, Some(Framework::PyTorch | Framework::Torchtitan));
    let severity = |fails| if fails { Severity::Error } else { Severity::Warning };
    for (reason, at) in pytorch_obstacles(schedule) {
        let finding = review.report(
            &PYTORCH_LOADER,
            severity(is_pytorch),
            format!("PyTorch would refuse this file: {reason}"),
        );
        at.into_iter().for_each(|at| given.label(finding, at, ""));
    }
    if let Some((at, wait)) =
        (0..schedule.ranks()).find_map(|rank| unwaited_sends(schedule, Rank(rank)).first().copied())
    {
        // Earlier releases have files without these waits.
        let demanded = framework == Some(Framework::PyTorch) && review.release() >= Version(2, 16, 0);
        let message = "PyTorch 2.16 would refuse this file: every send needs a WAIT_SEND later in its row";
        let finding = review.report(&PYTORCH_LOADER, severity(demanded), message);
        given.label(finding, at, &format!("no {wait} follows"));
        finding.note("`pipeplan simulate FILE -o clean.csv` adds the missing waits at the end of each row");
    }
}

fn shared_stage(schedule: &Schedule) -> Option<(String, Option<Position>)> {
    let mut homes = vec![None; schedule.stages() as usize];
    schedule.all_located().find_map(|(at, Action { stage, .. })| {
        let home = *homes[stage.index()].get_or_insert(at.rank);
        let reason = || format!("stage {stage} is on ranks {home} and {}, and PyTorch keeps each stage on one rank (dualpipev does)", at.rank);
        (home != at.rank).then(|| (reason(), Some(at)))
    })
}

/// A rank has one reduction in flight at a time, and waits for each.
fn unpaired_reduction(schedule: &Schedule, rank: Rank) -> Option<(String, Option<Position>)> {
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
}
