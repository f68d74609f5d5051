//! One rank's file: its labelled spans, in order and split into steps.

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use pipeplan_core::{Action, Cell, Kind, MicroBatch, Stage};
use pipeplan_diagnostics::Refusal;
use pipeplan_syntax::Files;

use super::event::{Category, Event, Header, Track};
use super::kernels::{self, Device, Streams};
use super::stream::scan;
use crate::recording::{Interval, Lane, MAX_SPANS, Span};

/// What is kept of one file.
pub(super) struct RankTrace<'p> {
    pub(super) path: &'p Path,
    pub(super) header: Header,
    pub(super) lane: Lane,
    /// The steps that ran something else: an evaluation, or a step that the profile cuts into.
    pub(super) other_steps: usize,
    /// False for `Forward 3`, which does not name its stage. Such cells are read as stage 0.
    pub(super) names_stages: bool,
    /// The highest stage that a transfer shows to exist.
    pub(super) highest_peer: Option<Stage>,
    pub(super) is_gpu_job: bool,
    pub(super) on_device: bool,
}

#[derive(Default)]
struct Labels {
    runtime: Vec<(Cell, Interval)>,
    gpipe: Vec<(Cell, Interval)>,
    calls: Vec<Interval>,
    highest_peer: Option<Stage>,
    process: Option<Track>,
    streams: Streams,
    has_launches: bool,
}

/// Reads one file. `held` counts the spans of all the files that are being read.
pub(super) fn read<'p>(
    files: &Files,
    path: &'p Path,
    held: &AtomicUsize,
    use_kernels: bool,
) -> Result<RankTrace<'p>, Refusal> {
    let mut labels = Labels::default();
    let mut header = scan(files, path, |event| {
        let is_full = labels.add(event)? && held.fetch_add(1, Ordering::Relaxed) >= MAX_SPANS;
        if is_full { Err("too many spans".to_owned()) } else { Ok(()) }
    })?;
    header.distributed.rank = header.distributed.rank.or_else(|| rank_in_name(path));
    let names_stages = !labels.runtime.is_empty();
    let mut passes = if names_stages { labels.runtime } else { labels.gpipe };
    if passes.is_empty() {
        return Err(unlabelled(path));
    }
    passes.sort_by_key(|(_, span)| span.start);
    let (cells, spans): (Vec<Cell>, Vec<Span>) =
        passes.into_iter().map(|(cell, span)| (cell, Span::from(span))).unzip();
    let stream = labels.streams.busiest();
    let device = stream.filter(|_| use_kernels).map(|stream| kernels::follow(files, path, stream, &spans));
    let device = device.transpose()?.flatten();
    let on_device = device.is_some();
    let (mut spans, mut calls) =
        device.map_or((spans, labels.calls), |Device { spans, waits }| (spans, waits));
    let instants = spans.iter_mut().flat_map(|span| [&mut span.start, &mut span.end]);
    let instants = instants.chain(calls.iter_mut().flat_map(|call| [&mut call.start, &mut call.end]));
    instants.for_each(|instant| *instant += i128::from(header.base_ns));

    let all = split_steps(&cells);
    let fullest = all.iter().rev().max_by_key(|step| step.len()).cloned().unwrap_or_default();
    let alike = all.iter().filter(|&step| cells[step.clone()] == cells[fullest.clone()]);
    let steps: Vec<_> = alike.map(|step| spans[step.clone()].to_vec()).collect();
    // A job under gloo may well run on the processors of a machine that has GPUs.
    let talks_as_gpus_do = header.distributed.backend.as_ref().map(|backend| backend.contains("ccl"));
    Ok(RankTrace {
        path,
        other_steps: all.len() - steps.len(),
        lane: Lane { cells: cells[fullest].to_vec(), steps, calls, ..Lane::default() },
        names_stages,
        highest_peer: labels.highest_peer,
        is_gpu_job: stream.is_some() || labels.has_launches || talks_as_gpus_do.unwrap_or(header.has_gpu),
        on_device,
        header,
    })
}

/// 3 for `rank3_trace.json` or `host.rank-3.json`.
fn rank_in_name(path: &Path) -> Option<u32> {
    let name = path.file_name()?.to_str()?.to_lowercase();
    let number = name.split_once("rank")?.1.trim_start_matches(['-', '_']);
    number.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

impl Labels {
    /// True if the event is a span of the pipeline.
    fn add(&mut self, event: &Event) -> Result<bool, String> {
        self.streams.add(event);
        self.has_launches |= event.category == Category::Launch && event.name.0.ends_with(b"LaunchKernel");
        // Other tools than torch.profiler have categories of their own.
        let (Category::Label | Category::Other, Ok(name)) = (event.category, str::from_utf8(&event.name.0))
        else {
            return Ok(false);
        };
        let labelled = name.strip_prefix("PP:").and_then(|cell| cell.parse::<Cell>().ok());
        let gpipe = || gpipe_action(name).filter(|_| event.category == Category::Label).map(Cell::from);
        let Some(cell) = labelled.or_else(gpipe) else { return Ok(false) };
        let span = event.interval().ok_or_else(|| format!("`{name}` has no valid `ts` and `dur`"))?;
        if *self.process.get_or_insert(event.process) != event.process {
            return Err(
                "it has the labels of several processes, and each rank needs a file of its own".to_owned()
            );
        }
        let Action { stage, kind, .. } = cell.first();
        if matches!(kind, Kind::SendForward | Kind::RecvBackward) {
            self.highest_peer = self.highest_peer.max(Some(Stage(stage.0.saturating_add(1))));
        }
        match labelled {
            None => self.gpipe.push((cell, span)),
            Some(_) if kind.is_compute() => self.runtime.push((cell, span)),
            Some(_) => self.calls.push(span),
        }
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
