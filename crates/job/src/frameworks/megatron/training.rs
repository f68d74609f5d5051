//! Precision, recomputation, kernels and sharding, as the arguments set them.

use super::args::Args;
use super::flags::*;
use crate::{Facts, Gap, Key, Known, Namespace, Review, Setting};

pub(super) fn fill(review: &mut Review<'_>, args: &Args) {
    let has_shards = review.job.entry(Namespace::Args, WEIGHT_SHARDS.name).is_some();
    let facts = &mut review.facts;
    facts.fill(Key::Dtype, &dtype(args));
    facts.fill(Key::Recompute, &recompute(args));
    facts.fill(Key::FlashAttention, &flash_attention(args));
    facts.fill(Key::SequenceParallel, &sequence_parallel(facts, args));
    facts.fill(Key::OverlapDp, &args.any(&[GRAD_OVERLAP, TORCH_FSDP, MEGATRON_FSDP]));
    facts.fill(Key::OverlapTp, &args.any(&[TP_OVERLAP]));
    facts.fill(Key::OffloadOptimizer, &args.any(&[OFFLOAD_OPTIMIZER]));
    facts.fill(Key::FusedLoss, &args.any(&[FUSED_LOSS]));
    facts.fill(Key::Fp8Params, &args.any(&[FP8_PARAMS]));
    facts.fill(Key::Fp32Gradients, &args.any(&[BF16_GRADIENTS]).map(|narrow| narrow.with(!narrow.value)));
    let order = args.any(&[TP_PP_DP]).map(|on| on.with(if on.value { "tp-pp-dp" } else { "tp-dp-pp" }));
    facts.fill(Key::RankOrder, &order);
    let unmodelled =
        Gap::new("the cost of weight shards, which pipeplan does not predict", Key::ZeroStage.flag());
    facts.fill(Key::ZeroStage, &if has_shards { Err(unmodelled) } else { zero_stage(args) });
    if let Ok(Some(shares)) = recomputed_shares(facts, args) {
        facts.fill(Key::RecomputeRatio, &Ok(shares));
    }
}

fn dtype(args: &Args) -> Known<&'static str> {
    for (flag, name) in [(FP8, "fp8"), (BF16, "bf16"), (FP16, "fp16")] {
        if let Ok(Some(origin)) = args.on(flag) {
            return Ok(Setting { value: name, origin });
        }
    }
    Ok(args.any(&[BF16, FP16])?.with("fp32"))
}

/// The granularity that Megatron ends up with.
pub(super) fn recompute(args: &Args) -> Known<String> {
    let (old, selective) =
        (args.any(&[CHECKPOINT_ACTIVATIONS, CHECKPOINT_METHOD])?, args.any(&[RECOMPUTE_SELECTIVE])?);
    match (old.value, selective.value) {
        (true, _) => Ok(old.with("full".into())),
        (_, true) => Ok(selective.with("selective".into())),
        _ => args.or(RECOMPUTE, "none".into()),
    }
}

/// With the block method, only the first layers of each stage are recomputed.
fn recomputed_shares(facts: &Facts, args: &Args) -> Result<Option<Setting<Vec<f64>>>, Gap> {
    let is_own = facts.origin(Key::Recompute).is_some_and(|origin| origin.namespace.is_own());
    if is_own || recompute(args)?.value != "full" || !args.is(RECOMPUTE_METHOD, &["block"])? {
        return Ok(None);
    }
    let (count, split) = (args.or::<u64>(RECOMPUTE_LAYERS, 0)?, facts.need::<Vec<u64>>(Key::LayersPerStage)?);
    let share = |&layers: &u64| count.value.min(layers) as f64 / layers.max(1) as f64;
    Ok(Some(count.with(split.value.iter().map(share).collect())))
}

fn sequence_parallel(facts: &Facts, args: &Args) -> Known<bool> {
    let asked = args.any(&[SEQUENCE_PARALLEL])?;
    Ok(asked.with(asked.value && facts.get(Key::Tp) != Some(1_u64)))
}

/// Transformer Engine, the default from 0.6, fuses attention unless it is told not to.
fn flash_attention(args: &Args) -> Known<bool> {
    let asked = args.any(&[FLASH, FLASH_V1, FLASH_V2, FLASH_TRITON])?;
    let engine =
        args.or(TRANSFORMER_IMPL, if args.release < 6 { "local" } else { "transformer_engine" }.to_owned())?;
    let is_fused = engine.value != "local" && !args.is(ATTENTION_BACKEND, &["unfused", "local"])?;
    // No fused kernel works in 32 bits.
    Ok(asked.with((asked.value || is_fused) && dtype(args)?.value != "fp32"))
}

fn zero_stage(args: &Args) -> Known<u64> {
    // The flag only mirrors DeepSpeed's configuration, which replaces it where it can be read.
    if args.has(DEEPSPEED) == Ok(true) {
        return args.lookup(ZERO_STAGE).or_gap(Key::ZeroStage.gap());
    }
    if let Some(origin) = args.on(TORCH_FSDP)? {
        return Ok(Setting { value: 3, origin });
    }
    let fsdp = args.any(&[MEGATRON_FSDP, CUSTOM_FSDP])?;
    if fsdp.value {
        let strategy = args.or(SHARDING, String::new())?.value;
        let stage = ["no_shard", "optim", "optim_grads"].iter().position(|&name| name == strategy);
        return Ok(fsdp.with(stage.unwrap_or(3) as u64));
    }
    let sharded = args.any(&[DISTRIBUTED_OPTIMIZER])?;
    Ok(sharded.with(sharded.value.into()))
}
