//! A program's flags for its kernels, and for where its activations are kept.

use pipeplan_diagnostics::{Role, Value};
use pipeplan_job::{AttentionKernel, Key, Version};

use crate::Review;

/// The release of Transformers from which attention is fused unasked.
const FUSED_ATTENTION: Version = Version(4, 36, 0);

pub(super) fn fill(review: &mut Review<'_>) {
    let docs = review.docs;
    let when_on = |value: &Value| (value.truth() == Some(true)).then_some(true);
    let attention = docs.first_argument(
        "attn_implementation attn_impl use_flash_attn use_flash_attention use_flash_attention_2 flash_attn",
    );
    let is_eager = |kernel: &Value| ["eager", "disabled"].contains(&kernel.to_string().as_str());
    review.adopt_as(Key::FlashAttention, Role::Args, attention, |kernel| match is_eager(kernel) {
        true => Some(false),
        false => (kernel.truth() != Some(false)).then_some(true),
    });
    review.adopt_as(Key::AttentionKernel, Role::Args, attention, |kernel| {
        kernel.to_string().ends_with(['3', '4']).then_some(AttentionKernel::Flash3)
    });
    if docs.has_transformers_before(FUSED_ATTENTION) {
        review.job.flash_attention.assume(false);
    }
    let liger = docs.first_argument("use_liger_kernel use_liger enable_liger_kernel");
    review.adopt_as(Key::FusedKernels, Role::Args, liger, when_on);
    review.adopt_as(Key::ChunkedLoss, Role::Args, liger, when_on);
    let is_chunked = |kind: &Value| (kind.to_string() == "chunked_nll").then_some(true);
    review.adopt_as(Key::ChunkedLoss, Role::Args, docs.first_argument("loss_type"), is_chunked);
    let whole = |value: &Value| when_on(value).map(|_| 1.0);
    review.adopt_as(Key::OffloadActivations, Role::Args, docs.first_argument("activation_offloading"), whole);
}
