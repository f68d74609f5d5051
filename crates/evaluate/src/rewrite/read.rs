//! A job's files, read from the start.

use std::cell::Cell;

use pipeplan_diagnostics::{Document, Obstacle, Role};
use pipeplan_frameworks::{Documents, Inputs, Reader, ScriptRun, apply_rules};
use pipeplan_job::Finding;
use pipeplan_syntax::Files;

/// In the shell evaluator's units of work, of which a command takes 400 and the longest script 40 million.
const MOST_WORK: usize = 120_000_000;
const WORK_OF_A_READ: usize = 100_000;
const WORK_OF_A_BYTE: usize = 4;

/// One reading of a job.
pub(super) struct Read {
    pub(super) docs: Documents,
    pub(super) script: Option<ScriptRun>,
}

impl Read {
    /// The documents that edits are made in. The launchers' has the options of them all.
    pub(super) fn documents(&self) -> impl Iterator<Item = &Document> {
        let is_written =
            |held: &&Document| !matches!(held.role, Role::Flags | Role::Implied | Role::Launcher);
        self.docs.documents().iter().filter(is_written).chain(self.docs.launcher_options())
    }

    pub(super) fn document(&self, role: Role) -> Option<&Document> {
        self.documents().find(|document| document.role == role)
    }
}

/// Reads one job again and again, within a bound on the work in all.
pub(super) struct Rereader<'i> {
    pub(super) inputs: &'i Inputs,
    spent: Cell<usize>,
}

impl<'i> Rereader<'i> {
    pub(super) fn new(inputs: &'i Inputs) -> Self {
        Self { inputs, spent: Cell::new(0) }
    }

    /// The job in these files; none if they cannot be read.
    pub(super) fn read(&self, files: &Files) -> Result<Option<Read>, Obstacle> {
        self.with_reader(files, |reader| {
            let docs = reader.job(self.inputs.launch).ok();
            Ok(docs.map(|docs| Read { docs, script: reader.script_run(self.inputs.launch) }))
        })
    }

    /// The errors of each of a script's jobs.
    pub(super) fn errors(&self, files: &Files, jobs: usize) -> Result<Vec<Vec<Finding>>, Obstacle> {
        self.with_reader(files, |reader| {
            let errors = |number| {
                self.spend(WORK_OF_A_READ)?;
                let docs = reader.job(Some(number));
                let reviews = docs.iter().flat_map(apply_rules);
                Ok(reviews.flat_map(|review| review.findings).filter(Finding::is_error).collect())
            };
            (1..=jobs).map(errors).collect()
        })
    }

    fn with_reader<T>(
        &self,
        files: &Files,
        work: impl FnOnce(&Reader<'_>) -> Result<T, Obstacle>,
    ) -> Result<T, Obstacle> {
        self.spend(WORK_OF_A_READ)?;
        let mut inputs = self.inputs.clone();
        inputs.storage = files.clone();
        let reader = Reader::new(&inputs);
        let result = work(&reader);
        let done = reader.script_work() + WORK_OF_A_BYTE * files.bytes_in_memory();
        self.spent.set(self.spent.get() + done);
        result
    }

    fn spend(&self, work: usize) -> Result<(), Obstacle> {
        self.spent.set(self.spent.get() + work);
        if self.spent.get() > MOST_WORK { Err(Obstacle::TooLarge) } else { Ok(()) }
    }
}
