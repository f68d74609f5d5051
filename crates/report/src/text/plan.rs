//! A plan as text, tables and a chart.

use pipeplan_diagnostics::words::{count, list, percent};
use pipeplan_diagnostics::{Obstacle, Rewrite, Role, Severity};
use pipeplan_evaluate::{in_gib, is_about_memory};
use pipeplan_job::Finding;
use pipeplan_render::{Axis, Chart, Point, Series};
use pipeplan_search::plan::FRONTIER_REACH;

use crate::style::{BOLD, printable};
use crate::table::Table;
use crate::{Candidate, Layout, LineChange, Plan, View, Words, text};

const WIDTH: usize = 100;

pub(crate) fn text(plan: &Plan) -> String {
    let mut text = text::findings::findings(&plan.findings);
    if let Some(fastest) = plan.candidates.first() {
        let Layout { gpus, global_batch, .. } = fastest.layout;
        let under =
            plan.framework.as_ref().map(|framework| format!(" under {framework}")).unwrap_or_default();
        let (gpus, batch) = (count(gpus.unwrap_or(0), "GPU"), global_batch.unwrap_or(0));
        text +=
            &format!("{BOLD}the fastest layouts on {gpus}{under}, for a global batch of {batch}{BOLD:#}\n\n");
        text += &(table(plan).text() + "\n" + &remarks(plan, fastest));
    }
    text += &tally(plan);
    text += &super::prediction::unmodelled(&plan.unmodelled);
    text.extend(plan.undecided.iter().map(|open| line("cannot tell", &text::summary::undecided(open))));
    for (place, candidate) in (1..).zip(&plan.candidates) {
        text += &format!(
            "\n{BOLD}{place}. {}{BOLD:#}\n{}",
            candidate.outline(),
            settings(&candidate.words, plan)
        );
        let is_new = |finding: &&Finding| {
            finding.severity == Severity::Warning
                && !is_about_memory(finding)
                && plan
                    .current
                    .as_ref()
                    .is_none_or(|current| current.findings.iter().all(|held| held.rule != finding.rule))
        };
        text.extend(
            candidate
                .findings
                .iter()
                .filter(is_new)
                .map(|warning| indented(&format!("warning[{}]: {}", warning.rule, warning.message))),
        );
    }
    text
}

fn line(label: &str, text: &str) -> String {
    format!("{label:<15}{}\n", printable(text))
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("   {}", printable(line)).trim_end().to_owned() + "\n").collect()
}

pub(crate) fn remarks(plan: &Plan, fastest: &Candidate) -> String {
    let places = |wanted: fn(&Candidate) -> bool| -> Vec<usize> {
        (1..)
            .zip(&plan.candidates)
            .filter(|(_, candidate)| wanted(candidate))
            .map(|(place, _)| place)
            .collect()
    };
    let error = format!("the model's error of {:.0}%", 100.0 * plan.uncertainty);
    let mut text = match places(|candidate| candidate.within_error).as_slice() {
        [] | [_] if plan.candidates.len() == 1 => {
            line("uncertainty", &format!("its step time is good to {error}"))
        }
        [] | [_] => line("uncertainty", &format!("1 leads by more than {error}")),
        tied => line(
            "uncertainty",
            &format!("{} lie within {error} of each other: time them before you choose", list(tied, "and")),
        ),
    };
    if !plan.unmeasured.is_empty() {
        text += &line(
            "",
            &format!("the error may be more here: no measured run has {}", list(&plan.unmeasured, "or")),
        );
    }
    if fastest.host_memory_bytes > 0 {
        text += &line(
            "offload",
            &format!("1 takes {:.0} GiB of host memory on each node", in_gib(fastest.host_memory_bytes)),
        );
    }
    let close = places(|candidate| candidate.close_fit);
    if !close.is_empty() {
        let why = if fastest.close_fit {
            "; no layout has room to spare"
        } else {
            ", so it is listed last though it is faster"
        };
        text += &line("close fit", &format!("{} may run out of memory{why}", list(close, "and")));
    }
    let failure = plan
        .current
        .as_ref()
        .and_then(Candidate::error)
        .map(|error| format!("fails [{}]: {}", error.rule, error.message));
    text.extend(failure.as_ref().or(plan.current_failure.as_ref()).map(|failure| line("yours", failure)));
    text.extend(plan.current.as_ref().zip(fastest.gain).map(|(current, gain)| {
        let verdict = match gain {
            ..0.0005 => "none of these is faster".to_owned(),
            _ if current.within_error => {
                format!("1 trains {} faster, which is within the error", percent(gain))
            }
            _ => format!("1 trains {} faster", percent(gain)),
        };
        line("against yours", &verdict)
    }));
    text
}

