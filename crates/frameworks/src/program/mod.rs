//! Flags that training programs have in common, whichever framework they run on. Most began as the Transformers
//! Trainer's.

mod adapters;
pub(crate) mod checkpointing;
mod kernels;

use pipeplan_diagnostics::{Role, Value};
use pipeplan_job::{Key, Packing, Setting};

use crate::Review;
use crate::effects::Effects;

/// What each of these flags does to time and memory.
pub(crate) static ARGUMENTS: Effects = Effects::new(include_str!("arguments.tsv"));

const LENGTHS: &str =
    "model_max_length max_seq_length max_length block_size cutoff_len max_seq_len seq_length seq_len";

/// Records the sequence length, the packing, the adapters, the recomputation and the kernels that a program's flags give.
pub(crate) fn fill(review: &mut Review<'_>) {
    let length = review.docs.first_argument(LENGTHS);
    if let Some(Ok(length)) = length.map(|entry| Setting::given(Role::Args, entry).to()) {
        review.job.seq.fill(&Ok(length));
    }
    // Packing wins where both are on.
    for (flag, packing) in [("padding_free", Packing::Unpadded), ("packing", Packing::Pack)] {
        let when_on = |value: &Value| (value.truth() == Some(true)).then_some(packing);
        review.adopt_as(Key::Packing, Role::Args, review.docs.first_argument(flag), when_on);
    }
    adapters::fill(review);
    checkpointing::fill(review);
    kernels::fill(review);
}
