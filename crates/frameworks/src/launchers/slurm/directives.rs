//! The `#SBATCH` lines of a script, as sbatch reads them.

use pipeplan_diagnostics::Rule;
use pipeplan_shell::Text;

use crate::launchers::options::{Fault, Options, Reader, is_placeholder};
use crate::launchers::report::Report;
use crate::launchers::setting::Setting;

pub(super) static DIRECTIVE: Rule = Rule::new("sbatch-directive");

const MARK: &str = "#SBATCH";
/// Options whose values cannot be free text, so that a variable's name is refused.
const NUMERIC: [&str; 9] =
    ["nodes", "gpus", "gpus-per-node", "gpus-per-task", "gres", "time", "mem", "mem-per-cpu", "mem-per-gpu"];

fn is_comment(line: &&str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with('#')
}

/// The lines that sbatch reads, after their mark.
fn header(script: &Text) -> impl Iterator<Item = &str> {
    script.as_str().lines().take_while(is_comment).filter_map(|line| line.strip_prefix(MARK))
}

/// The lines that come too late, as far as they cannot be part of another script that this one writes.
fn late(script: &Text) -> impl Iterator<Item = &str> {
    let is_plain = |line: &&str| {
        is_comment(line)
            || !(line.contains("<<") || ['"', '\''].iter().any(|quote| line.matches(*quote).count() % 2 == 1))
    };
    script.as_str().lines().skip_while(is_comment).take_while(is_plain).filter(|line| line.starts_with(MARK))
}

pub(in crate::launchers) fn is_batch_script(script: &Text) -> bool {
    header(script).chain(late(script)).next().is_some()
}

/// Whether a script asks for nodes where sbatch does not look, and so gets one.
pub(super) fn late_nodes(script: &Text) -> Option<Setting> {
    let line = late(script).find(|line| line.contains("--nodes") || line.contains(" -N"))?;
    Some(Setting::option("#SBATCH --nodes", script.part(line), Text::default()))
}

/// Splits a line at blanks outside quotes, up to a comment.
fn words(script: &Text, line: &str) -> Vec<Text> {
    let (mut words, mut start, mut quote, mut is_escaped) = (vec![], None, None, false);
    for (at, c) in line.char_indices().chain([(line.len(), '#')]) {
        match c {
            _ if std::mem::take(&mut is_escaped) && at < line.len() => {}
            _ if quote.is_some() && at < line.len() => quote = quote.filter(|quote| *quote != c),
            '#' | ' ' | '\t' => {
                words.extend(start.take().map(|start| script.part(&line[start..at])));
                if c == '#' {
                    break;
                }
            }
            _ => {
                start.get_or_insert(at);
                (quote, is_escaped) = (Some(c).filter(|c| matches!(c, '"' | '\'')), c == '\\');
            }
        }
    }
    words
}

/// The same for a line with brackets or a template's marks.
fn has_placeholder(text: &str) -> bool {
    text.contains(['<', '{', '%', '[', '‹']) && !text.contains("${")
}

pub(super) fn read(script: &Text, reader: &Reader<'_>) -> Options {
    let reader = Reader { prefix: "#SBATCH ", has_quotes: true, ..*reader };
    let mut all = Options::default();
    for line in header(script) {
        let words = words(script, line);
        let (mut options, mut rest) = reader.read(&words);
        if let Some(stray) = rest.first() {
            let at = Setting::option(MARK, stray.clone(), Text::default());
            let what = format!("finds `{}` where it expects an option", stray.as_str());
            options.faults.push(Fault { at, what, meant: None });
        }
        while let [_, after @ ..] = rest {
            let more;
            (more, rest) = reader.read(after);
            options.extend(more);
        }
        let unexpanded =
            |setting: &Setting| setting.value.known().is_some_and(|value| value.contains(['$', '`']));
        let refused = options.all().filter(|(name, setting)| NUMERIC.contains(name) && unexpanded(setting));
        let refused: Vec<_> =
            refused.map(|(_, at)| Fault { at: at.clone(), what: String::new(), meant: None }).collect();
        options.faults.extend(refused);
        for fault in options.faults.iter_mut().filter(|fault| unexpanded(&fault.at)) {
            fault.what =
                format!("expands no variable in an #SBATCH line, and refuses `{}`", fault.at.value.as_str());
        }
        options.faults.retain(|fault| {
            !has_placeholder(line) && !is_placeholder(fault.at.value.as_str()) && !is_heterogeneous_mark(line)
        });
        all.extend(options);
    }
    all
}

fn is_heterogeneous_mark(line: &str) -> bool {
    matches!(line.trim(), "hetjob" | "packjob")
}

/// Whether the job has several parts, each with a request of its own.
pub(super) fn is_heterogeneous(script: &Text) -> bool {
    header(script).any(is_heterogeneous_mark)
}

pub(super) fn check(script: &Text, report: &mut Report<'_>) {
    let at = |line: &str| Setting::option(MARK, script.part(line), Text::default());
    if let Some(first) = script.as_str().lines().find(|line| !line.trim().is_empty())
        && header(script).next().is_some()
        && !script.as_str().starts_with("#!")
    {
        report
            .error(
                &DIRECTIVE,
                "sbatch refuses a script whose first line does not start with `#!`",
                &[(&at(first), "")],
            )
            .note("make `#!/bin/bash` the first line");
    }
    if let Some((line, command)) =
        late(script).next().zip(script.as_str().lines().find(|line| !is_comment(line)))
    {
        let message = "sbatch ignores the #SBATCH lines after the script's first command";
        report.warning(
            &DIRECTIVE,
            message,
            &[(&at(line), "ignored"), (&at(command.trim()), "sbatch stops reading here")],
        );
    }
}
