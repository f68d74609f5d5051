//! A job that cannot fit, whatever the sizes that its files leave out. Most scripts leave the vocabulary to a tokenizer.

use pipeplan_core::Executor;
use pipeplan_job::words::list;
use pipeplan_job::{Edit, Key, Review};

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
    let missing: Vec<Key> = SIZES.into_iter().filter(|&key| review.facts.origin(key).is_none()).collect();
    let edits: Vec<Edit> = missing.iter().map(|&key| Edit::flag(key, 1_u64)).collect();
    let least = review.job.edited(&edits);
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
