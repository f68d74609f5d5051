//! `torch.profiler` traces, one for each rank, read as a stream.

mod events;
mod kernels;
mod pipeline;
mod rank;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use pipeplan_core::{MeasuredRun, RunError, Schedule};
use pipeplan_job::words::{count, list};
use pipeplan_job::{Finding, GivenOrder, Job, Key, Refusal, Severity, TRACE};
use rank::RankTrace;
use rayon::prelude::*;

use crate::recover::{Recording, RecordingError, recover};
use crate::{Files, costs};

/// The most labelled spans in all traces together.
const MAX_SPANS: usize = 4_000_000;

/// How far into a file the keys that mark a trace are sought.
const OPENING_BYTES: u64 = 64 << 10;

/// A file that is cut off before this many bytes may lack those keys.
const STUB_BYTES: u64 = 32;

/// The traces among a user's files and in their folders, and the other files.
pub fn separate<'p>(
    files: &dyn Files,
    paths: &'p [PathBuf],
) -> Result<(Vec<PathBuf>, Vec<&'p PathBuf>), Refusal> {
    let (mut traces, mut others) = (Vec::new(), Vec::new());
    for path in paths {
        let found = find(files, path)?;
        others.extend(found.is_empty().then_some(path));
        traces.extend(found);
    }
    if !traces.is_empty() {
        traces.extend(others.extract_if(.., |path| is_stub(files, path)).cloned());
    }
    Ok((traces, others))
}

/// What a rank leaves that is killed as it starts to write.
fn is_stub(files: &dyn Files, path: &Path) -> bool {
    let mut text = Vec::new();
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
        && files
            .open(path)
            .and_then(|file| file.take(STUB_BYTES).read_to_end(&mut text))
            .is_ok_and(|length| length < STUB_BYTES as usize)
        && !text.contains(&b'}')
}

/// The traces that a path stands for: itself, or those in a folder. Empty for anything else.
fn find(files: &dyn Files, path: &Path) -> Result<Vec<PathBuf>, Refusal> {
    let Some(entries) = files.list(path) else {
        return Ok(Vec::from_iter(is_trace(files, path).then(|| path.to_owned())));
    };
    let mut paths: Vec<PathBuf> = entries.into_iter().filter(|path| is_trace(files, path)).collect();
    if paths.is_empty() {
        let message = format!("{} is a folder, and holds no torch.profiler traces", path.display());
        return Err(Refusal::new(message).help("name the files to read".to_owned()));
    }
    paths.sort();
    Ok(paths)
}

fn is_trace(files: &dyn Files, path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let mut opening = Vec::new();
    if extension.eq_ignore_ascii_case("json") {
        // What was read before an error still counts, and the file's own reader reports the error.
        events::open(files, path).and_then(|text| text.take(OPENING_BYTES).read_to_end(&mut opening)).ok();
    }
    let opening = String::from_utf8_lossy(&opening);
    extension.eq_ignore_ascii_case("gz")
        || ["\"traceEvents\"", "\"schemaVersion\"", "\"distributedInfo\""]
            .iter()
            .any(|key| opening.contains(key))
}

/// Gives a job the order and the costs of the run that wrote these traces, if there are any.
pub fn add(job: &mut Job, files: &dyn Files, paths: &[PathBuf]) -> Result<(), Refusal> {
    if paths.is_empty() {
        return Ok(());
    }
    let traces = read_all(files, paths)?;
    let pp = job.stated(Key::Pp).and_then(|(_, entry)| entry.value.to::<u64>()?.try_into().ok());
    let mut traces = pipeline::pick(traces, pp)?;
    let mut findings = remarks(&traces, paths.len());
    let run = recover(recording(&mut traces)?).map_err(|error| refuse(&error, &traces))?;
    findings.extend(clock_warning(&run));
    let mut given = GivenOrder::new("traced", Some(run.timeline.schedule().clone()));
    (given.findings, given.is_traced) = (findings, true);
    job.add_order(given);
    costs::imply(job, &run);
    job.measured = Some(Arc::new(run));
    Ok(())
}

fn read_all<'p>(files: &dyn Files, paths: &'p [PathBuf]) -> Result<Vec<RankTrace<'p>>, Refusal> {
    let held = AtomicUsize::new(0);
    let read = |path| (held.load(Ordering::Relaxed) <= MAX_SPANS).then(|| rank::read(files, path, &held));
    let traces: Vec<_> = paths.par_iter().filter_map(|path| read(path.as_path())).collect();
    // Which file meets the limit depends on the threads, so none is named.
    if held.into_inner() > MAX_SPANS {
        let message = format!("the traces hold more than the limit of {MAX_SPANS} pipeline spans");
        return Err(
            Refusal::new(message).help("profile fewer steps, or give the traces of one pipeline".to_owned())
        );
    }
    traces.into_iter().collect()
}

