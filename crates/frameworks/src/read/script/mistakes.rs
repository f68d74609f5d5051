//! Faults of the script itself, whichever framework it starts.

use std::ops::Range;

use crate::frameworks;
use pipeplan_diagnostics::{Rule, Severity};
use pipeplan_job::Finding;
use pipeplan_shell::{Evaluation, Launch, Script, evaluate};
use pipeplan_syntax::{Encoding, ScriptFiles, Text};

static SCRIPT_CUT: Rule = Rule::new("script-cut-command");
static SCRIPT_LINE_ENDS: Rule = Rule::new("script-line-ends");
static SCRIPT_ENV: Rule = Rule::new("script-env");

pub(super) fn line_ends(text: &Text) -> Option<Finding> {
    let what = match text.source.text().contains("\r\n") {
        _ if text.encoding == Encoding::Utf16 => "is saved as UTF-16",
        true => "has CRLF line ends",
        false => return None,
    };
    let message = format!("{} {what}, which bash and sbatch cannot read", text.source.name());
    let mut finding = Finding::new(&SCRIPT_LINE_ENDS, Severity::Error, message);
    let end = text.source.text().find("\r\n").unwrap_or(0);
    finding.label(
        &text.source.span(end..end),
        if text.encoding == Encoding::Utf16 { "" } else { "this line ends with CR and LF" },
    );
    finding.note("`dos2unix` mends it; the other checks read the script as if it had");
    Some(finding)
}

/// A launch that is followed by a command whose name is a flag or an override.
pub(super) fn cut_short(launch: &Launch, evaluation: &Evaluation, files: &ScriptFiles) -> Option<Finding> {
    let next = evaluation.launches.iter().skip_while(|other| !std::ptr::eq(*other, launch)).nth(1);
    let rest = next.filter(|next| next.is_remainder())?;
    let name = rest.program.as_str().split('=').next()?;
    let message =
        format!("the command ends before {name}, so the settings from there on do not reach the job");
    let mut finding = Finding::new(&SCRIPT_CUT, Severity::Error, message);
    if let Some(span) = files.span(rest.place) {
        let (end, cause) = end_of_command(&span.source().text()[..span.bytes().start]);
        finding.label(&span.source().span(end), cause);
        finding.label(&span, "bash takes this for a new command");
    }
    Some(finding)
}

/// The last character of the last line above that nothing continues, and why nothing does.
fn end_of_command(mut above: &str) -> (Range<usize>, &'static str) {
    loop {
        above = above[..above.rfind('\n').unwrap_or(0)].trim_end_matches('\r');
        let line = above.rsplit('\n').next().unwrap_or_default();
        let cause = match line.trim() {
            "" => "an empty line ends the command",
            text if text.starts_with('#') => "a comment ends the command",
            _ if line.contains(" #") => "a comment ends this line, and so the command",
            _ if line.ends_with('\\') => continue,
            text if text.ends_with('\\') => "a space follows the backslash",
            _ => "no backslash ends this line",
        };
        return (above.len() - line.chars().last().map_or(0, char::len_utf8)..above.len(), cause);
    }
}

/// Each `--env` without which the script would do the same.
pub(super) fn idle_variables(
    script: &Script,
    evaluation: &Evaluation,
    files: &mut ScriptFiles,
) -> Vec<Finding> {
    // Each one costs an evaluation.
    const MOST_TRIED: usize = 8;
    // The launcher or the training program reads these itself.
    const COMMON: [&str; 6] = ["SLURM_", "PET_", "WORLD_SIZE", "CUDA_", "NCCL_", "NVTE_"];
    let read_later = || frameworks().flat_map(|framework| framework.variables).chain(&COMMON);
    let is_for_script = |name: &&String| !read_later().any(|start| name.starts_with(start));
    let mut findings = vec![];
    for name in script.environment.iter().map(|(name, _)| name).filter(is_for_script).take(MOST_TRIED) {
        let mut without = script.clone();
        without.environment.retain(|(other, _)| other != name);
        if evaluate(&without, files).is_ok_and(|other| does_the_same(evaluation, &other)) {
            let mut finding = Finding::new(
                &SCRIPT_ENV,
                Severity::Note,
                format!("--env {name} changes nothing in the script"),
            );
            if script.file.text.split_whitespace().any(|word| word.starts_with(&format!("{name}="))) {
                finding
                    .note(format!("the script assigns it; `{name}=${{{name}:-...}}` would let it be given"));
            }
            findings.push(finding);
        }
    }
    findings
}

fn does_the_same(first: &Evaluation, second: &Evaluation) -> bool {
    fn words(evaluation: &Evaluation) -> impl Iterator<Item = &str> {
        let wrappers = evaluation.launches.iter().flat_map(|launch| &launch.wrappers);
        let options = wrappers.flat_map(|wrapper| &wrapper.options);
        options.chain(evaluation.written.values()).map(|text| text.as_str())
    }
    let is_certain = |launch: &Launch| launch.arguments.iter().all(|word| word.doubt().is_none());
    let are_alike = |(a, b): (&Launch, &Launch)| a.is_like(b) && is_certain(a) == is_certain(b);
    first.launches.len() == second.launches.len()
        && first.launches.iter().zip(&second.launches).all(are_alike)
        && words(first).eq(words(second))
}
