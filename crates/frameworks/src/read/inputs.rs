//! Everything that a user gives to a verb.

use std::path::PathBuf;
use std::sync::Arc;

use pipeplan_diagnostics::words::did_you_mean;
use pipeplan_diagnostics::{Refusal, Value};
use pipeplan_job::{Key, Levels};
use pipeplan_syntax::Files;

use crate::LoggedRun;

/// Files, then settings that override them, then a framework's own arguments.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Inputs {
    /// Scenarios, launch scripts, configurations, schedules and traces.
    pub files: Vec<PathBuf>,
    /// pipeplan's own settings. Text is read as on the command line.
    pub settings: Vec<(Key, Value)>,
    /// The framework's own arguments, after those of a launch script.
    pub args: Vec<String>,
    /// Environment variables for a launch script. Each also stands in where the script computes it at run time.
    pub env: Vec<(String, String)>,
    /// Which of a launch script's jobs is meant, from 1.
    pub launch: Option<usize>,
    /// Schedules that are in no file, each with its name and a list of cells for each rank.
    pub schedules: Vec<(String, Vec<Vec<String>>)>,
    /// The rules that are allowed or denied.
    pub levels: Levels,
    /// Where the files are read from; the disk by default.
    pub storage: Files,
    /// The run in their logs, once those have been read.
    pub(crate) log: Option<Arc<LoggedRun>>,
    /// Whether they have been read before. They then have the flags of their comments, and an edit may have mended
    /// the one error that could be told of them.
    pub(crate) is_reread: bool,
}

impl Inputs {
    /// Adds a file.
    #[must_use]
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.files.push(path.into());
        self
    }

    /// Adds a schedule, as a list of cells such as `0F0` for each rank. It is judged as a schedule file is.
    #[must_use]
    pub fn schedule<Row>(mut self, name: impl Into<String>, ranks: impl IntoIterator<Item = Row>) -> Self
    where
        Row: IntoIterator<Item: Into<String>>,
    {
        let ranks = ranks.into_iter().map(|row| row.into_iter().map(Into::into).collect());
        self.schedules.push((name.into(), ranks.collect()));
        self
    }

    /// Adds a setting.
    #[must_use]
    pub fn set(mut self, key: Key, value: impl Into<Value>) -> Self {
        self.settings.push((key, value.into()));
        self
    }

    /// Adds a setting by its name in snake case.
    pub fn set_named(self, name: &str, value: impl Into<Value>) -> Result<Self, Refusal> {
        let near = || did_you_mean(name, Key::ALL.iter().map(|key| key.name()));
        let key = Key::named(name)
            .ok_or_else(|| Refusal::new(format!("there is no setting `{name}`")).help(near()))?;
        Ok(self.set(key, value))
    }
}