fn recording(traces: &mut [RankTrace<'_>]) -> Result<Recording, Refusal> {
    if let Some([one, other]) = traces.windows(2).find(|pair| pair[0].steps.len() != pair[1].steps.len()) {
        let has = |trace: &RankTrace<'_>| {
            format!("{} has {}", trace.path.display(), count(trace.steps.len() as u64, "whole step"))
        };
        let help = "profile the same steps on every rank, and give the traces of one profile";
        return Err(Refusal::new(format!("{}, but {}", has(one), has(other))).help(help.to_owned()));
    }
    let actions = traces.iter().flat_map(|trace| &trace.cells).flat_map(|cell| cell.actions());
    let microbatches = actions.map(|action| action.microbatch.0.saturating_add(1)).max().unwrap_or(0);
    let schedule = Schedule::new(traces.iter().map(|trace| trace.cells.iter().copied()), microbatches);
    let schedule = schedule.map_err(|error| refuse(&error.into(), traces))?;
    let steps = 0..traces.first().map_or(0, |trace| trace.steps.len());
    let steps =
        steps.map(|step| traces.iter_mut().map(|trace| std::mem::take(&mut trace.steps[step])).collect());
    let mut recording = Recording::new(schedule, steps.collect());
    recording.calls = traces.iter_mut().map(|trace| std::mem::take(&mut trace.calls)).collect();
    recording.on_device = traces.iter().all(|trace| trace.on_device);
    let one_host = traces.windows(2).all(|pair| pair[0].header.host == pair[1].header.host);
    // Between hosts, a span that ends too late is more likely a skewed clock.
    recording.late_ends = one_host && traces.iter().all(|trace| !trace.names_stages);
    Ok(recording)
}

fn refuse(error: &RecordingError, traces: &[RankTrace<'_>]) -> Refusal {
    match error {
        RecordingError::Order(RunError::Defects(defects)) => {
            let first = list(defects.list.iter().take(3), "and");
            let help = "keep the profiler active on every rank for a whole call of `step`, and give the traces of one run";
            Refusal::new(format!("the traces do not hold a whole step: {first}")).help(help.to_owned())
        }
        RecordingError::Unrelated(one, other) => {
            let [one, other] = [one, other].map(|rank| traces[rank.index()].path.display());
            let message = format!("{one} and {other} are not neighbours in one run: {error}");
            let help = "give the traces of one pipeline, from one profile; for ScheduleGPipe with data parallelism, add --pp";
            Refusal::new(message).help(help.to_owned())
        }
        _ => Refusal::new(format!("cannot use the traces: {error}"))
            .help("labels number the stages and the micro-batches of each step from 0".to_owned()),
    }
}

/// What was left out of `files` traces.
fn remarks(traces: &[RankTrace<'_>], files: usize) -> Vec<Finding> {
    let mut remarks = Vec::new();
    let world = files.max(pipeline::world(traces) as usize);
    if world > traces.len() {
        let ranks = list(traces.iter().filter_map(|trace| trace.header.distributed.rank), "and");
        let noun = if traces.len() == 1 { "rank" } else { "ranks" };
        remarks.push(format!("the job had {world} ranks; pipeplan reads the pipeline of {noun} {ranks}"));
    }
    if let Some(others) = traces.iter().map(|trace| trace.other_steps).max().filter(|&others| others > 0) {
        remarks.push(format!(
            "left out: {} that ran other actions, or only in part",
            count(others as u64, "step")
        ));
    }
    remarks.into_iter().map(|message| Finding::new(&TRACE, Severity::Note, message)).collect()
}

fn clock_warning(run: &MeasuredRun) -> Option<Finding> {
    let shifts = run.clock_shifts_ms.iter().enumerate().filter(|(_, shift)| **shift != 0.0);
    let (rank, shift) = shifts.max_by(|one, other| one.1.abs().total_cmp(&other.1.abs()))?;
    let message = format!(
        "the ranks' clocks contradict the order of the actions; rank {rank}'s was shifted by {shift:+.3} ms"
    );
    let mut finding = Finding::new(&TRACE, Severity::Warning, message);
    finding.note("the delay between ranks is then uncertain; if the ranks share a machine, the traces are of different runs");
    Some(finding)
}
