//! A comparison as ranked tables, each with its verdict.

use pipeplan_diagnostics::words::{figure, percent};
use pipeplan_evaluate::{Verdict, in_gib};

use crate::style::{BAD, BOLD, GOOD, printable};
use crate::table::{Table, markdown_text};
use crate::text::summary::undecided;
use crate::{Comparison, Point, Simulation};

/// The schedule's name, with its chunks if that tells it from another row.
pub(crate) fn label(row: &Simulation, rows: &[Simulation]) -> String {
    let name = row.check.schedule.clone().unwrap_or_default();
    let twin = rows.iter().any(|other| {
        other.check.schedule == row.check.schedule && other.check.layout.chunks != row.check.layout.chunks
    });
    row.check.layout.chunks.filter(|_| twin).map_or(name.clone(), |chunks| format!("{name} x{chunks}"))
}

/// The rows of the user's own schedules. A table has no room for their findings, which point into a file.
pub(crate) fn own_rows(comparison: &Comparison) -> impl Iterator<Item = &Simulation> {
    let is_own =
        |row: &&Simulation| row.check.schedule.as_ref().is_some_and(|name| comparison.own.contains(name));
    comparison.rankings().take(1).flat_map(|(_, rows)| rows).filter(is_own)
}

fn reason(row: &Simulation) -> String {
    let open = || row.check.undecided.last().map(undecided);
    row.check.failure().map(|finding| finding.message.clone()).or_else(open).unwrap_or_default()
}

pub(crate) fn heading(point: &Point, rows: &[Simulation]) -> String {
    let layout = rows.iter().map(|row| &row.check.layout).find(|layout| layout.pp.is_some());
    let size =
        layout.into_iter().flat_map(|layout| [("pp", layout.pp), ("microbatches", layout.microbatches)]);
    let fixed = size.filter(|(name, _)| point.iter().all(|(key, _)| key.name() != *name));
    let fixed = fixed.filter_map(|(name, value)| Some(format!("{name} {}", value?)));
    fixed
        .chain(point.iter().map(|(key, value)| format!("{} {value}", key.name())))
        .collect::<Vec<_>>()
        .join(", ")
}

pub(crate) fn table(rows: &[Simulation]) -> Table {
    let mut table = Table::new([
        "#",
        "schedule",
        "chunks",
        "step (ms)",
        "median (ms)",
        "5% (ms)",
        "95% (ms)",
        "vs best",
        "bubble",
        "peak activations",
        "peak (GiB)",
        if rows.iter().any(|row| row.check.verdict == Verdict::CannotTell) {
            "remark"
        } else {
            "does not run"
        },
    ]);
    let best = rows.first().and_then(Simulation::running);
    for (index, row) in rows.iter().enumerate() {
        let name = row.check.schedule.clone().unwrap_or_default();
        let chunks = row.check.layout.chunks.map(|chunks| chunks.to_string()).unwrap_or_default();
        let (place, figures) = row.running().zip(best).map_or_else(Default::default, |(step, best)| {
            let ratio = format!("{:.3}x", step.usual_ms() / best.usual_ms());
            let spread = step.spread.as_ref().map(|it| [it.median_ms, it.p5_ms, it.p95_ms].map(figure));
            let [median, low, high] = spread.unwrap_or_default();
            // With real lengths and no jitter, the step is the median.
            let own = if step.spread.is_none() || step.is_jittered() {
                figure(step.step_time_ms)
            } else {
                String::new()
            };
            (
                (index + 1).to_string(),
                [own, median, low, high, ratio, percent(step.bubble_ratio), figure(step.peak_activations)],
            )
        });
        let memory = row.check.memory.as_ref().map(|memory| format!("{:.1}", in_gib(memory.peak_bytes)));
        table.row(
            [place, name, chunks].into_iter().chain(figures).chain([memory.unwrap_or_default(), reason(row)]),
        );
    }
    table.without_empty_columns()
}

