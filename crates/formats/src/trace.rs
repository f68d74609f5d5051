//! Hands traces to their reader, and writes what they show as a scenario.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use pipeplan_core::{Kind, MeasuredRun};
use pipeplan_job::Value;
use pipeplan_measure::cost_settings;

use crate::{FORMAT, Files};

impl pipeplan_measure::Files for Files {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        // Looking into a pipe would use it up, and a trace is read more than once.
        if !self.is_file(path) {
            return Err(io::Error::other("it is missing, or not a regular file"));
        }
        Ok(Files::open(self, path)?)
    }

    fn list(&self, path: &Path) -> Option<Vec<PathBuf>> {
        self.is_folder(path).then(|| Files::list(self, path).ok()).flatten()
    }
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
