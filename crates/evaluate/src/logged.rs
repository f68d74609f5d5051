//! What a log establishes about the job that wrote it, and what it leaves open.

use pipeplan_core::Bytes;
use pipeplan_cost::Cluster;
use pipeplan_diagnostics::{Rule, Severity, Topic};
use pipeplan_frameworks::{LoggedRun, OutOfMemory, PeakKind, Review};
use pipeplan_job::Key;

use crate::{Question, Undecided, gib, in_gib};

static RAN_OUT_OF_MEMORY: Rule = Rule::new("ran-out-of-memory").about(Topic::Hardware);

/// A GPU with this much more memory than the one that ran out is another GPU.
const LARGER: f64 = 1.05;

/// The message with which this job ran out of memory, on a GPU as large as its own.
pub(crate) fn ran_out<'j>(review: &Review<'j>) -> Option<&'j OutOfMemory> {
    let failure = review.log?.out_of_memory.as_ref()?;
    let sizes = Cluster::of(&review.job).ok().zip(failure.capacity);
    sizes.is_none_or(|(cluster, had)| cluster.gpu.memory_gib <= LARGER * in_gib(had.0)).then_some(failure)
}

fn steady<'j>(review: &Review<'j>) -> Option<&'j LoggedRun> {
    review.log.filter(|log| log.step.is_ok() && log.out_of_memory.is_none())
}

/// Whether this job has trained on this very GPU.
pub(crate) fn ran_here(review: &Review<'_>) -> bool {
    steady(review).is_some_and(|log| log.names_gpu) && !review.job.gpu_memory_gib.is_stated()
}

/// Whether it has done so, or has reported a peak within this much memory.
pub(crate) fn ran_within(review: &Review<'_>, usable: Bytes) -> bool {
    ran_here(review) || steady(review).and_then(|log| log.peak).is_some_and(|peak| peak.bytes <= usable)
}

pub(crate) fn check(review: &mut Review<'_>) {
    let (Some(log), Some(failure)) = (review.log, ran_out(review)) else { return };
    let when = if log.has_trained { "after it had begun to train" } else { "before it finished a step" };
    let finding =
        review.report(&RAN_OUT_OF_MEMORY, Severity::Error, format!("the job ran out of GPU memory {when}"));
    failure.span.as_ref().map(|span| finding.label(span, ""));
    if let Some(peak) = log.peak.filter(|peak| peak.kind == PeakKind::AtFailure) {
        let had =
            failure.capacity.map(|capacity| format!(", on a GPU of {}", gib(capacity))).unwrap_or_default();
        finding.note(format!("it needed {} at that moment{had}", gib(peak.bytes)));
    }
}

/// Why the log that was given has no step time for this job.
pub fn open_measurement(review: &Review<'_>) -> Option<Undecided> {
    let log = review.log.filter(|log| log.out_of_memory.is_none())?;
    match (review.job.measured_step_time_ms.optional(), &log.step) {
        (Err(missing), _) => Some(Undecided::needing(Question::Time, &missing)),
        (Ok(None), Err(reason)) => Some(Undecided::new(
            Question::Time,
            reason,
            Some(format!("a log with steady steps, or {}", Key::MeasuredStepTimeMs.flag())),
        )),
        _ => None,
    }
}