/// The fastest, by how much, and at what memory: against the runner-up and against 1F1B.
pub(crate) fn verdict(rows: &[Simulation]) -> Option<String> {
    let (winner, best) = rows.first().and_then(|row| Some((row, row.running()?)))?;
    let plain = rows.iter().skip(2).find(|row| row.check.schedule.as_deref() == Some("1f1b"));
    let against = |row: &Simulation| {
        let other = row.running()?;
        let (name, peak) = (label(row, rows), figure(other.peak_activations));
        Some(match 1.0 - best.usual_ms() / other.usual_ms() {
            0.0 => format!("the same time as {name} (peak {peak})"),
            saved => format!("{} less time than {name} (peak {peak})", percent(saved)),
        })
    };
    let alike = rows
        .iter()
        .filter(|row| row.check.valid == winner.check.valid)
        .filter_map(|row| Some((row, row.running()?)));
    let on_paper = alike
        .min_by(|a, b| a.1.step_time_ms.total_cmp(&b.1.step_time_ms))
        .filter(|(_, step)| step.step_time_ms < best.step_time_ms);
    let margins: Vec<String> = rows.get(1).into_iter().chain(plain).filter_map(against).collect();
    let margins = if margins.is_empty() { String::new() } else { format!(": {}", margins.join(", ")) };
    Some(format!(
        "{} at {} ms and a peak of {} activations{margins}{}",
        label(winner, rows),
        figure(best.usual_ms()),
        figure(best.peak_activations),
        on_paper
            .map(|(row, _)| format!("; {} is faster only without jitter", label(row, rows)))
            .unwrap_or_default()
    ))
}

pub(crate) fn text(comparison: &Comparison) -> String {
    let block = |(point, rows): (&Point, &[Simulation])| {
        let verdict = match verdict(rows) {
            Some(verdict) => format!("{GOOD}fastest:{GOOD:#} {}", printable(&verdict)),
            None if rows.iter().any(|row| row.check.verdict != Verdict::Fails) => {
                "cannot tell which is fastest".to_owned()
            }
            None => format!("{BAD}none of them runs{BAD:#}"),
        };
        format!("{BOLD}{}{BOLD:#}\n{}{verdict}\n", heading(point, rows), table(rows).text())
    };
    comparison.rankings().map(block).collect::<Vec<_>>().join("\n")
}

pub(crate) fn markdown(comparison: &Comparison) -> String {
    let block = |(point, rows): (&Point, &[Simulation])| {
        let verdict = verdict(rows)
            .map_or("None of them runs".into(), |verdict| format!("Fastest: {}", markdown_text(&verdict)));
        format!("## {}\n\n{}\n{verdict}.\n", markdown_text(&heading(point, rows)), table(rows).markdown())
    };
    comparison.rankings().map(block).collect::<Vec<_>>().join("\n")
}

/// One row for each result, with unrounded figures under the names of the JSON fields.
pub(crate) fn flat_table(comparison: &Comparison) -> Table {
    const LAYOUT: [&str; 3] = ["pp", "microbatches", "chunks"];
    let others = |point: &Point| {
        point.iter().filter(|(key, _)| !LAYOUT.contains(&key.name())).cloned().collect::<Point>()
    };
    let swept = comparison.points.first().map(others).unwrap_or_default();
    let has_spread =
        comparison.results.iter().any(|row| row.running().is_some_and(|step| step.spread.is_some()));
    let percentiles = if has_spread { &["p5_ms", "median_ms", "p95_ms"][..] } else { &[] };
    let figures = ["valid", "step_time_ms", "bubble_ratio", "longest_span_ms", "peak_activations", "reason"];
    let mut table = Table::new(
        ["schedule"]
            .into_iter()
            .chain(LAYOUT)
            .chain(swept.iter().map(|(key, _)| key.name()))
            .chain(figures)
            .chain(percentiles.iter().copied()),
    );
    for (point, rows) in comparison.rankings() {
        for row in rows {
            let layout = &row.check.layout;
            let mut cells = vec![row.check.schedule.clone().unwrap_or_default()];
            cells.extend(
                [layout.pp, layout.microbatches, layout.chunks]
                    .map(|count| count.map(|count| count.to_string()).unwrap_or_default()),
            );
            cells.extend(
                others(point).iter().map(|(_, value)| value.to_string()).chain([row.check.valid.to_string()]),
            );
            let figures = row.running().map(|step| {
                [step.step_time_ms, step.bubble_ratio, step.longest_span_ms, step.peak_activations]
            });
            cells.extend(figures.map(|figures| figures.map(|figure| figure.to_string())).unwrap_or_default());
            let spread = row.running().and_then(|step| step.spread.as_ref());
            let spread = spread
                .map(|it| [it.p5_ms, it.median_ms, it.p95_ms].map(|ms| ms.to_string()))
                .unwrap_or_default();
            table.row(
                cells.into_iter().chain([reason(row)]).chain(spread.into_iter().take(percentiles.len())),
            );
        }
    }
    table
}
