//! A job that cannot fit, whatever the sizes that its files leave out. Most scripts leave the vocabulary to a tokenizer.

use pipeplan_core::{Bytes, Executor};
use pipeplan_job::words::list;
use pipeplan_job::{Edit, Key, Preset, Review};

use super::rules::OUT_OF_MEMORY;
use crate::evaluate::evaluate;

/// Memory only grows with these.
const SIZES: [Key; 2] = [Key::Vocab, Key::Seq];

/// Answers a skipped memory check if the job is too large even with the missing sizes at 1.
pub(crate) fn check_floor(review: &mut Review<'_>, executor: &mut Executor) {
    let waits = review.skipped.iter().position(|skipped| {
        skipped.rule == OUT_OF_MEMORY.id && SIZES.iter().any(|key| skipped.flag == key.flag())
    });
    let Some(at) = waits.filter(|_| review.passes() && !review.job.optimizing) else { return };
    let missing = missing_sizes(review);
    let least = review.job.edited(&at_one(&missing));
    let findings = evaluate(&least, executor).map(|least| least.review.findings).unwrap_or_default();
    if let Some(mut finding) =
        findings.into_iter().find(|finding| finding.is_error() && finding.rule == OUT_OF_MEMORY.id)
    {
        let sizes = list(missing.iter().map(|key| key.gap().what), "and");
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
    let job = review.job.edited(&edits);
    let least = evaluate(&job, executor).ok()?;
    let is_beyond_every_gpu = super::fits(&least.review, least.forecast.as_deref()) == Ok(Some(false));
    Some(LeastPeak { bytes: least.forecast.ok()?.prediction.peak_bytes(), is_beyond_every_gpu })
}

fn missing_sizes(review: &Review<'_>) -> Vec<Key> {
    SIZES.into_iter().filter(|&key| review.facts.origin(key).is_none()).collect()
}

fn at_one(sizes: &[Key]) -> Vec<Edit> {
    sizes.iter().map(|&key| Edit::flag(key, 1_u64)).collect()
}
