//! The optimizer and the weights' type where no engine brings the one or casts the other.

use pipeplan_diagnostics::Role;
use pipeplan_job::{Dtype, Key, MasterWeights, Optimizer, Origin, Setting, Version};

use super::command::trainers_flag;
use crate::Review;

/// The release of Transformers from which Adam is fused unasked.
const FUSED_ADAM: Version = Version(4, 55, 0);
/// The release from which a model is loaded in the type of its checkpoint, and no longer in fp32.
const LOADS_AS_STORED: Version = Version(5, 0, 0);

/// The precision and the sharding are filled already.
pub(super) fn fill(review: &mut Review<'_>) {
    let docs = review.docs;
    let optimizer = docs.first_argument("optim optimizer");
    review.adopt_as(Key::Optimizer, Role::Args, optimizer, |name| match name.to_string().to_lowercase() {
        name if name.contains("adam") && name.contains("8bit") && !name.contains("galore") => {
            Some(Optimizer::Adam8bit)
        }
        name if name == "adafactor" => Some(Optimizer::Adafactor),
        name if ["sgd", "lion_32bit", "rmsprop", "adagrad"].contains(&name.as_str()) => Some(Optimizer::Sgd),
        _ => None,
    });
    review
        .adopt_as(Key::FusedOptimizer, Role::Args, optimizer, |name| Some(name.to_string() != "adamw_torch"));
    let is_trainer = trainers_flag(docs).is_some();
    review.job.fused_optimizer.assume(is_trainer && !docs.has_transformers_before(FUSED_ADAM));
    // Accelerate skips the reduction on all micro-batches but the last.
    review.job.defer_gradient_reduction.assume(true);
    fill_weights(review);
}

fn fill_weights(review: &mut Review<'_>) {
    let (docs, job) = (review.docs, &mut review.job);
    let asked = docs.first_argument("torch_dtype dtype");
    let loaded = asked.and_then(|entry| {
        let dtype = match entry.value.to_string().trim_start_matches("torch.") {
            "bfloat16" | "bf16" => Dtype::Bf16,
            "float16" | "fp16" => Dtype::Fp16,
            "float32" | "fp32" => Dtype::Fp32,
            "auto" => job.checkpoint_dtype.get()?,
            _ => return None,
        };
        Some(Setting { value: dtype, origin: Origin::given(Role::Args, entry) })
    });
    let is_mixed = job.dtype.get() != Some(Dtype::Fp32);
    // Under mixed precision, Accelerate turns the trained shards of FSDP to fp32.
    let is_upcast = is_mixed && job.zero_stage.get() >= Some(2) && job.lora_rank.get().unwrap_or(0) == 0;
    let is_wide_unasked = asked.is_none() && docs.has_transformers_before(LOADS_AS_STORED);
    match loaded {
        Some(narrow) if narrow.value != Dtype::Fp32 && !is_upcast => {
            job.master_weights.fill(&Ok(narrow.with(MasterWeights::None)));
            if !is_mixed {
                job.autocast.derive(false);
                job.dtype.fill(&Ok(narrow));
            }
        }
        // What is not quantised is small, and the cost model knows its type.
        _ if job.weight_bits.get().is_some_and(|bits| bits < 16) => {
            job.master_weights.derive(MasterWeights::None)
        }
        _ => {
            job.engine.may_load_narrow =
                loaded.is_none() && !is_upcast && !is_wide_unasked && !job.master_weights.is_mentioned();
            job.master_weights.derive(MasterWeights::Model);
        }
    }
}
