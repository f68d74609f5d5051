//! What a log says of the run that wrote it.

use std::sync::Arc;

use pipeplan_core::Bytes;
use pipeplan_diagnostics::{Document, Entry, Source, Span};
use pipeplan_job::{Finding, Job};
use serde::Serialize;

use crate::Target;

/// One run, from the logs of one or more of its nodes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoggedRun {
    /// The files, for a message.
    pub name: String,
    /// The steady step, or why there is none.
    pub step: Result<LoggedStep, String>,
    /// The highest peak that any rank reported.
    pub peak: Option<Peak>,
    /// The message with which it ran out of memory.
    pub out_of_memory: Option<OutOfMemory>,
    /// Whether it finished any step.
    pub has_trained: bool,
    /// Whether it names its GPU.
    pub names_gpu: bool,
    pub(crate) description: Description,
    /// The lines that were used.
    pub(crate) excerpts: Vec<Arc<Source>>,
    /// The job of the description, with nothing else given.
    pub(crate) job: Job,
    /// The errors that the rules find in that job. A dump has derived values, and often comes from a fork.
    pub(crate) errors: Vec<Finding>,
}

/// The job, as far as a log gives it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Description {
    pub(crate) target: Option<Target>,
    /// In the framework's words.
    pub(crate) native: Vec<Document>,
    /// In pipeplan's own.
    pub(crate) implied: Vec<Entry>,
}

/// The median of a log's steady steps.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct LoggedStep {
    /// The number of reports that it is the median of.
    pub reports: u64,
    pub(crate) ms: f64,
    pub(crate) per: Per,
}

/// What a logged time is the time of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Per {
    Step,
    Sample,
    /// One token of one GPU.
    Token,
}

/// A peak of GPU memory.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Peak {
    /// Its size.
    pub bytes: Bytes,
    /// What it counts.
    pub kind: PeakKind,
}

/// What a measured peak counts. A later kind says more about what pipeplan predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum PeakKind {
    /// What PyTorch's allocator held, which is more than was in use.
    Reserved,
    /// What was allocated in the first step, when the optimizer had no state yet.
    FirstStep,
    /// What was allocated.
    Allocated,
    /// What would have been allocated if the request that failed had succeeded. The job needs at least that.
    AtFailure,
}

/// PyTorch's message that an allocation failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OutOfMemory {
    /// The message.
    pub span: Option<Span>,
    /// The GPU's memory.
    pub capacity: Option<Bytes>,
}
