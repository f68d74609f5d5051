//! Processes against the GPUs that they have.

use std::collections::BTreeMap;

use pipeplan_diagnostics::Role;
use pipeplan_diagnostics::words::count;
use pipeplan_job::Edit;
use pipeplan_shell::Text;

use super::report::Report;
use super::rules::ALLOCATION;
use super::setting::{Count, known};
use super::site::{Copies, Site, visible};

/// A fix asks for no more GPUs than the usual node has.
pub(super) const FULL_NODE: u64 = 8;

pub(super) fn processes(number: u64) -> String {
    if number == 1 { "1 process".to_owned() } else { format!("{number} processes") }
}

/// What a launcher starts on one node.
pub(super) struct Started<'a> {
    pub(super) by: &'a str,
    pub(super) each: &'a Count,
    /// The edit that makes it start so many on a node.
    pub(super) change: &'a dyn Fn(u64) -> Option<Edit>,
}

impl Started<'_> {
    /// Reports that the GPUs that the script lists, or else those that Slurm gives, are too few. Says whether they are.
    pub(super) fn exceeds(&self, listed: Option<&Count>, site: &Site, report: &mut Report<'_>) -> bool {
        let Self { by, each, change } = self;
        let is_short = |gpus: &&Count| gpus.value < each.value;
        let listed = listed.filter(is_short);
        let Some(gpus) = listed.or(site.gpus_in_sight.as_ref().filter(is_short)) else { return false };
        let (started, has) = (processes(each.value), count(gpus.value, "GPU"));
        let source =
            listed.map_or_else(|| "Slurm gives it".to_owned(), |list| format!("{} lists", list.from.key));
        let message = format!("{by} starts {started} on a node, but {source} {has}");
        let finding = report.error(&ALLOCATION, message, &[(&each.from, &started), (&gpus.from, &has)]);
        if each.value <= FULL_NODE && listed.is_none() && gpus.from.role == Role::Launcher {
            finding.fix(gpus.change(each.value), "");
        }
        finding.fix(change(gpus.value), "");
        true
    }
}

/// Reports a job with more processes than all its nodes have GPUs.
pub(super) fn check_total(by: &str, total: &Count, site: &Site, report: &mut Report<'_>) {
    let Some(gpus) = site.gpus_in_all.as_ref().filter(|gpus| gpus.value < total.value) else { return };
    let (started, has) = (processes(total.value), count(gpus.value, "GPU"));
    let message = format!("{by} starts {started}, but Slurm gives it {has} in all");
    report
        .error(&ALLOCATION, message, &[(&total.from, ""), (&gpus.from, "")])
        .fix(gpus.change(total.value), "");
}

/// Checks tasks that are the training processes themselves, and run with these variables.
pub(super) fn check_tasks(site: &Site, environment: &BTreeMap<String, Text>, report: &mut Report<'_>) {
    let Copies::Step(step) = &site.copies else { return };
    let on_a_node = step.on_a_node.as_ref().filter(|_| !step.binds_gpus);
    let exceeds = on_a_node.is_some_and(|each| {
        let started = Started { by: step.by, each, change: &|fewer| each.change(fewer) };
        started.exceeds(known(&visible(environment)), site, report)
    });
    if let (false, Ok(tasks)) = (exceeds, &step.tasks) {
        check_total(step.by, tasks, site, report);
    }
}
