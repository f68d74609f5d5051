//! pipeplan's settings as keys of a DeepSpeed configuration.

use pipeplan_diagnostics::Value;
use pipeplan_job::{Change, Edit, Key};

use super::about::DEEPSPEED_JSON;
use super::config::{ACCUM, GLOBAL, MICRO, OPTIMIZER_DEVICE, PARAM_DEVICE, STAGE, json};
use crate::Review;
use crate::program::checkpointing;

pub(crate) fn spell(review: &Review<'_>, key: Key, value: &Value, all: &[Change]) -> Option<Vec<Edit>> {
    let set = |key| Some(vec![json(key, value.clone())]);
    let device = || if value.to() == Some(true) { "cpu" } else { "none" };
    match key {
        Key::GlobalBatch => set(GLOBAL),
        Key::MicroBatch => {
            Some([json(MICRO, value.clone())].into_iter().chain(accumulation(review, value, all)).collect())
        }
        Key::Microbatches | Key::Accum => set(ACCUM),
        Key::ZeroStage => set(STAGE),
        Key::OverlapDp => set("zero_optimization.overlap_comm"),
        Key::OffloadOptimizer => Some(vec![json(OPTIMIZER_DEVICE, device())]),
        Key::OffloadParams => Some(vec![json(PARAM_DEVICE, device())]),
        Key::Dtype if value.to_string() != "fp8" => {
            let switch = |dtype: &str| {
                let (key, on) = (format!("{dtype}.enabled"), value.to_string() == dtype);
                (on || review.docs.has(DEEPSPEED_JSON, &key)).then(|| json(&key, on))
            };
            Some(["fp16", "bf16"].into_iter().filter_map(switch).collect())
        }
        Key::Recompute if value.to_string() != "selective" && checkpointing::is_written(review.docs) => {
            Some(vec![checkpointing::spell(review.docs, value.to_string() == "full")])
        }
        Key::Recompute if value.to_string() != "selective" && review.job.pp.get() > Some(1) => {
            Some(vec![json(
                "pipeline.activation_checkpoint_interval",
                u64::from(value.to_string() == "full"),
            )])
        }
        _ => None,
    }
}

/// The accumulation that keeps the global batch under a new micro-batch size, unless the fix sets either.
fn accumulation(review: &Review<'_>, micro: &Value, all: &[Change]) -> Option<Edit> {
    let is_settled = all
        .iter()
        .any(|change| matches!(change, Change::Set(Key::GlobalBatch | Key::Microbatches | Key::Accum, _)));
    let samples = review.job.micro_batch.get()?.checked_mul(review.job.microbatches.get()?)?;
    let micro = micro.to::<u64>().filter(|&micro| micro > 0 && samples.is_multiple_of(micro))?;
    (!is_settled).then(|| json(ACCUM, samples / micro))
}
