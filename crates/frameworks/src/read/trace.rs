//! Hands traces to their reader, and writes what they show as a scenario.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pipeplan_core::{Kind, MeasuredRun};
use pipeplan_diagnostics::{Document, Entry, Refusal, Role, Value};
use pipeplan_job::{FORMAT, Key};
use pipeplan_measure::cost_settings;
use pipeplan_syntax::Files;

use crate::{Documents, GivenOrder};

struct Timelines<'f>(&'f Files);

impl pipeplan_measure::Files for Timelines<'_> {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        // Looking into a pipe would use it up, and a trace is read more than once.
        if !self.0.is_file(path) {
            return Err(io::Error::other("it is missing, or not a regular file"));
        }
        Ok(self.0.open(path)?)
    }

    fn list(&self, path: &Path) -> Option<Vec<PathBuf>> {
        self.0.is_folder(path).then(|| self.0.list(path).ok()).flatten()
    }
}

/// The timelines among a user's files and in their folders, and the other files.
pub(super) fn separate<'p>(
    files: &Files,
    paths: &'p [PathBuf],
) -> Result<(Vec<PathBuf>, Vec<&'p PathBuf>), Refusal> {
    pipeplan_measure::separate(&Timelines(files), paths)
}

/// Gives a job the order of the run that wrote these timelines, and its costs unless the job has its own.
pub(super) fn add(docs: &mut Documents, files: &Files, paths: &[PathBuf]) -> Result<(), Refusal> {
    let pp = docs.stated(Key::Pp).and_then(|(_, entry)| entry.value.to::<u64>()?.try_into().ok());
    let Some((run, findings)) = pipeplan_measure::read(&Timelines(files), paths, pp)? else { return Ok(()) };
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
