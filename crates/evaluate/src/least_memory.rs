//! A job that cannot fit, whatever the sizes that its files leave out. Most scripts leave the vocabulary to a tokenizer.

use pipeplan_core::{Bytes, Executor};
use pipeplan_diagnostics::Topic;
use pipeplan_diagnostics::words::list;
use pipeplan_frameworks::Review;
use pipeplan_job::{Edit, Key, Preset};

use crate::{evaluate, fits, is_about_memory};

/// Memory only grows with these.
const SIZES: [Key; 2] = [Key::Vocab, Key::Seq];

/// Answers a skipped memory check if the job is too large even with the missing sizes at 1.
pub fn check_floor(review: &mut Review<'_>, executor: &mut Executor) {
    let waits = review.skipped.iter().position(|skipped| skipped.topic == Topic::GpuMemory);
    let missing = missing_sizes(review);
    let waits = waits.filter(|_| {
        !missing.is_empty() && (review.job.gpu.is_mentioned() || review.job.gpu_tflops.is_mentioned())
    });
    let Some(at) = waits.filter(|_| review.passes() && !review.docs.optimizing) else { return };
    let least = review.docs.edited(&at_one(&missing));
    let findings = evaluate(&least, executor).map(|least| least.review.findings).unwrap_or_default();
    if let Some(mut finding) =
        findings.into_iter().find(|finding| finding.is_error() && is_about_memory(finding))
    {
        let sizes = list(missing.iter().map(|key| key.missing().what), "and");
        let flags = list(missing.iter().map(|key| key.flag()), "and");
        finding.note(format!("that is with {sizes} at 1; give {flags} for the whole figure, and for fixes"));
        review.skipped.remove(at);
        review.findings.push(finding);
    }
}

/// The least that a job allocates, where it names no GPU.
pub(crate) struct LeastPeak {
    pub(crate) bytes: Bytes,
    pub(crate) is_beyond_every_gpu: bool,
}

/// Predicts the job on the GPU with the most memory, with its missing sizes at 1.
pub(crate) fn least_peak(review: &Review<'_>, executor: &mut Executor) -> Option<LeastPeak> {
    let memory = |preset: &&Preset| preset.get::<f64>(Key::GpuMemoryGib).unwrap_or(0.0) as u64;
    let mut edits = at_one(&missing_sizes(review));
    edits.push(Edit::flag(Key::Gpu, Preset::gpus().iter().max_by_key(memory)?.name.as_str()));
    let docs = review.docs.edited(&edits);
    let least = evaluate(&docs, executor).ok()?;
    let is_beyond_every_gpu = fits(&least.review, least.forecast.as_deref()) == Ok(Some(false));
    Some(LeastPeak { bytes: least.forecast.ok()?.prediction.peak_bytes(), is_beyond_every_gpu })
}

fn missing_sizes(review: &Review<'_>) -> Vec<Key> {
    SIZES.into_iter().filter(|&key| review.job.field(key).origin().is_none()).collect()
}

fn at_one(sizes: &[Key]) -> Vec<Edit> {
    sizes.iter().map(|&key| Edit::flag(key, 1_u64)).collect()
}