pub(crate) fn tally(plan: &Plan) -> String {
    let width = plan.searched.to_string().len();
    let row = |layouts: u64, fate: &str| {
        if layouts == 0 { String::new() } else { line("", &format!("{layouts:>width$} {fate}")) }
    };
    let mut text = line("searched", &count(plan.searched, "layout"));
    text.extend(plan.rejected.iter().map(|broken| {
        row(broken.layouts, &format!("break {}, for example: {}", broken.rule, broken.example))
    }));
    text += &row(plan.too_large, "do not fit in memory");
    text += &row(plan.pruned, "could not beat these, by their lower bounds");
    text += &row(plan.fitting, "were simulated and fit");
    if plan.interrupted {
        text += &line("interrupted", "these are the best so far");
    }
    text
}

pub(crate) fn settings(words: &Words, plan: &Plan) -> String {
    let Rewrite { text_edits, obstacle, files, .. } = &words.rewrite;
    if !files.is_empty() {
        let unwritten = words.env.iter().filter(|(name, _)| text_edits.iter().all(|made| made.key != **name));
        return text_edits.iter().map(|edit| indented(&edit.to_string())).collect::<String>()
            + &indented(&exports(unwritten));
    }
    let flags =
        (!words.flags.is_empty()).then(|| format!("to simulate it, add {}", command(&words.flags).join(" ")));
    if plan.current.is_some() || plan.current_failure.is_some() {
        let others =
            words.changes.iter().filter(|change| text_edits.iter().all(|made| made.key != change.edit.key));
        let by_hand = obstacle.iter().filter(|why| !matches!(why, Obstacle::NotInAFile(_)));
        let lines = text_edits.iter().map(ToString::to_string).chain(others.map(change));
        let changes =
            lines.chain(by_hand.map(|why| format!("by hand, as {why}"))).collect::<Vec<_>>().join("\n");
        let unwritten =
            flags.map(|flags| flags.replace("to simulate it, add", "in the training code, match"));
        let is_same = changes.is_empty() && unwritten.is_none();
        return indented(if is_same { "this is yours" } else { &changes })
            + &indented(&unwritten.unwrap_or_default());
    }
    let is_in_files =
        words.config.is_some() || words.code.as_ref().is_some_and(|code| code.starts_with("config."));
    let args = (!is_in_files).then(|| command(&words.args).join(" \\\n"));
    [&Some(exports(&words.env)), &words.config, &words.code, &args, &flags]
        .into_iter()
        .flatten()
        .map(|part| indented(part))
        .collect()
}

fn exports<'e>(variables: impl IntoIterator<Item = (&'e String, &'e String)>) -> String {
    variables.into_iter().map(|(name, value)| format!("export {name}={value}\n")).collect()
}

fn change(change: &LineChange) -> String {
    let place = change
        .file
        .as_ref()
        .zip(change.line)
        .map(|(file, line)| format!("{file}:{line}: "))
        .unwrap_or_default();
    match (&change.was, &change.edit.value) {
        (Some(was), Some(_)) => format!("{place}{} (was {was})", change.edit),
        (None, Some(_)) if change.edit.role == Role::Env => format!("{place}export {}", change.edit),
        (None, Some(_)) if !change.edit.to_string().starts_with("add ") => format!("add {}", change.edit),
        _ => format!("{place}{}", change.edit),
    }
}

/// Words quoted for a shell, in lines that keep each flag with its values.
fn command(words: &[String]) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for flag in words.chunk_by(|_, next| !next.starts_with("--")) {
        let quoted =
            |word: &String| match word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.,=".contains(c)) {
                true => word.clone(),
                false => shlex::try_quote(word).unwrap_or_default().into_owned(),
            };
        let flag = flag.iter().map(quoted).collect::<Vec<_>>().join(" ");
        match lines.last_mut().filter(|line| line.len() + flag.len() < WIDTH) {
            Some(line) => *line += &format!(" {flag}"),
            None => lines.push(flag),
        }
    }
    lines
}

fn rows(plan: &Plan) -> impl Iterator<Item = (String, &Candidate)> {
    let numbered =
        (1..).zip(&plan.candidates).map(|(place, candidate): (u32, _)| (place.to_string(), candidate));
    numbered.chain(plan.current.iter().map(|current| ("yours".to_owned(), current)))
}

