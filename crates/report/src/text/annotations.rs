//! What a service for code review shows on the lines of a file: findings, and why pipeplan cannot tell.

use std::path::{Path, PathBuf};

use pipeplan_diagnostics::{Label, Refusal, Secrets, Severity};
use pipeplan_evaluate::Undecided;
use pipeplan_job::Finding;
use pipeplan_syntax::Files;

use super::summary::undecided;
use crate::Sources;

/// The title of an annotation for the exit status 2.
pub(super) const CANNOT_TELL: &str = "cannot-tell";

/// The annotations of one result, or of several.
#[derive(Clone, Debug, Default)]
pub struct Annotations(pub(super) Vec<Annotation>);

#[derive(Clone, Debug)]
pub(super) struct Annotation {
    pub(super) rule: &'static str,
    pub(super) severity: Severity,
    /// With its notes and fixes, a line each.
    pub(super) message: String,
    /// The first is the one to blame.
    pub(super) places: Vec<Place>,
}

#[derive(Clone, Debug)]
pub(super) struct Place {
    /// From the working directory, if it lies there.
    pub(super) file: PathBuf,
    /// The line and column of its start and of its end. None for the file as a whole.
    pub(super) region: Option<[(usize, usize); 2]>,
    pub(super) text: String,
}

impl Annotations {
    /// Those of a result. `open` is none unless its verdict is that pipeplan cannot tell.
    pub(crate) fn of(findings: &[&Finding], open: Option<&[Undecided]>, sources: &Sources) -> Self {
        let of_finding = |finding: &&Finding| {
            let notes = finding.notes.iter().map(|note| format!("\nnote: {note}"));
            let fixes = finding.fixes.iter().map(|fix| {
                let edits = fix.rewrite.text_edits.iter().map(|edit| format!("\n  {edit}"));
                format!("\nfix: {}{}", fix.message, edits.collect::<String>())
            });
            let message = [finding.message.clone()].into_iter().chain(notes).chain(fixes).collect();
            Annotation::new(finding.rule, finding.severity, message, &finding.labels, sources)
        };
        let reasons = open.map(|open| match open {
            [] => "a question stays open; the report as text says which".to_owned(),
            open => open.iter().map(undecided).collect::<Vec<_>>().join("\n"),
        });
        let open =
            reasons.map(|reasons| Annotation::new(CANNOT_TELL, Severity::Error, reasons, &[], sources));
        Self(findings.iter().map(of_finding).chain(open).collect())
    }

    /// That of a refusal, which is put on `file` unless it has a place of its own.
    pub fn of_refusal(refusal: &Refusal, file: Option<&Path>) -> Self {
        let help = refusal.help.iter().map(|help| format!("\nhelp: {help}"));
        let message = [refusal.message.clone()].into_iter().chain(help).collect();
        let (paths, secrets, files) = (vec![], Secrets::default(), Files::default());
        let sources = Sources { first: file.map(Path::to_owned), paths, secrets, files };
        Self(vec![Annotation::new(CANNOT_TELL, Severity::Error, message, &refusal.labels, &sources)])
    }

    /// Adds those of another result.
    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// As workflow commands of GitHub Actions, a line each.
    pub fn github(&self) -> String {
        self.0.iter().map(Annotation::github).collect()
    }
}

/// One workflow command for each finding.
pub fn github_annotations(findings: &[&Finding]) -> String {
    Annotations::of(findings, None, &Sources::default()).github()
}

impl Annotation {
    fn new(
        rule: &'static str,
        severity: Severity,
        message: String,
        labels: &[Label],
        sources: &Sources,
    ) -> Self {
        let folder = sources.files.working_directory();
        let relative = |path: &Path| {
            let path = path.strip_prefix(&folder).or(path.strip_prefix(".")).unwrap_or(path);
            PathBuf::from_iter(path.components())
        };
        let place = |Label { span, text, .. }: &Label| Place {
            file: relative(Path::new(span.source().name())),
            region: Some([
                span.position(),
                span.source().span(span.bytes().end..span.bytes().end).position(),
            ]),
            text: sources.secrets.hide(text.clone()),
        };
        let mut places: Vec<_> =
            labels.iter().filter(|label| !label.span.source().is_command_line()).map(place).collect();
        let whole = sources.first.as_deref().filter(|_| places.is_empty());
        places.extend(whole.map(|file| Place { file: relative(file), region: None, text: String::new() }));
        Self { rule, severity, message: sources.secrets.hide(message), places }
    }

    fn github(&self) -> String {
        let level = match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            _ => "notice",
        };
        let place = self.places.first().map_or(String::new(), |Place { file, region, .. }| {
            let file = escape(&file.to_string_lossy()).replace(':', "%3A").replace(',', "%2C");
            let start = region.map(|[(line, column), _]| format!("line={line},col={column},"));
            format!("file={file},{}", start.unwrap_or_default())
        });
        format!("::{level} {place}title={}::{}\n", self.rule, escape(&self.message))
    }
}

fn escape(text: &str) -> String {
    crate::style::printable(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"))
}
