//! Rules, and what they find.

use std::fmt;

use serde::Serialize;
use serde::ser::SerializeStruct;

use crate::{Change, Edit, Origin, Span};

/// A rule with its explanation, which `pipeplan explain` and the rule reference show.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Rule {
    /// The stable id.
    pub id: &'static str,
    /// What must hold, in one sentence.
    pub summary: &'static str,
    /// What happens otherwise, and in which releases.
    pub why: &'static str,
    /// Values that break it, and values that do not.
    pub example: &'static str,
    /// Where the framework enforces it; empty for pipeplan's own rules.
    pub upstream: &'static str,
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

/// An underlined place with a few words beside it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Label {
    /// The place.
    pub span: Span,
    /// The words.
    pub text: String,
}

/// The characters of an underlined text that a JSON document repeats.
const MOST_QUOTED: usize = 200;

impl Serialize for Label {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (line, column) = self.span.position();
        let mut label = serializer.serialize_struct("Label", 5)?;
        label.serialize_field("file", self.span.source().name())?;
        label.serialize_field("line", &line)?;
        label.serialize_field("column", &column)?;
        label.serialize_field(
            "source",
            &self.span.source().shown()[self.span.bytes()].chars().take(MOST_QUOTED).collect::<String>(),
        )?;
        label.serialize_field("text", &self.text)?;
        label.end()
    }
}

/// A fix as a rule proposes it. It is shown only if the job with these changes passes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Proposal {
    /// What to change.
    pub changes: Vec<Change>,
    /// A clause that follows the edits after a comma: `which keeps the global batch`. May be empty.
    pub reason: String,
}

impl Proposal {
    /// A proposal of these changes.
    pub fn new(changes: impl IntoIterator<Item = impl Into<Change>>, reason: impl Into<String>) -> Self {
        Self { changes: changes.into_iter().map(Into::into).collect(), reason: reason.into() }
    }
}

/// A fix that was applied and checked again.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Fix {
    /// The edits and their reason, as shown.
    pub message: String,
    /// The edits.
    pub edits: Vec<Edit>,
    /// Whether the job runs with this fix alone. If not, the other findings remain, and none is new.
    pub valid: bool,
    /// The bubble ratio with the fix, where there is a pipeline to simulate.
    pub bubble_ratio: Option<f64>,
}

impl Fix {
    /// A fix that passed.
    pub fn new(edits: Vec<Edit>, reason: &str, valid: bool, bubble_ratio: Option<f64>) -> Self {
        // After a removal, a new value would read as one more thing to remove.
        let (removed, set): (Vec<_>, Vec<_>) = edits.iter().partition(|edit| edit.value.is_none());
        let mut message = crate::words::list(set.into_iter().chain(removed), "and");
        if !reason.is_empty() {
            message += &format!(", {reason}");
        }
        if let Some(ratio) = bubble_ratio {
            message += &format!(" (bubble {:.1}%)", 100.0 * ratio);
        }
        Self { message, edits, valid, bubble_ratio }
    }
}

/// One thing that is wrong with a job, or worth knowing.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The id of the rule.
    pub rule: &'static str,
    /// How bad it is.
    pub severity: Severity,
    /// What is wrong, with the numbers.
    pub message: String,
    /// The places that take part; the first is the one to blame.
    pub labels: Vec<Label>,
    /// The reason, the releases that it holds for, and advice that cannot be checked.
    pub notes: Vec<String>,
    /// Fixes that were checked again.
    pub fixes: Vec<Fix>,
    /// Fixes still to check, best first. Of each inner list, the first that passes is shown.
    #[serde(skip)]
    pub proposals: Vec<Vec<Proposal>>,
}

impl Finding {
    /// A finding without places or fixes.
    pub fn new(rule: &Rule, severity: Severity, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            rule: rule.id,
            severity,
            message,
            labels: vec![],
            notes: vec![],
            fixes: vec![],
            proposals: vec![],
        }
    }

    /// Whether the job fails on it.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Underlines a place.
    pub fn label(&mut self, span: &Span, text: impl Into<String>) -> &mut Self {
        if !self.labels.iter().any(|label| label.span == *span) {
            self.labels.push(Label { span: span.clone(), text: text.into() });
        }
        self
    }

    /// Underlines where a value is written and where it was assigned, if it is in a file.
    pub fn at(&mut self, origin: &Origin, text: impl Into<String>) -> &mut Self {
        if let Some(span) = &origin.span {
            self.label(span, text);
        }
        if let Some(span) = &origin.assigned {
            let name = match crate::Key::named(&origin.key) {
                Some(key) if origin.namespace == crate::Namespace::Implied => key.gap().what,
                _ => origin.name(),
            };
            self.label(span, format!("{name} comes from here"));
        }
        self
    }

    /// Adds a note.
    pub fn note(&mut self, text: impl Into<String>) -> &mut Self {
        self.notes.push(text.into());
        self
    }

    /// Proposes a fix.
    pub fn fix(
        &mut self,
        changes: impl IntoIterator<Item = impl Into<Change>>,
        reason: impl Into<String>,
    ) -> &mut Self {
        self.fix_first_of([Proposal::new(changes, reason)])
    }

    /// Proposes alternatives, of which the first that passes is shown.
    pub fn fix_first_of(&mut self, alternatives: impl IntoIterator<Item = Proposal>) -> &mut Self {
        self.proposals.push(alternatives.into_iter().collect());
        self
    }
}

/// A check that could not run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// The id of the rule.
    pub rule: &'static str,
    /// What it needs.
    pub needs: String,
    /// The flag that supplies that.
    pub flag: String,
    /// Whether a script does give the value, but only works it out when it runs.
    #[serde(skip)]
    pub at_run_time: bool,
}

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
}

impl Refusal {
    /// A refusal without a place.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), labels: vec![], help: vec![] }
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
