//! A plan without a candidate: why, and how many GPUs would have one.

use pipeplan_core::Bytes;
use pipeplan_diagnostics::words::count;
use pipeplan_diagnostics::{Refusal, Rule, Severity, refuse};
use pipeplan_evaluate::gib;
use pipeplan_evaluate::layouts::{MAX_GPUS, Rules};
use pipeplan_job::{Edit, Finding, Fix, Key};
use pipeplan_search::plan::{Goal, Margin, Outcome, Space, TooMany};

use crate::{Options, Plan};

static NO_LAYOUT: Rule = Rule::new("no-layout");

/// Every count of nodes is tried up to this one. Above it, the steps grow with the count.
const COUNTED_NODES: u32 = 256;

/// After this many counts at which a search gives up, the count is not what is wrong.
const MOST_GIVEN_UP: u32 = 8;

/// The fewest GPUs with a layout that fits at the top of its range: a part of a node, or whole nodes.
pub(super) fn fewest_gpus(space: &Space, rules: &Rules<'_>, options: &Options) -> Option<u32> {
    let node = space.base.cluster.gpus_per_node.min(MAX_GPUS);
    let next = |&gpus: &u32| match gpus / node {
        0 => Some(if gpus < COUNTED_NODES { gpus + 1 } else { node }),
        nodes if nodes < COUNTED_NODES => Some(gpus + node),
        nodes => Some(gpus + node * (1 << (nodes.ilog2() - 2))),
    };
    let mut space = space.clone();
    space.margin = Margin::Range;
    let counts =
        std::iter::successors(Some(1), next).take_while(|&gpus| gpus <= MAX_GPUS && !options.is_cancelled());
    let quiet = Options { progress: None, ..options.clone() };
    let mut given_up = 0;
    for gpus in counts {
        space.gpus = gpus;
        match search(&space, rules, Goal::Any, &quiet) {
            Ok(outcome) if !outcome.best.is_empty() => return Some(gpus),
            Ok(outcome) if !outcome.unfinished => {}
            _ if given_up == MOST_GIVEN_UP => break,
            _ => given_up += 1,
        }
    }
    None
}

pub(super) fn finding(plan: &Plan, space: &Space, gave_up: bool) -> Finding {
    let gpus = count(space.gpus.into(), "GPU");
    let message = match &plan.nearest_miss {
        Some(miss) => format!(
            "no layout fits in memory on {gpus}: the nearest needs {}, and {} is usable",
            gib(Bytes(miss.peak_memory_bytes)),
            gib(Bytes(miss.peak_memory_bytes.saturating_add_signed(miss.memory_margin_bytes)))
        ),
        None if gave_up => {
            format!("the most promising layouts on {gpus} all break a rule, and the search gave up")
        }
        None if plan.searched > 0 && plan.too_large > 0 => {
            format!("every layout on {gpus} breaks a rule or does not fit in memory")
        }
        None if plan.searched > 0 => format!("every layout on {gpus} breaks a rule"),
        None => format!("the settings that are given leave no layout on {gpus}"),
    };
    let mut finding = Finding::new(&NO_LAYOUT, Severity::Error, message);
    match &plan.nearest_miss {
        Some(miss) => finding.note(format!("the nearest miss is {}", miss.outline())),
        None if plan.searched > 0 => &mut finding,
        None => finding.note(
            "dp x tp x pp x cp must be the GPU count, and the schedule must suit the chunks and the layers",
        ),
    };
    match plan.fewest_gpus {
        Some(fewest) => finding.fixes.push(Fix::new(
            vec![Edit::flag(Key::Gpus, fewest)],
            "the fewest that would do",
            true,
            None,
        )),
        None => drop(finding.note("no other number of GPUs was found that would do")),
    }
    finding
}

/// Searches again with each of these margins, while only a tighter fit is to be had.
pub(super) fn search_margins(
    space: &Space,
    rules: &Rules<'_>,
    goal: Goal,
    tighter: &[Margin],
    options: &Options,
) -> Result<Outcome, Refusal> {
    let (mut outcome, mut space) = (search(space, rules, goal, options)?, space.clone());
    for &margin in tighter {
        if outcome.best.is_empty() && !outcome.frontier.is_empty() {
            space.margin = margin;
            outcome = search(&space, rules, goal, options)?;
        }
    }
    Ok(outcome)
}

pub(super) fn search(
    space: &Space,
    rules: &Rules<'_>,
    goal: Goal,
    options: &Options,
) -> Result<Outcome, Refusal> {
    let narrow = |error: TooMany| {
        refuse(error).help("narrow it with lists, as in --tp 4,8 --micro-batch 1,2".to_owned())
    };
    pipeplan_search::plan::plan(space, rules, goal, options).map_err(narrow)
}
