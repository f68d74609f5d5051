//! `torch.profiler` traces, one for each rank, read as a stream.

mod event;
mod kernels;
mod pipeline;
mod rank;
mod stream;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::recording::TRACE;
use pipeplan_core::Clock;
use pipeplan_diagnostics::words::{count, list};
use pipeplan_diagnostics::{Refusal, Severity};
use pipeplan_job::Finding;
use pipeplan_syntax::Files;
use rayon::prelude::*;

use crate::recording::{Lane, MAX_SPANS, Pipeline, Recording};
use pipeline::NAMED;
use rank::RankTrace;

/// `pp` is the number of pipeline ranks, where the user states it.
pub(crate) fn read(files: &Files, paths: &[&Path], pp: Option<u32>) -> Result<Recording, Refusal> {
    let mut traces = read_all(files, paths, true)?;
    let without_kernels = traces.iter().find(|trace| !trace.on_device).map(|trace| trace.path);
    let is_gpu_job = traces.iter().any(|trace| trace.is_gpu_job);
    // The times of one rank's GPU and of another's host do not go together.
    if without_kernels.is_some() && traces.iter().any(|trace| trace.on_device) {
        traces = read_all(files, paths, false)?;
    }
    let (clock, warning) = match without_kernels {
        None => (Clock::Kernels, None),
        Some(path) if is_gpu_job => (Clock::Launches, Some(host_only(path))),
        Some(_) => (Clock::Host, None),
    };
    let traces = pipeline::one_for_each_rank(traces)?;
    let world = traces.len().max(pipeline::world(&traces) as usize);
    let pipelines = pipeline::pipelines(traces, pp)?;
    let findings = warning.into_iter().chain(remarks(&pipelines, world)).collect();

    let all = || pipelines.iter().flatten();
    let one_host = all().map(|trace| &trace.header.host).collect::<BTreeSet<_>>().len() == 1;
    // Between hosts, a span that ends too late is more likely a skewed clock.
    let late_ends = one_host && all().all(|trace| !trace.names_stages);
    let pipelines = pipelines.into_iter().map(|traces| named(traces, one_host)).collect();
    Ok(Recording { pipelines, clock, late_ends, findings })
}

fn read_all<'p>(files: &Files, paths: &[&'p Path], use_kernels: bool) -> Result<Vec<RankTrace<'p>>, Refusal> {
    let held = AtomicUsize::new(0);
    let read = |path| {
        (held.load(Ordering::Relaxed) <= MAX_SPANS).then(|| rank::read(files, path, &held, use_kernels))
    };
    let traces: Vec<_> = paths.par_iter().filter_map(|&path| read(path)).collect();
    // Which file meets the limit depends on the threads, so none is named.
    if held.into_inner() > MAX_SPANS {
        let message = format!("the traces hold more than the limit of {MAX_SPANS} pipeline spans");
        return Err(Refusal::new(message)
            .help("profile fewer steps, or give the traces of fewer replicas".to_owned()));
    }
    traces.into_iter().collect()
}

fn named(traces: Vec<RankTrace<'_>>, one_host: bool) -> Pipeline {
    let lane = |RankTrace { path, header, lane, .. }| {
        let source = path.display().to_string();
        let process = header.distributed.rank.map_or_else(|| source.clone(), |rank| format!("rank {rank}"));
        let host = header.host.filter(|_| !one_host).map(|host| format!(" on {host}")).unwrap_or_default();
        Lane { name: process + &host, source, ..lane }
    };
    let lanes: Vec<Lane> = traces.into_iter().map(lane).collect();
    Pipeline { name: format!("the pipeline of {}", lanes[0].name), lanes }
}

fn host_only(path: &Path) -> Finding {
    let message =
        format!("this GPU job could be timed only on the host: no pass in {} has kernels", path.display());
    let mut finding = Finding::new(&TRACE, Severity::Warning, message);
    finding.note("the host only launches the work, so the GPUs' times may be quite different");
    finding.note("profile every rank with `ProfilerActivity.CUDA` beside `ProfilerActivity.CPU`");
    finding
}

/// What was left out of a job of `world` ranks.
fn remarks(pipelines: &[Vec<RankTrace<'_>>], world: usize) -> Vec<Finding> {
    let (mut remarks, all) = (Vec::new(), || pipelines.iter().flatten());
    if world > all().count() {
        let ranks: BTreeSet<u32> = all().filter_map(|trace| trace.header.distributed.rank).collect();
        let read = match ranks.len() {
            1 => format!("rank {}", list(ranks, "and")),
            2..=NAMED => format!("ranks {}", list(ranks, "and")),
            _ => all().count().to_string(),
        };
        remarks.push(format!(
            "the job had {world} ranks, and the traces hold whole pipelines for {read}; a slow GPU among the others does not show"
        ));
    }
    if let Some(others) = all().map(|trace| trace.other_steps).max().filter(|&others| others > 0) {
        remarks.push(format!(
            "left out: {} that ran other actions, or only in part",
            count(others as u64, "step")
        ));
    }
    remarks.into_iter().map(|message| Finding::new(&TRACE, Severity::Note, message)).collect()
}
