//! What a log or the user says that a run of the job took.

use pipeplan_frameworks::{PeakKind, Review};
use serde::Serialize;

/// The step time and the memory of a real run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Measurement {
    /// The median of the steady steps.
    pub step_time_ms: Option<f64>,
    /// The number of a log's lines that it is the median of.
    pub reports: Option<u64>,
    /// The highest peak of any rank that reported one.
    pub peak_memory_bytes: Option<u64>,
    /// What that peak counts.
    pub memory_kind: Option<PeakKind>,
    /// Whether the run ended for want of GPU memory.
    pub out_of_memory: bool,
}

impl Measurement {
    /// None if nothing was measured.
    #[doc(hidden)]
    pub fn of(review: &Review<'_>) -> Option<Self> {
        let (job, log) = (&review.job, review.log);
        let stated = job
            .measured_peak_memory_gib
            .get()
            .map(|gib| ((gib * f64::from(1 << 30)) as u64, PeakKind::Allocated));
        let (peak_memory_bytes, memory_kind) =
            stated.or(log.and_then(|log| log.peak).map(|peak| (peak.bytes.0, peak.kind))).unzip();
        let step =
            log.and_then(|log| log.step.as_ref().ok()).filter(|_| !job.measured_step_time_ms.is_stated());
        let step_time_ms = job.measured_step_time_ms.get().map(|ms| (ms * 1e3).round() / 1e3);
        let out_of_memory = log.is_some_and(|log| log.out_of_memory.is_some());
        (step_time_ms.is_some() || memory_kind.is_some() || out_of_memory).then_some(Self {
            step_time_ms,
            reports: step.map(|step| step.reports),
            peak_memory_bytes,
            memory_kind,
            out_of_memory,
        })
    }
}
