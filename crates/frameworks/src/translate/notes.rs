//! What a verdict on a front end's job leaves out.

use pipeplan_diagnostics::{Rule, Severity};

use crate::Review;

static GENERATION: Rule = Rule::new("generation-not-predicted");
static PACKED: Rule = Rule::new("packed-batches");

pub(crate) fn note_generation(review: &mut Review<'_>) {
    let message =
        "this is the training step of the policy: the time and memory of generation are not predicted";
    review.report(&GENERATION, Severity::Note, message);
}

pub(super) fn note_packing(review: &mut Review<'_>) {
    let (Some(count), Ok(samples)) = (review.job.microbatches.get(), review.job.micro_batch.need()) else {
        return;
    };
    let message = format!(
        "micro-batches are packed by tokens, so {count} is their number if every sample is of full length"
    );
    review
        .report(&PACKED, Severity::Note, message)
        .at(&samples.origin, "")
        .note("shorter samples make fewer of them, and a shorter step");
}
