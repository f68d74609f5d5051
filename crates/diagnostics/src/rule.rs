//! Rules. The code that checks one knows only its id; its explanation is in the `rules.toml` of that code's folder.

use serde::Serialize;

/// Something that must hold of a job.
#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    /// The stable id.
    pub id: &'static str,
    /// What it is about.
    pub topic: Topic,
}

impl Rule {
    /// A rule on whether the job starts.
    pub const fn new(id: &'static str) -> Self {
        Self { id, topic: Topic::Start }
    }

    /// The same rule, about something else.
    #[must_use]
    pub const fn about(self, topic: Topic) -> Self {
        Self { topic, ..self }
    }
}

/// What a rule is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Whether the job starts, and runs as it is written.
    Start,
    /// Whether ZeRO's stage suits a pipeline.
    PipelineSharding,
    /// Whether the job fits in the GPU's memory.
    GpuMemory,
    /// What else the cluster must have.
    Hardware,
}

/// How bad a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// The job fails, hangs or does not fit.
    Error,
    /// It starts, but not as written.
    Warning,
    /// Worth knowing.
    Note,
}
