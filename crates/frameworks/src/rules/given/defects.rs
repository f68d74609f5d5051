//! The executor's defects as findings that point at a row and a cell.

use pipeplan_core::{Deadlock, Defect, Defects, Kind, MicroBatch, Rank, Schedule};
use pipeplan_diagnostics::words::{count, list};
use pipeplan_diagnostics::{Rule, Severity};
use pipeplan_job::Finding;

use crate::GivenOrder;

/// The most defects of one kind that are named and underlined.
const SHOWN: usize = 5;

/// An action, a stage or a rank is absent.
pub(crate) static MISSING_ACTION: Rule = Rule::new("missing-action");
static REPEATED_ACTION: Rule = Rule::new("repeated-action");
/// An id lies beyond the stages or the micro-batches.
pub(crate) static ACTION_OUT_OF_RANGE: Rule = Rule::new("action-out-of-range");
static DEADLOCK: Rule = Rule::new("deadlock");
static ACTION_ORDER: Rule = Rule::new("action-order");
static UNMATCHED_TRANSFER: Rule = Rule::new("unmatched-transfer");

pub(in crate::rules) fn rule_of(defect: &Defect) -> &'static Rule {
    match defect {
        Defect::Missing { .. } | Defect::EmptyRank { .. } => &MISSING_ACTION,
        Defect::Repeated { .. } => &REPEATED_ACTION,
        Defect::OutOfRange { .. } => &ACTION_OUT_OF_RANGE,
        Defect::Unmatched { .. } | Defect::NoPeer { .. } => &UNMATCHED_TRANSFER,
        Defect::Deadlock(_) => &DEADLOCK,
        _ => &ACTION_ORDER,
    }
}

/// One finding for each rule that is broken, since one mistake in a generator repeats in every row.
pub(super) fn describe(given: &GivenOrder, schedule: &Schedule, defects: &Defects) -> Vec<Finding> {
    let mut groups: Vec<Vec<&Defect>> = Vec::new();
    for defect in &defects.list {
        match groups.iter_mut().find(|group| rule_of(group[0]) == rule_of(defect)) {
            Some(group) => group.push(defect),
            None => groups.push(vec![defect]),
        }
    }
    let finding = |group: Vec<&Defect>| match group[0] {
        Defect::Deadlock(deadlock) => hang(given, deadlock),
        _ => describe_group(given, schedule, &group, defects.truncated),
    };
    groups.into_iter().map(finding).collect()
}

fn describe_group(given: &GivenOrder, schedule: &Schedule, group: &[&Defect], truncated: bool) -> Finding {
    let mut finding = Finding::new(rule_of(group[0]), Severity::Error, group[0].to_string());
    let (shown, rest) = group.split_at(group.len().min(SHOWN));
    shown.iter().for_each(|defect| underline(given, &mut finding, defect));
    let mut others: Vec<String> = shown.iter().map(ToString::to_string).collect();
    others.dedup();
    if others.len() > 1 {
        let at_least = if truncated { "at least " } else { "" };
        others.extend((!rest.is_empty()).then(|| format!("{at_least}{} more", rest.len())));
        finding.note(format!("also, {}", list(&others[1..], "and")));
    }
    if let Defect::OutOfRange { microbatches, .. } = group[0] {
        let mut actions = (0..schedule.ranks()).flat_map(|rank| schedule.actions(Rank(rank)));
        let from_zero =
            actions.any(|action| action.kind == Kind::Forward && action.microbatch == MicroBatch(0));
        let hint = if from_zero { "" } else { ", and this file has no micro-batch 0" };
        finding.note(format!(
            "the file runs {}; they are numbered from 0{hint}",
            count((*microbatches).into(), "micro-batch")
        ));
    }
    finding
}

fn underline(given: &GivenOrder, finding: &mut Finding, defect: &Defect) {
    let mut label = |at, text: &str| given.label(finding, at, text);
    match *defect {
        Defect::Missing { action, near: Some(near), .. } => {
            label(near, &format!("no {action} goes with this"))
        }
        Defect::Repeated { at, first_at, .. } => {
            label(at, "again here");
            label(first_at, "first here");
        }
        Defect::OutOfOrder { at, needs, needs_at, .. } => {
            label(at, &format!("needs {needs}"));
            label(needs_at, "comes too late");
        }
        Defect::WrongRank { at, forward_at, .. } => {
            label(at, "needs the activation");
            label(forward_at, "holds it on this rank");
        }
        Defect::Unmatched { at, partner, .. } => label(at, &format!("no {partner} anywhere")),
        Defect::OutOfRange { at, .. } => label(at, "out of range"),
        _ => defect.position().into_iter().for_each(|at| label(at, "")),
    }
}

fn hang(given: &GivenOrder, deadlock: &Deadlock) -> Finding {
    let mut finding = describe_deadlock(deadlock);
    let cycle = || deadlock.cycle.iter().take(2 * SHOWN);
    for wait in cycle() {
        given.label(&mut finding, wait.at, &format!("rank {} waits here for {}", wait.at.rank, wait.needs));
    }
    for wait in cycle() {
        given.label(&mut finding, wait.needs_at, "never reached");
    }
    finding
}

pub(in crate::rules) fn describe_deadlock(deadlock: &Deadlock) -> Finding {
    let message = format!("the schedule hangs: {} ranks wait for each other", deadlock.cycle.len());
    let mut finding = Finding::new(&DEADLOCK, Severity::Error, message);
    finding.notes.extend(deadlock.cycle.iter().map(ToString::to_string));
    finding
}
