//! Findings and refusals in the manner of rustc.

use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstyle::{Reset, Style};
use pipeplan_diagnostics::{Label, Obstacle, Refusal, Rewrite, Severity};
use pipeplan_job::{Finding, Fix, Skipped};

use super::excerpts::{self, Excerpt};
use crate::style::{ASIDE, BOLD, GOOD, printable};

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
        _ => Level::NOTE,
    };
    let title = level.primary_title(clipped(&finding.message)).id(finding.rule);
    let notes = finding.notes.iter().map(|note| aside(BOLD, "note", note));
    let fixes = finding.fixes.iter().map(fix);
    [snippets(Group::with_title(title), &finding.labels)].into_iter().chain(notes).chain(fixes).collect()
}

/// A fix, with its edits of the user's files below it.
fn fix(fix: &Fix) -> String {
    let Rewrite { text_edits, obstacle, .. } = &fix.rewrite;
    let by_hand = obstacle.iter().filter(|why| !matches!(why, Obstacle::NotInAFile(_)));
    let lines =
        text_edits.iter().map(ToString::to_string).chain(by_hand.map(|why| format!("by hand, as {why}")));
    aside(GOOD, "fix", &fix.message)
        + &lines.map(|line| format!("       {}\n", clipped(&line))).collect::<String>()
}

/// Why pipeplan cannot tell, with ANSI styles.
pub fn refusal_text(refusal: &Refusal) -> String {
    let title = Level::ERROR.primary_title(clipped(&refusal.message));
    let help = refusal.help.iter().map(|help| aside(ASIDE, "help", help));
    [snippets(Group::with_title(title), &refusal.labels)].into_iter().chain(help).collect()
}

pub(crate) fn clipped(text: &str) -> String {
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
        let own: Vec<&Label> = labels.iter().filter(|label| same_file(label, first)).collect();
        let mark = |(at, bytes): (usize, Range<usize>)| {
            let kind = if index + at == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            kind.span(bytes).label((!own[at].text.is_empty()).then(|| clipped(&own[at].text)))
        };
        let (source, spans) = (first.span.source(), Vec::from_iter(own.iter().map(|label| &label.span)));
        let path = printable(source.name());
        group = match excerpts::of(&spans) {
            None => {
                let marks = spans.iter().map(|span| span.bytes()).enumerate().map(mark);
                group.element(Snippet::source(excerpts::labelled_lines(&spans)).path(path).annotations(marks))
            }
            Some(excerpts) => {
                let (line, column) = first.span.position();
                let snippet = |Excerpt { line, text, marks }| {
                    Snippet::source(text).line_start(line).annotations(marks.into_iter().map(mark))
                };
                let origin = Origin::path(path).line(line).char_column(column);
                group.element(origin).elements(excerpts.into_iter().map(snippet))
            }
        };
    }
    // The renderer heads each excerpt with an empty file name.
    let nameless = format!("::: {Reset}");
    let text = Renderer::styled().term_width(120).render(&[group]);
    text.lines().filter(|line| !line.ends_with(&nameless)).flat_map(|line| [line.trim_end(), "\n"]).collect()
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
