//! One rank's file: its labelled spans, in order and split into steps.

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use pipeplan_core::{Action, Cell, Kind, MicroBatch, Stage};
use pipeplan_job::Refusal;

use super::MAX_SPANS;
use super::events::{self, Category, Event, Header};
use super::kernels::{self, Streams};
use crate::Files;
use crate::recover::Interval;

/// What is kept of one file.
pub(super) struct RankTrace<'p> {
    pub(super) path: &'p Path,
    pub(super) header: Header,
    /// The compute cells of one step.
    pub(super) cells: Vec<Cell>,
    /// For each step that runs those cells, when each ran.
    pub(super) steps: Vec<Vec<Interval>>,
    /// When the actions that do not compute ran, on the host.
    pub(super) calls: Vec<Interval>,
    /// The steps that ran something else: an evaluation, or a step that the profile cuts into.
    pub(super) other_steps: usize,
    /// False for `Forward 3`, which does not name its stage. Such cells are read as stage 0.
    pub(super) names_stages: bool,
    /// The highest stage that a transfer shows to exist.
    pub(super) highest_peer: Option<Stage>,
    pub(super) on_device: bool,
}

#[derive(Default)]
struct Labels {
    runtime: Vec<(Cell, Interval)>,
    gpipe: Vec<(Cell, Interval)>,
    calls: Vec<Interval>,
    highest_peer: Option<Stage>,
    streams: Streams,
}

/// Reads one file. `held` counts the spans of all the files that are being read.
pub(super) fn read<'p>(
    files: &dyn Files,
    path: &'p Path,
    held: &AtomicUsize,
) -> Result<RankTrace<'p>, Refusal> {
    let mut labels = Labels::default();
    let header = events::scan(files, path, |event| {
        let is_full = labels.add(event)? && held.fetch_add(1, Ordering::Relaxed) >= MAX_SPANS;
        if is_full { Err("too many spans".to_owned()) } else { Ok(()) }
    })?;
    let names_stages = !labels.runtime.is_empty();
    let mut spans = if names_stages { labels.runtime } else { labels.gpipe };
    if spans.is_empty() {
        return Err(unlabelled(path));
    }
    spans.sort_by_key(|(_, span)| span.start);
    let (cells, mut intervals): (Vec<Cell>, Vec<Interval>) = spans.into_iter().unzip();
    let on_device = match labels.streams.busiest() {
        Some(stream) => kernels::move_to_device(files, path, stream, &mut intervals)?,
        None => false,
    };
    let base = i128::from(header.base_ns);
    intervals
        .iter_mut()
        .chain(&mut labels.calls)
        .for_each(|span| (span.start, span.end) = (span.start + base, span.end + base));

    let all = split_steps(&cells);
    let fullest = all.iter().rev().max_by_key(|step| step.len()).cloned().unwrap_or_default();
    let alike = all.iter().filter(|&step| cells[step.clone()] == cells[fullest.clone()]);
    let steps: Vec<_> = alike.map(|step| intervals[step.clone()].to_vec()).collect();
    let (cells, other_steps) = (cells[fullest].to_vec(), all.len() - steps.len());
    Ok(RankTrace {
        path,
        header,
        cells,
        steps,
        calls: labels.calls,
        other_steps,
        names_stages,
        highest_peer: labels.highest_peer,
        on_device,
    })
}

impl Labels {
    /// True if the event is a span of the pipeline.
    fn add(&mut self, event: &Event) -> Result<bool, String> {
        self.streams.add(event);
        let (Category::Label, Ok(name)) = (event.category, str::from_utf8(&event.name.0)) else {
            return Ok(false);
        };
        let span = || event.interval().ok_or_else(|| format!("`{name}` has no valid `ts` and `dur`"));
        if let Some(cell) = name.strip_prefix("PP:").and_then(|cell| cell.parse::<Cell>().ok()) {
            let Action { stage, kind, .. } = cell.first();
            if matches!(kind, Kind::SendForward | Kind::RecvBackward) {
                self.highest_peer = self.highest_peer.max(Some(Stage(stage.0.saturating_add(1))));
            }
            if kind.is_compute() {
                self.runtime.push((cell, span()?));
            } else {
                self.calls.push(span()?);
            }
            return Ok(true);
        }
        let Some(action) = gpipe_action(name) else { return Ok(false) };
        self.gpipe.push((action.into(), span()?));
        Ok(true)
    }
}

fn gpipe_action(name: &str) -> Option<Action> {
    let (kind, microbatch) = match name.split_once(' ')? {
        ("Forward", microbatch) => (Kind::Forward, microbatch),
        ("Backward", microbatch) => (Kind::Backward, microbatch),
        _ => return None,
    };
    Some(Action::new(Stage(0), kind, MicroBatch(microbatch.parse().ok()?)))
}

/// A step ends where an action comes again, or where a forward follows its own backward, as it does when
/// the profile starts in the middle of a step.
fn split_steps(cells: &[Cell]) -> Vec<std::ops::Range<usize>> {
    let (mut steps, mut start, mut seen) = (Vec::new(), 0, HashSet::new());
    for (index, cell) in cells.iter().enumerate() {
        if cell.actions().any(|action| seen.contains(&action)) {
            steps.push(std::mem::replace(&mut start, index)..index);
            seen = HashSet::new();
        }
        seen.extend(cell.actions().flat_map(|action| [action, action.with_kind(Kind::Forward)]));
    }
    steps.push(start..cells.len());
    steps
}

fn unlabelled(path: &Path) -> Refusal {
    let message = format!("{} has no pipeline labels, such as `PP:0F0` or `Forward 0`", path.display());
    let help = [
        "PyTorch's plain `Schedule1F1B` writes none. Export the same order with `pipeplan simulate --schedule 1f1b \
         --pp N --microbatches M -o 1f1b.csv`, load it into `_PipelineScheduleRuntime`, and profile that",
        "with another schedule, check that the profiler records `ProfilerActivity.CPU` and covers a call of `step`",
        "in another framework, wrap each pass in `torch.profiler.record_function(f\"PP:{stage}F{microbatch}\")`, \
         with B for a backward",
    ];
    help.into_iter().fold(Refusal::new(message), |refusal, help| refusal.help(help.to_owned()))
}
