//! Input that pipeplan cannot use.

use std::fmt;

use crate::{Label, Span};

/// What to do about a framework or a file that pipeplan cannot read.
pub const GIVE_FLAGS: &str =
    "give the layout as flags: --gpus, --tp, --pp, --micro-batch, --global-batch and --schedule";

/// Why pipeplan cannot tell: it was called wrongly, or does not understand an input. Exit status 2.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Refusal {
    /// What is wrong, with the value.
    pub message: String,
    /// Where.
    pub labels: Vec<Label>,
    /// What to do.
    pub help: Vec<String>,
    /// Whether the input was understood well enough to tell that it launches no training.
    pub has_no_job: bool,
}

impl Refusal {
    /// A refusal without a place.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), labels: vec![], help: vec![], has_no_job: false }
    }

    /// The same, for an input that launches no training if `has_no_job`.
    #[must_use]
    pub fn for_no_job(self, has_no_job: bool) -> Self {
        Self { has_no_job, ..self }
    }

    /// The same, pointing at a place if there is one.
    #[must_use]
    pub fn at<'a>(mut self, span: impl Into<Option<&'a Span>>) -> Self {
        self.labels.extend(span.into().map(|span| Label { span: span.clone(), text: String::new() }));
        self
    }

    /// The same, with advice if there is any.
    #[must_use]
    pub fn help(mut self, text: impl Into<Option<String>>) -> Self {
        self.help.extend(text.into());
        self
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

impl std::error::Error for Refusal {}

/// The refusal that says what an error says.
pub fn refuse(error: impl std::error::Error) -> Refusal {
    Refusal::new(error.to_string())
}
