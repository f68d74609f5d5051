//! Findings and refusals in the manner of rustc.

use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anstyle::Style;
use pipeplan_job::{Finding, Label, Refusal, Severity, Skipped};

use super::{ASIDE, BOLD, GOOD, printable};

/// A message that quotes a user's value is cut here.
const LONGEST_MESSAGE: usize = 600;

/// The findings, each followed by an empty line.
pub(crate) fn findings(findings: &[Finding]) -> String {
    findings.iter().map(|one| finding(one) + "\n").collect()
}

fn finding(finding: &Finding) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let title = level.primary_title(clipped(&finding.message)).id(finding.rule);
    let notes = finding.notes.iter().map(|note| aside(BOLD, "note", note));
    let fixes = finding.fixes.iter().map(|fix| aside(GOOD, "fix", &fix.message));
    [snippets(Group::with_title(title), &finding.labels)].into_iter().chain(notes).chain(fixes).collect()
}

/// Why pipeplan cannot tell, with ANSI styles.
pub fn refusal_text(refusal: &Refusal) -> String {
    let title = Level::ERROR.primary_title(clipped(&refusal.message));
    let help = refusal.help.iter().map(|help| aside(ASIDE, "help", help));
    [snippets(Group::with_title(title), &refusal.labels)].into_iter().chain(help).collect()
}

fn clipped(text: &str) -> String {
    match text.char_indices().nth(LONGEST_MESSAGE) {
        Some((end, _)) => printable(&text[..end]) + "...",
        None => printable(text),
    }
}

fn aside(style: Style, kind: &str, text: &str) -> String {
    format!("  {style}{kind}:{style:#} {}\n", printable(text))
}

/// One snippet for each file, in the order in which the labels name them.
fn snippets<'a>(mut group: Group<'a>, labels: &'a [Label]) -> String {
    let same_file = |a: &Label, b: &Label| Arc::ptr_eq(a.span.source(), b.span.source());
    for (index, first) in labels.iter().enumerate() {
        if labels[..index].iter().any(|earlier| same_file(earlier, first)) {
            continue;
        }
        let marks =
            labels.iter().enumerate().filter(|(_, label)| same_file(label, first)).map(|(index, label)| {
                let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
                kind.span(label.span.bytes()).label((!label.text.is_empty()).then(|| clipped(&label.text)))
            });
        let source = first.span.source();
        group =
            group.element(Snippet::source(source.text()).path(printable(source.name())).annotations(marks));
    }
    Renderer::styled().term_width(120).render(&[group]) + "\n"
}

/// What the skipped checks want, as `give --gpus (the GPU count)`, each with the rules that want it.
pub(crate) fn wants(skipped: &[Skipped]) -> impl Iterator<Item = (String, Vec<&'static str>)> {
    let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
    for check in skipped {
        let want = format!("give {} ({})", check.flag, check.needs);
        match groups.iter_mut().find(|(held, _)| *held == want) {
            Some((_, rules)) => rules.push(check.rule),
            None => groups.push((want, vec![check.rule])),
        }
    }
    groups.into_iter()
}
