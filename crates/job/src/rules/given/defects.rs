//! The executor's defects as findings that point at a row and a cell.

use pipeplan_core::{Deadlock, Defect, Defects, Kind, MicroBatch, Rank, Schedule};

use crate::rules::defects::{DEADLOCK, describe_deadlock};
use crate::words::{count, list};
use crate::{Finding, GivenOrder, Rule, Severity};

/// The most defects of one kind that are named and underlined.
const SHOWN: usize = 5;

/// An action, a stage or a rank is absent.
pub static MISSING_ACTION: Rule = Rule {
    id: "missing-action",
    summary: "Each stage runs each micro-batch forwards and backwards, whole (B) or split (I and W).",
    why: "A neighbour waits for ever for a missing F, B or I, and a missing W loses a gradient. PyTorch only counts \
          distinct ids, so one wrong id can hide another that is missing.",
    example: "With 2 micro-batches, 0F0,0F1,0B0 lacks 0B1.",
    upstream: "PyTorch: torch/distributed/pipelining/schedules.py, _validate_schedule",
};

static REPEATED_ACTION: Rule = Rule {
    id: "repeated-action",
    summary: "No work is done twice: an action appears once, and a backward is either B, or I and W.",
    why: "PyTorch loads such a file, and then fails in the step or counts a gradient twice.",
    example: "0F0,0B0,0B0 and 0F0,0B0,0I0,0W0 both repeat a backward.",
    upstream: "",
};

/// An id lies beyond the stages or the micro-batches.
pub static ACTION_OUT_OF_RANGE: Rule = Rule {
    id: "action-out-of-range",
    summary: "Stages and micro-batches are numbered from 0, without gaps.",
    why: "PyTorch loads any micro-batch id as long as the count is right, and fails on the index during the step.",
    example: "With 2 micro-batches, 0F0,0F7 fails and 0F0,0F1 runs.",
    upstream: "",
};

static ACTION_ORDER: Rule = Rule {
    id: "action-order",
    summary: "An action comes after what it needs from its own rank, and runs on the rank of its forward.",
    why: "A backward needs its forward's activation, W needs I, a send needs its result, and a pass needs its receive.",
    example: "0B0,0F0 fails; 0F0,0B0 runs.",
    upstream: "PyTorch: torch/distributed/pipelining/schedules.py, _validate_schedule",
};

static UNMATCHED_TRANSFER: Rule = Rule {
    id: "unmatched-transfer",
    summary: "Each send has its receive on the neighbouring stage's rank, each receive its send, and each wait its start.",
    why: "PyTorch does not pair them when it loads a file. The job hangs, or fails at the pass that lacks its input.",
    example: "0SEND_F3 needs 1RECV_F3, and 1SEND_B3 needs 0RECV_B3. Stages on one rank exchange nothing.",
    upstream: "",
};

pub(super) static RULES: [&Rule; 5] =
    [&MISSING_ACTION, &REPEATED_ACTION, &ACTION_OUT_OF_RANGE, &ACTION_ORDER, &UNMATCHED_TRANSFER];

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

/// One finding for each rule that is broken, since one slip in a generator repeats in every row.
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
