//! `spans.csv`: a timeline from any framework, with one pass in each row.

mod rows;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use crate::recording::TRACE;
use pipeplan_core::{Cell, Clock};
use pipeplan_diagnostics::words::{count, list};
use pipeplan_diagnostics::{Refusal, Severity};
use pipeplan_job::Finding;
use pipeplan_syntax::Files;

use crate::recording::{Interval, Lane, MAX_SPANS, Pipeline, Recording};

/// The most steps that a note names.
const NAMED: usize = 8;

/// The passes of one step, by replica and rank.
type Step = BTreeMap<(u64, u64), Vec<(Cell, Interval)>>;

/// Reads tables, each with the character between its cells, as the rows of one run.
pub(crate) fn read(files: &Files, tables: &[(&Path, u8)]) -> Result<Recording, Refusal> {
    let (mut steps, mut rows) = (BTreeMap::<u64, Step>::new(), 0);
    for &(path, separator) in tables {
        rows::scan(files, path, separator, |row| {
            rows += 1;
            if rows > MAX_SPANS {
                return Err(format!(
                    "the run has more than the limit of {MAX_SPANS} spans; record fewer steps"
                ));
            }
            if row.cell.first().kind.is_compute() {
                let passes = steps.entry(row.step).or_default().entry((row.replica, row.rank)).or_default();
                passes.push((row.cell, row.span));
            }
            Ok(())
        })?;
    }
    for (&number, step) in &mut steps {
        step.values_mut().for_each(|passes| passes.sort_by_key(|&(_, span)| span));
        check_repeats(number, step)?;
    }
    let usual = usual_order(&steps).ok_or_else(|| {
        let help = "each row after the header is one pass, as in 0,0,1,1F0,12.5,40.2";
        Refusal::new(format!("{} holds no passes", tables[0].0.display())).help(help.to_owned())
    })?;
    let (alike, others): (Vec<_>, Vec<_>) = steps.into_iter().partition(|(_, step)| order(step) == usual);
    let pipelines = pipelines(usual, alike.into_iter().map(|(_, step)| step));
    let findings = left_out(&others.iter().map(|&(number, _)| number).collect::<Vec<_>>());
    Ok(Recording { pipelines, clock: Clock::Spans, late_ends: false, findings: Vec::from_iter(findings) })
}

fn check_repeats(number: u64, step: &Step) -> Result<(), Refusal> {
    for (&(replica, rank), passes) in step {
        let mut seen = HashSet::new();
        if let Some((cell, _)) = passes.iter().find(|(cell, _)| !seen.insert(*cell)) {
            let help =
                "give each call of the schedule its own step, and each tensor-parallel rank its own replica";
            let message = format!("step {number} has {cell} twice on rank {rank} of replica {replica}");
            return Err(Refusal::new(message).help(help.to_owned()));
        }
    }
    Ok(())
}

/// The cells of each replica and rank.
type Order = Vec<((u64, u64), Vec<Cell>)>;

fn order(step: &Step) -> Order {
    step.iter().map(|(&lane, passes)| (lane, passes.iter().map(|pass| pass.0).collect())).collect()
}

/// The order of most steps. Of equally common ones the fullest, since a recording may stop inside a step.
fn usual_order(steps: &BTreeMap<u64, Step>) -> Option<Order> {
    let mut tally = HashMap::<Order, (usize, usize, u64)>::new();
    for (&number, step) in steps {
        tally.entry(order(step)).or_insert((0, step.values().map(Vec::len).sum(), number)).0 += 1;
    }
    tally.into_iter().max_by_key(|&(_, weight)| weight).map(|(order, _)| order)
}

fn pipelines(order: Order, steps: impl Iterator<Item = Step>) -> Vec<Pipeline> {
    let several = order.iter().map(|((replica, _), _)| replica).collect::<BTreeSet<_>>().len() > 1;
    let lane = |((replica, rank), cells)| {
        let name = if several { format!("rank {rank} of replica {replica}") } else { format!("rank {rank}") };
        (replica, Lane { source: name.clone(), name, cells, ..Lane::default() })
    };
    let mut lanes: Vec<(u64, Lane)> = order.into_iter().map(lane).collect();
    for step in steps {
        for ((_, lane), passes) in lanes.iter_mut().zip(step.into_values()) {
            lane.steps.push(passes.into_iter().map(|(_, span)| span.into()).collect());
        }
    }
    let mut replicas = BTreeMap::<u64, Vec<Lane>>::new();
    lanes.into_iter().for_each(|(replica, lane)| replicas.entry(replica).or_default().push(lane));
    replicas
        .into_iter()
        .map(|(number, lanes)| Pipeline { name: format!("replica {number}"), lanes })
        .collect()
}

fn left_out(steps: &[u64]) -> Option<Finding> {
    let which = match steps {
        [] => return None,
        [step] => format!("step {step}"),
        _ if steps.len() <= NAMED => format!("steps {}", list(steps, "and")),
        _ => count(steps.len() as u64, "step"),
    };
    let message = format!("left out: {which}, which ran other actions, or only in part");
    Some(Finding::new(&TRACE, Severity::Note, message))
}
