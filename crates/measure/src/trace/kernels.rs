//! Times on the GPU. A label on the host only covers the launches, and the kernels run later.
//!
//! The file is read once more for the launches and once for the kernels, so that of a kernel only its two times are kept.

use std::collections::BTreeMap;
use std::path::Path;

use pipeplan_diagnostics::Refusal;
use pipeplan_syntax::Files;

use super::event::{Category, Event, Track};
use super::stream::scan;
use crate::recording::{Interval, Span};

/// More streams than a process has.
const MAX_STREAMS: usize = 4096;

/// The most kernels in one file.
const MAX_KERNELS: usize = 20_000_000;

/// Parts of the names of kernels that communicate, and so spend their time waiting for a peer.
const COMMUNICATION: [&str; 19] = [
    // Collective libraries.
    "nccl",
    "rccl",
    "msccl",
    "nvshmem",
    "rocshmem",
    // Expert dispatch and combine: DeepEP under its two names, HybridEP and MoRI.
    "deep_ep",
    "::ep::",
    "hybrid_ep",
    "epdispatch",
    "epcombine",
    // Transformer Engine's overlapped collectives.
    "userbuffers",
    // Anyone's own collectives.
    "alltoall",
    "all_to_all",
    "all2all",
    "allreduce",
    "all_reduce",
    "allgather",
    "all_gather",
    "reduce_scatter",
];

fn communicates(event: &Event) -> bool {
    // What follows the kernel's own name are its types, which may mention anything.
    let name = event.name.0.split(|&byte| byte == b'<').next().unwrap_or_default();
    let name = String::from_utf8_lossy(name).to_ascii_lowercase();
    COMMUNICATION.iter().any(|word| name.contains(word))
}

/// For how many nanoseconds each stream computed.
#[derive(Default)]
pub(super) struct Streams(BTreeMap<Track, i128>);

impl Streams {
    pub(super) fn add(&mut self, event: &Event) {
        if event.category == Category::Kernel
            && self.0.len() < MAX_STREAMS
            && let Some(kernel) = event.interval().filter(|_| !communicates(event))
        {
            *self.0.entry(event.track).or_default() += kernel.end - kernel.start;
        }
    }

    /// The stream of the passes. Others, such as FSDP's, run ahead of the pass that launched their work.
    pub(super) fn busiest(&self) -> Option<Track> {
        self.0.iter().max_by_key(|&(_, busy)| busy).map(|(&stream, _)| stream)
    }
}

/// What the GPU did.
pub(super) struct Device {
    /// For each label, the stretch of the kernels that it launched.
    pub(super) spans: Vec<Span>,
    /// When the GPU waited for communication between those.
    pub(super) waits: Vec<Interval>,
}

/// The first and last correlation id launched inside a label, and the label's index.
type Launches = (u64, u64, usize);

/// Follows labels, sorted by start, to the kernels that they launched on `stream`. `None` if none did.
pub(super) fn follow(
    files: &Files,
    path: &Path,
    stream: Track,
    labels: &[Span],
) -> Result<Option<Device>, Refusal> {
    let launches = launches(files, path, labels)?;
    let mut launched: Vec<Option<Interval>> = vec![None; labels.len()];
    let (mut computing, mut communicating) = (Vec::new(), Vec::new());
    scan(files, path, |event| {
        let is_kernel = event.category == Category::Kernel;
        let is_work = is_kernel || event.category == Category::Copy && event.track == stream;
        let Some(kernel) = event.interval().filter(|_| is_work) else { return Ok(()) };
        if computing.len() + communicating.len() >= MAX_KERNELS {
            return Err(format!("it has more than the limit of {MAX_KERNELS} kernels"));
        }
        if communicates(event) {
            communicating.push(kernel);
            return Ok(());
        }
        computing.push(kernel);
        if is_kernel
            && event.track == stream
            && let Some(id) = event.correlation()
            && let Some(&(first, _, index)) =
                launches.get(launches.partition_point(|&(_, last, _)| last < id))
            && first <= id
        {
            let span = launched[index].get_or_insert(kernel);
            (span.start, span.end) = (span.start.min(kernel.start), span.end.max(kernel.end));
        }
        Ok(())
    })?;
    let Some(mut next) = launched.iter().flatten().map(|span| span.end).max() else { return Ok(None) };
    let mut spans = vec![Span::default(); labels.len()];
    for (span, launched) in spans.iter_mut().zip(launched).rev() {
        // An action without kernels, such as the first stage's `I`, is over when the next one starts.
        let Interval { start, end } = launched.unwrap_or(Interval { start: next, end: next });
        *span = Interval { start: start.min(next), end: end.min(next) }.into();
        next = span.start;
    }
    let waits = charge_stalls(&mut spans, computing, communicating);
    Ok(Some(Device { spans, waits }))
}

/// Adds each stretch in which nothing computes to the span around it. Returns the waits that lie between spans.
fn charge_stalls(
    spans: &mut [Span],
    mut computing: Vec<Interval>,
    mut communicating: Vec<Interval>,
) -> Vec<Interval> {
    computing.sort_unstable();
    communicating.sort_unstable_by_key(|kernel| kernel.end);
    let (mut waits, mut busy_until) = (Vec::new(), computing.first().map_or(0, |kernel| kernel.end));
    for kernel in computing {
        let stall = Interval { start: busy_until, end: kernel.start };
        busy_until = busy_until.max(kernel.end);
        if stall.start >= stall.end {
            continue;
        }
        let wait = wait_in(stall, &communicating);
        let around = spans.partition_point(|span| span.start <= stall.start).checked_sub(1);
        match around.map(|index| &mut spans[index]).filter(|span| stall.end <= span.end) {
            Some(span) => {
                let length =
                    |stretch: Interval| i64::try_from(stretch.end - stretch.start).unwrap_or(i64::MAX);
                let exposed = wait.map_or(0, length);
                span.exposed = span.exposed.saturating_add(exposed);
                span.idle = span.idle.saturating_add(length(stall) - exposed);
            }
            None => waits.extend(wait),
        }
    }
    waits
}

/// The part of a stall that went on communication. A kernel that runs on after the stall, such as a receive that was
/// posted early, is not what the GPU waited for.
fn wait_in(stall: Interval, communicating: &[Interval]) -> Option<Interval> {
    let ending = |instant| communicating.partition_point(|kernel| kernel.end <= instant);
    let awaited = &communicating[ending(stall.start)..ending(stall.end)];
    let start = awaited.iter().map(|kernel| kernel.start).min()?.max(stall.start);
    Some(Interval { start, end: awaited.last()?.end })
}

/// Launches count by time on any thread, since autograd launches the backward from its own.
fn launches(files: &Files, path: &Path, labels: &[Span]) -> Result<Vec<Launches>, Refusal> {
    let mut launches: Vec<Option<Launches>> = vec![None; labels.len()];
    scan(files, path, |event| {
        if event.category == Category::Launch
            && let (Some(id), Some(call)) = (event.correlation(), event.interval())
            && let Some(index) = labels.partition_point(|label| label.start <= call.start).checked_sub(1)
            && call.start <= labels[index].end
        {
            let (first, last, _) = launches[index].get_or_insert((id, id, index));
            (*first, *last) = (id.min(*first), id.max(*last));
        }
        Ok(())
    })?;
    let mut launches: Vec<Launches> = launches.into_iter().flatten().collect();
    launches.sort_unstable();
    Ok(launches)
}
