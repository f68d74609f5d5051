//! How many activations a GPU has room for, where the job names its model and GPU.

use std::sync::Arc;

use pipeplan_core::Executor;
use pipeplan_cost::{Estimator, Fit};
use pipeplan_frameworks::{Documents, Review};
use pipeplan_job::{Change, Key, Search};
use pipeplan_search::optimize::outline;

use crate::evaluation::run;
use crate::{is_about_memory, ordered};

/// The highest limit below the search's own that is predicted to leave a margin, if its own does not.
fn lower_limit(docs: &Documents, search: &Search) -> Option<f64> {
    let Search { name, placement, ranks, chunks, microbatches, .. } = *search;
    let one_at_a_time = Arc::new(outline(placement, ranks, chunks, microbatches).ok()?);
    let evaluation = run(ordered(docs, name, one_at_a_time).ok()?, &mut Executor::new()).ok()?;
    let (forecast, sizes) = (evaluation.forecast.ok()?, evaluation.review.job.microbatch_scale.get());
    let sizes = sizes.unwrap_or_else(|| vec![1.0; microbatches as usize]);
    let least = sizes.iter().copied().fold(0.0, f64::max);
    let estimator = Estimator::new(&forecast.workload);
    let pipeline = estimator.pipeline(&forecast.partition);
    let transient = forecast.prediction.fill.1 - pipeline.least_peak_bytes_holding(|_| least);
    let fits = |&limit: &f64| {
        let peak = pipeline.least_peak_bytes_holding(|_| limit) + transient;
        forecast.workload.fit(peak) == Fit::Comfortable
    };
    let own = Some(search.limits.last()?.min(sizes.iter().sum())).filter(|own| !fits(own))?;
    // Halves and quarters are exact in a flag's value; thirds are not.
    let parts = 1 << chunks.trailing_zeros().min(2);
    let limits =
        ((least * f64::from(parts)).ceil() as u32..).map(|count| f64::from(count) / f64::from(parts));
    limits.take_while(|limit| *limit < own && fits(limit)).last()
}

/// Lowers the limit of a job that is being optimised and states none. Says whether it did.
pub fn lower_default_limit(review: &mut Review<'_>) -> bool {
    let is_free = review.docs.optimizing && !review.job.max_activations.is_mentioned();
    let Some(search) = review.search.as_mut().filter(|_| is_free) else { return false };
    lower_limit(review.docs, search).map(|limit| search.limits = vec![limit]).is_some()
}

/// Offers a lower limit against a lack of memory.
pub fn propose_lower_limit(review: &mut Review<'_>, search: &Search) {
    for finding in review.findings.iter_mut().filter(|finding| is_about_memory(finding)) {
        if let Some(limit) = lower_limit(review.docs, search) {
            finding.fix([Change::set(Key::MaxActivations, limit)], "which the GPU has room for");
        }
    }
}
