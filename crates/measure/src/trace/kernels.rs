//! Times on the GPU. A label on the host only covers the launches, and the kernels run later.
//!
//! The file is read once more for the launches and once for the kernels, so that neither is kept.

use std::collections::BTreeMap;
use std::path::Path;

use pipeplan_job::Refusal;

use crate::Files;
use crate::recover::Interval;

use super::events::{self, Category, Event, Track};

/// More streams than a process has.
const MAX_STREAMS: usize = 4096;

/// For how many nanoseconds each stream computed.
#[derive(Default)]
pub(super) struct Streams(BTreeMap<Track, i128>);

impl Streams {
    pub(super) fn add(&mut self, event: &Event) {
        if let Some(kernel) = computation(event).filter(|_| self.0.len() < MAX_STREAMS) {
            *self.0.entry(event.track).or_default() += kernel.end - kernel.start;
        }
    }

    /// The stream of the passes. Others, such as FSDP's, run ahead of the pass that launched their work.
    pub(super) fn busiest(&self) -> Option<Track> {
        self.0.iter().max_by_key(|&(_, busy)| busy).map(|(&stream, _)| stream)
    }
}

/// When a kernel ran, unless it is one that communicates and so spends its time waiting for a peer.
fn computation(event: &Event) -> Option<Interval> {
    let communicates = || event.name.0.windows(4).any(|word| word == b"nccl" || word == b"rccl");
    (event.category == Category::Kernel && !communicates()).then(|| event.interval())?
}

/// The first and last correlation id launched inside a span, and the span's index.
type Launches = (u64, u64, usize);

/// Replaces each span, sorted by start, with the stretch of the kernels that it launched on `stream`.
/// False if none did.
pub(super) fn move_to_device(
    files: &dyn Files,
    path: &Path,
    stream: Track,
    spans: &mut [Interval],
) -> Result<bool, Refusal> {
    let launches = launches(files, path, spans)?;
    let mut busy: Vec<Option<Interval>> = vec![None; spans.len()];
    events::scan(files, path, |event| {
        if event.track == stream
            && let (Some(id), Some(kernel)) = (event.correlation(), computation(event))
            && let Some(&(first, _, index)) =
                launches.get(launches.partition_point(|&(_, last, _)| last < id))
            && first <= id
        {
            let span = busy[index].get_or_insert(kernel);
            (span.start, span.end) = (span.start.min(kernel.start), span.end.max(kernel.end));
        }
        Ok(())
    })?;
    let Some(mut next) = busy.iter().flatten().map(|span| span.end).max() else { return Ok(false) };
    for (span, busy) in spans.iter_mut().zip(busy).rev() {
        // An action without kernels, such as the first stage's `I`, is over when the next one starts.
        let Interval { start, end } = busy.unwrap_or(Interval { start: next, end: next });
        *span = Interval { start: start.min(next), end: end.min(next) };
        next = span.start;
    }
    Ok(true)
}

/// Launches count by time on any thread, since autograd launches the backward from its own.
fn launches(files: &dyn Files, path: &Path, spans: &[Interval]) -> Result<Vec<Launches>, Refusal> {
    let mut launches: Vec<Option<Launches>> = vec![None; spans.len()];
    events::scan(files, path, |event| {
        if event.category == Category::Launch
            && let (Some(id), Some(call)) = (event.correlation(), event.interval())
            && let Some(index) = spans.partition_point(|span| span.start <= call.start).checked_sub(1)
            && call.start <= spans[index].end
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
