//! Hands traces to their reader, and writes what they show as a scenario.

use std::path::PathBuf;
use std::sync::Arc;

use pipeplan_core::{Kind, MeasuredRun};
use pipeplan_diagnostics::{Document, Entry, Refusal, Role, Value};
use pipeplan_job::{FORMAT, Key};
use pipeplan_measure::cost_settings;
use pipeplan_syntax::Files;

use crate::{Documents, GivenOrder};

/// Gives a job the order of the run that wrote these timelines, and its costs unless the job has its own.
pub(super) fn add(docs: &mut Documents, files: &Files, paths: &[PathBuf]) -> Result<(), Refusal> {
    let pp = docs.stated(Key::Pp).and_then(|(_, entry)| entry.value.to::<u64>()?.try_into().ok());
    let Some((run, findings)) = pipeplan_measure::read(files, paths, pp)? else { return Ok(()) };
    let mut given = GivenOrder::new("traced", Some(run.timeline.schedule().clone()));
    (given.findings, given.is_traced) = (findings, true);
    docs.add_order(given);
    if [Key::Forward, Key::Backward, Key::Gpu].into_iter().all(|key| docs.stated(key).is_none()) {
        let entries = cost_settings(&run).into_iter().map(|(key, value)| Entry::new(key.name(), value));
        docs.add(Document::new(Role::Implied, entries.collect()));
    }
    docs.measured = Some(Arc::new(run));
    Ok(())
}

/// The scenario that holds a measured run's size and costs, and leaves the schedule open.
pub fn measured_scenario(run: &MeasuredRun) -> String {
    let schedule = run.timeline.schedule();
    let mut lines = vec![
        "# Each stage's median times in ms, recovered from a measured run.".to_owned(),
        format!(
            "format = {FORMAT}\n\n[layout]\npp = {}\nmicrobatches = {}\n\n[costs]",
            schedule.ranks(),
            schedule.microbatches()
        ),
    ];
    lines.extend(cost_settings(run).into_iter().map(|(key, value)| match &value {
        Value::List(items) => format!(
            "{} = [{}]",
            key.name(),
            items.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
        ),
        single => format!("{} = {single}", key.name()),
    }));
    if schedule.trains() && !schedule.uses(Kind::Weight) {
        lines.push(
            "# The run did not split its backwards, so `weight` is left at its default, half of `backward`."
                .into(),
        );
    }
    lines.join("\n") + "\n"
}
