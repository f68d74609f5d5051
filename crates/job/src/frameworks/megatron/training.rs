//! Precision, recomputation, kernels and sharding, as the arguments set them.

use super::args::Args;
use super::flags::*;
use super::fork;
use crate::{Facts, Key, Known, Review, Setting};

/// The series from which Transformer Engine is the default.
const FUSED_ATTENTION: u32 = 6;

pub(super) fn fill(review: &mut Review<'_>, args: &Args) {
    let facts = &mut review.facts;
    facts.fill(Key::Dtype, &dtype(args));
    fill_recomputation(facts, args);
    facts.fill(Key::FlashAttention, &flash_attention(args));
    facts.fill(Key::SequenceParallel, &sequence_parallel(facts, args));
    facts.fill(Key::OverlapDp, &args.any(&[GRAD_OVERLAP, TORCH_FSDP, MEGATRON_FSDP]));
    facts.fill(Key::OverlapTp, &args.any(&[TP_OVERLAP]));
    facts.fill(Key::OffloadOptimizer, &args.any(&[OFFLOAD_OPTIMIZER]));
    facts.fill(Key::OffloadFraction, &offload_fraction(args));
    facts.fill(Key::FusedLoss, &fuses_loss(args, "te"));
    facts.fill(Key::CompiledLoss, &fuses_loss(args, "native"));
    facts.fill(Key::Fp8Params, &args.any(&[FP8_PARAMS]));
    facts.fill(Key::Fp32Gradients, &args.any(&[BF16_GRADIENTS]).map(|narrow| narrow.with(!narrow.value)));
    let order = args.any(&[TP_PP_DP]).map(|on| on.with(if on.value { "tp-pp-dp" } else { "tp-dp-pp" }));
    facts.fill(Key::RankOrder, &order);
    facts.fill(Key::ZeroStage, &zero_stage(args));
}

/// Gives a job in pipeplan's own settings what Megatron does unasked, where that is not pipeplan's default.
pub(super) fn fill_defaults(review: &mut Review<'_>) {
    let (release, facts) = (super::release(review), &mut review.facts);
    facts.assume(Key::FusedLoss, false);
    facts.assume(Key::Fp8Params, false);
    if release < FUSED_ATTENTION || facts.get(Key::Dtype) == Some("fp32".to_owned()) {
        facts.assume(Key::FlashAttention, false);
    }
    if facts.get(Key::ZeroStage) > Some(1_u64) {
        facts.assume(Key::OverlapDp, true);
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

/// The block method recomputes the first layers of each stage. The uniform one recomputes all, several at a time.
fn fill_recomputation(facts: &mut Facts, args: &Args) {
    let is_own = facts.origin(Key::Recompute).is_some_and(|origin| origin.namespace.is_own());
    let granularity = recompute(args);
    facts.fill(Key::Recompute, &granularity);
    if is_own || !granularity.is_ok_and(|granularity| granularity.value == "full") {
        return;
    }
    let (method, count) = match (args.has(CHECKPOINT_ACTIVATIONS), args.fork) {
        (Ok(true), true) => (Ok(None), args.or(CHECKPOINT_LAYERS, 1_u64)),
        _ => (
            args.either::<String>(RECOMPUTE_METHOD, CHECKPOINT_METHOD).optional(),
            args.either(RECOMPUTE_LAYERS, CHECKPOINT_COUNT).or(1_u64),
        ),
    };
    match method.map(|method| method.filter(|method| method.value == "block")) {
        // DeepSpeed's pipeline module has no block method, and then recomputes nothing.
        Ok(Some(block)) if fork::pipeline_module(args).is_ok_and(|module| module.is_some()) => {
            facts.fill(Key::Recompute, &Ok(block.with("none")))
        }
        Ok(Some(_)) => facts.fill(Key::RecomputeRatio, &count.and_then(|count| block_shares(facts, &count))),
        Ok(None) => facts.fill(Key::RecomputeInterval, &count),
        Err(gap) => facts.fill::<u64>(Key::RecomputeInterval, &Err(gap)),
    }
}

fn block_shares(facts: &Facts, count: &Setting<u64>) -> Known<Vec<f64>> {
    let split = facts.need::<Vec<u64>>(Key::LayersPerStage)?;
    let share = |&layers: &u64| count.value.min(layers) as f64 / layers.max(1) as f64;
    Ok(count.with(split.value.iter().map(share).collect()))
}

/// Whether the loss is fused by this implementation.
fn fuses_loss(args: &Args, implementation: &str) -> Known<bool> {
    let asked = args.any(&[FUSED_LOSS])?;
    Ok(asked.with(asked.value && args.or(LOSS_IMPL, "native".to_owned())?.value == implementation))
}

/// Megatron offloads parameters until it has passed the fraction, so anything above 1 is all.
fn offload_fraction(args: &Args) -> Known<f64> {
    args.or(OFFLOAD_FRACTION, 1.0_f64).map(|fraction| fraction.with(fraction.value.clamp(0.0, 1.0)))
}

fn sequence_parallel(facts: &Facts, args: &Args) -> Known<bool> {
    let asked = args.any(&[SEQUENCE_PARALLEL])?;
    Ok(asked.with(asked.value && facts.get(Key::Tp) != Some(1_u64)))
}

/// Transformer Engine fuses attention unless it is told not to.
fn flash_attention(args: &Args) -> Known<bool> {
    let asked = args.any(&[FLASH, FLASH_V1, FLASH_V2, FLASH_TRITON])?;
    let engine = args.or(
        TRANSFORMER_IMPL,
        if args.release < FUSED_ATTENTION { "local" } else { "transformer_engine" }.to_owned(),
    )?;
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
