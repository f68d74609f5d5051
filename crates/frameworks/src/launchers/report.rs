//! Where the launchers' rules report, in the places of the user's files.

use pipeplan_diagnostics::{Entry, Role, Rule, Severity, Span, Value};
use pipeplan_job::Finding;

use super::rules::EXCLUSIVE;
use super::setting::Setting;
use crate::Documents;

/// Gives a place in a script its file.
pub(crate) type Spans = dyn Fn(pipeplan_shell::Span) -> Option<Span> + Send + Sync;

/// A setting to underline, with the words beside it.
pub(super) type Label<'a> = (&'a Setting, &'a str);

pub(super) struct Report<'a> {
    /// The job's other files and its framework.
    pub(super) docs: &'a Documents,
    pub(super) spans: &'a Spans,
    pub(super) findings: Vec<Finding>,
}

impl Report<'_> {
    pub(super) fn error(
        &mut self,
        rule: &Rule,
        message: impl Into<String>,
        at: &[Label<'_>],
    ) -> &mut Finding {
        self.add(Finding::new(rule, Severity::Error, message), at)
    }

    pub(super) fn warning(
        &mut self,
        rule: &Rule,
        message: impl Into<String>,
        at: &[Label<'_>],
    ) -> &mut Finding {
        self.add(Finding::new(rule, Severity::Warning, message), at)
    }

    /// Reports two options if both are given.
    pub(super) fn exclusive(
        &mut self,
        launcher: &str,
        first: Option<&Setting>,
        second: Option<&Setting>,
    ) -> bool {
        let Some((first, second)) = first.zip(second) else { return false };
        let message =
            format!("{launcher} refuses {} together with {}", first.flag.as_str(), second.flag.as_str());
        self.error(&EXCLUSIVE, message, &[(first, ""), (second, "")])
            .fix([second.remove()], "")
            .fix([first.remove()], "");
        true
    }

    fn add(&mut self, mut finding: Finding, labels: &[Label<'_>]) -> &mut Finding {
        for (setting, text) in labels {
            self.span(setting).map(|span| finding.label(&span, *text));
            if let Some(span) = setting.value.assigned().and_then(self.spans) {
                finding.label(&span, format!("{} comes from here", setting.key));
            }
        }
        let index = self.findings.len();
        self.findings.push(finding);
        &mut self.findings[index]
    }

    /// An option as an entry of a document.
    pub(super) fn entry(&self, setting: &Setting) -> Entry {
        let value = match setting.value.known() {
            Some("") => Value::Bool(true),
            Some(text) => text.into(),
            None => Value::Unknown(setting.missing()),
        };
        let assigned = setting.value.assigned().or(setting.flag.assigned()).and_then(self.spans);
        Entry { span: self.span(setting), assigned, ..Entry::new(&setting.key, value) }
    }

    /// The flag with its value, where the two are written together.
    pub(super) fn span(&self, setting: &Setting) -> Option<Span> {
        let written = match (setting.flag.span(), setting.value.span()) {
            (Some(flag), Some(value))
                if flag.file == value.file && (flag.end..flag.end + 4).contains(&value.start) =>
            {
                Some(pipeplan_shell::Span { end: value.end, ..flag })
            }
            (flag, value) if setting.role == Role::Launcher => flag.or(value),
            (_, value) => value,
        };
        setting.span.clone().or_else(|| written.and_then(self.spans))
    }
}
