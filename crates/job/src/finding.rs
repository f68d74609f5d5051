//! What a rule finds in a job, and the fixes for it.

use pipeplan_diagnostics::{Label, Missing, Rewrite, Role, Rule, Severity, Span, Topic};
use serde::Serialize;

use crate::{Change, Edit, Origin};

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
    /// The same in the user's files.
    #[serde(flatten)]
    pub rewrite: Rewrite,
}

impl Fix {
    /// A fix that passed.
    pub fn new(edits: Vec<Edit>, reason: &str, valid: bool, bubble_ratio: Option<f64>) -> Self {
        // After a removal, a new value would read as one more thing to remove.
        let (removed, set): (Vec<_>, Vec<_>) = edits.iter().partition(|edit| edit.value.is_none());
        let mut message = pipeplan_diagnostics::words::list(set.into_iter().chain(removed), "and");
        if !reason.is_empty() {
            message += &format!(", {reason}");
        }
        if let Some(ratio) = bubble_ratio {
            message += &format!(" (bubble {:.1}%)", 100.0 * ratio);
        }
        Self { message, edits, valid, bubble_ratio, rewrite: Rewrite::default() }
    }
}

/// One thing that is wrong with a job, or worth knowing.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The id of the rule.
    pub rule: &'static str,
    /// What its rule is about.
    #[serde(skip)]
    pub topic: Topic,
    /// How bad it is.
    pub severity: Severity,
    /// How bad it would be without `--allow` or `--deny`, if one of them has changed that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usual_severity: Option<Severity>,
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
    /// The ways to settle it in passing, best first, for a fix or a plan that raises it. None changes what is trained.
    #[serde(skip)]
    pub companions: Vec<Vec<Edit>>,
}

impl Finding {
    /// A finding without places or fixes.
    pub fn new(rule: &Rule, severity: Severity, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            rule: rule.id,
            topic: rule.topic,
            severity,
            usual_severity: None,
            message,
            labels: vec![],
            notes: vec![],
            fixes: vec![],
            proposals: vec![],
            companions: vec![],
        }
    }

    /// The same finding, this bad.
    #[must_use]
    pub fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// Whether the job fails on it.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Underlines a place.
    pub fn label(&mut self, span: &Span, text: impl Into<String>) -> &mut Self {
        if !self.labels.iter().any(|label| label.span == *span) {
            self.labels.push(Label::new(span.clone(), text));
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
                Some(key) if origin.role == Role::Implied => key.missing().what,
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
    /// What the rule is about.
    #[serde(skip)]
    pub topic: Topic,
    /// What it needs.
    pub needs: String,
    /// The flag that supplies that.
    pub flag: String,
    /// Whether a script does give the value, but only works it out when it runs.
    #[serde(skip)]
    pub at_run_time: bool,
}

impl Skipped {
    /// The check of a rule that lacks this value.
    pub fn new(rule: &Rule, missing: &Missing) -> Self {
        let (needs, flag) = (missing.what.clone(), missing.supply.clone());
        Self { rule: rule.id, topic: rule.topic, needs, flag, at_run_time: missing.written.is_some() }
    }
}