pub(crate) type Column = (&'static str, fn(&Candidate) -> String);

/// What `--tokens` adds.
pub(crate) const TRAINING_COLUMNS: [Column; 2] = [
    ("days", |it| it.days.map(|days| format!("{days:.*}", 1 + usize::from(days < 1.0))).unwrap_or_default()),
    ("GPU-hours", |it| {
        it.gpu_hours.map(|hours| format!("{hours:.*}", usize::from(hours < 100.0))).unwrap_or_default()
    }),
];

fn number(count: Option<u64>) -> String {
    count.map(|count| count.to_string()).unwrap_or_default()
}

fn tabulate(plan: &Plan, columns: &[Column]) -> Table {
    let mut table = Table::new(["#"].into_iter().chain(columns.iter().map(|(name, _)| *name)));
    for (place, candidate) in rows(plan) {
        table.row([place].into_iter().chain(columns.iter().map(|(_, cell)| cell(candidate))));
    }
    table
}

pub(crate) fn table(plan: &Plan) -> Table {
    let columns: [Column; 20] = [
        ("dp", |it| number(it.layout.dp)),
        ("tp", |it| number(it.layout.tp)),
        ("pp", |it| number(it.layout.pp)),
        ("cp", |it| number(it.layout.cp.filter(|&cp| cp > 1))),
        ("ep", |it| number(it.layout.ep.filter(|&ep| ep > 1))),
        ("mb", |it| number(it.layout.micro_batch)),
        ("schedule", |it| if it.layout.pp > Some(1) { it.schedule.clone() } else { String::new() }),
        ("chunks", |it| number(it.layout.chunks.filter(|&chunks| chunks > 1))),
        ("recompute", |it| it.recompute.replace("none", "")),
        ("ZeRO", |it| it.zero_stage.to_string()),
        ("shards", |it| number(it.shard_size.map(u64::from))),
        ("offload", |it| it.offload.replace("none", "")),
        ("step (ms)", |it| format!("{:.*}", usize::from(it.step_time_ms < 1000.0), it.step_time_ms)),
        ("tokens/s", |it| format!("{:.0}", it.tokens_per_second)),
        ("MFU", |it| percent(it.mfu)),
        ("bubble", |it| percent(it.bubble_ratio)),
        ("peak GiB", |it| format!("{:.1}", in_gib(it.peak_memory_bytes))),
        ("margin", |it| format!("{:.1}", it.memory_margin_bytes as f64 * in_gib(1))),
        (
            "fit",
            |it| if it.close_fit && it.memory_margin_bytes >= 0 { "close".into() } else { String::new() },
        ),
        ("gain", |it| it.gain.map(percent).unwrap_or_default()),
    ];
    tabulate(plan, &[&columns[..], &TRAINING_COLUMNS].concat()).without_empty_columns()
}

/// Unrounded figures under the names of the JSON fields.
pub(crate) const FLAT_COLUMNS: [Column; 22] = [
    ("dp", |it| number(it.layout.dp)),
    ("tp", |it| number(it.layout.tp)),
    ("pp", |it| number(it.layout.pp)),
    ("cp", |it| number(it.layout.cp)),
    ("ep", |it| number(it.layout.ep)),
    ("micro_batch", |it| number(it.layout.micro_batch)),
    ("microbatches", |it| number(it.layout.microbatches)),
    ("schedule", |it| it.schedule.clone()),
    ("chunks", |it| number(it.layout.chunks)),
    ("layers_per_stage", |it| {
        it.layout.layers_per_stage.iter().flatten().map(u64::to_string).collect::<Vec<_>>().join(" ")
    }),
    ("recompute", |it| it.recompute.to_owned()),
    ("zero_stage", |it| it.zero_stage.to_string()),
    ("step_time_ms", |it| it.step_time_ms.to_string()),
    ("tokens_per_second", |it| it.tokens_per_second.to_string()),
    ("mfu", |it| it.mfu.to_string()),
    ("bubble_ratio", |it| it.bubble_ratio.to_string()),
    ("peak_memory_bytes", |it| it.peak_memory_bytes.to_string()),
    ("memory_margin_bytes", |it| it.memory_margin_bytes.to_string()),
    ("days", |it| it.days.map(|days| days.to_string()).unwrap_or_default()),
    ("gpu_hours", |it| it.gpu_hours.map(|hours| hours.to_string()).unwrap_or_default()),
    ("shard_size", |it| number(it.shard_size.map(u64::from))),
    ("offload", |it| it.offload.to_owned()),
];

pub(crate) fn flat_table(plan: &Plan) -> Table {
    tabulate(plan, &FLAT_COLUMNS)
}

pub(crate) fn chart(plan: &Plan, view: &View) -> Chart {
    let at =
        |candidate: &Candidate| Point::new(in_gib(candidate.peak_memory_bytes), candidate.step_time_ms / 1e3);
    let reach = plan.candidates.first().map_or(0.0, |fastest| fastest.step_time_ms * FRONTIER_REACH);
    let cloud =
        plan.cloud.iter().filter(|(_, ms)| *ms <= reach).map(|&(bytes, ms)| (in_gib(bytes), ms / 1e3));
    let numbered =
        rows(plan).take(plan.candidates.len()).map(|(place, candidate)| at(candidate).label(place));
    let title = view.title.as_deref().map_or("Step time against memory".to_owned(), printable);
    let memory =
        Axis::linear("peak memory of the fullest GPU (GiB)").limit(in_gib(plan.usable_bytes), "usable");
    let chart = Chart::new(title, memory, Axis::linear("step time (s)"))
        .series(Series::cloud("simulated", cloud))
        .series(Series::frontier("frontier", plan.frontier.iter().map(at)))
        .series(Series::scatter("candidates", numbered));
    plan.current.iter().fold(chart, |chart, current| chart.series(Series::scatter("yours", [at(current)])))
}
