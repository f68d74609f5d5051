//! Findings as GitHub Actions workflow commands, which annotate a pull request.

use pipeplan_diagnostics::Severity;
use pipeplan_job::Finding;

/// One line for each finding.
pub fn github_annotations(findings: &[&Finding]) -> String {
    findings.iter().map(|finding| annotation(finding)).collect()
}

fn annotation(finding: &Finding) -> String {
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        _ => "notice",
    };
    // Arguments after `--` are in no file.
    let in_file = finding.labels.iter().find(|label| !label.span.source().name().starts_with('<'));
    let place = in_file.map_or(String::new(), |label| {
        let (line, column) = label.span.position();
        let file = escape(label.span.source().name()).replace(':', "%3A").replace(',', "%2C");
        format!("file={file},line={line},col={column},")
    });
    let notes = finding.notes.iter().map(|note| format!("\nnote: {note}"));
    let fixes = finding.fixes.iter().map(|fix| format!("\nfix: {}", fix.message));
    let message: String = [finding.message.clone()].into_iter().chain(notes).chain(fixes).collect();
    format!("::{level} {place}title={}::{}\n", finding.rule, escape(&message))
}

fn escape(text: &str) -> String {
    crate::style::printable(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"))
}
