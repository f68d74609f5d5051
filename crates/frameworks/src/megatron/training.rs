//! Precision, recomputation, kernels and sharding, as the arguments set them.

use pipeplan_job::{Dispatcher, Dtype, Job, Key, Known, RankOrder, Recompute, Setting, typed};

use super::args::Args;
use super::flags::*;
use super::fork;
use crate::Review;

/// The series from which Transformer Engine is the default.
const FUSED_ATTENTION: u32 = 6;

pub(super) fn fill(review: &mut Review<'_>, args: &Args) {
    let job = &mut review.job;
    job.dtype.fill(&dtype(args));
    fill_recomputation(job, args);
    job.flash_attention.fill(&flash_attention(args));
    job.sequence_parallel.fill(&sequence_parallel(job, args));
    job.overlap_dp.fill(&args.any(&[GRAD_OVERLAP, TORCH_FSDP, MEGATRON_FSDP]));
    job.overlap_tp.fill(&args.any(&[TP_OVERLAP]));
    job.offload_optimizer.fill(&args.any(&[OFFLOAD_OPTIMIZER]));
    job.offload_fraction.fill(&offload_fraction(args));
    job.fused_loss.fill(&fuses_loss(args, "te"));
    job.compiled_loss.fill(&fuses_loss(args, "native"));
    job.fp8_params.fill(&args.any(&[FP8_PARAMS]));
    // Only bf16 gradients add up in fp32 unasked.
    job.fp32_gradients.fill(&match args.has(FP16) {
        Ok(true) => args.any(&[FP32_GRADIENTS]),
        _ => args.any(&[BF16_GRADIENTS]).map(|narrow| narrow.with(!narrow.value)),
    });
    let order =
        args.any(&[TP_PP_DP]).map(|on| on.with(if on.value { RankOrder::TpPpDp } else { RankOrder::TpDpPp }));
    job.rank_order.fill(&order);
    job.zero_stage.fill(&zero_stage(args));
}

/// Gives a job in pipeplan's own settings what Megatron does unasked, where that is not pipeplan's default.
pub(super) fn fill_defaults(review: &mut Review<'_>) {
    let (release, job) = (super::release::release(review), &mut review.job);
    job.fused_loss.assume(false);
    job.fp8_params.assume(false);
    job.fp32_gradients.assume(job.dtype.get() != Some(Dtype::Fp16));
    // Megatron offloads no other optimizer.
    job.precision_aware_optimizer.assume(job.offload_optimizer.get() == Some(true));
    job.grouped_gemm.assume(false);
    job.moe_dispatcher.assume(Dispatcher::AllGather);
    if release < FUSED_ATTENTION || job.dtype.get() == Some(Dtype::Fp32) {
        job.flash_attention.assume(false);
    }
    if job.zero_stage.get() > Some(1_u64) {
        job.overlap_dp.assume(true);
    }
}

fn dtype(args: &Args) -> Known<Dtype> {
    for (flag, name) in [(FP8, Dtype::Fp8), (BF16, Dtype::Bf16), (FP16, Dtype::Fp16)] {
        if let Ok(Some(origin)) = args.on(flag) {
            return Ok(Setting { value: name, origin });
        }
    }
    Ok(args.any(&[BF16, FP16])?.with(Dtype::Fp32))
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
fn fill_recomputation(job: &mut Job, args: &Args) {
    let is_own = job.recompute.origin().is_some_and(|origin| origin.role.is_own());
    let granularity = recompute(args);
    job.recompute.fill(&typed(&granularity));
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
            job.recompute.fill(&Ok(block.with(Recompute::None)))
        }
        Ok(Some(_)) => job.recompute_ratio.fill(&count.and_then(|count| block_shares(job, &count))),
        Ok(None) => job.recompute_interval.fill(&count),
        Err(missing) => job.recompute_interval.fill(&Err(missing)),
    }
}

fn block_shares(job: &Job, count: &Setting<u64>) -> Known<Vec<f64>> {
    let split = job.layers_per_stage.need()?;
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

fn sequence_parallel(job: &Job, args: &Args) -> Known<bool> {
    let asked = args.any(&[SEQUENCE_PARALLEL])?;
    Ok(asked.with(asked.value && job.tp.get() != Some(1_u64)))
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
    Ok(asked.with((asked.value || is_fused) && dtype(args)?.value != Dtype::Fp32))
}

fn zero_stage(args: &Args) -> Known<u64> {
    // The flag only mirrors DeepSpeed's configuration, which replaces it where it can be read.
    if args.has(DEEPSPEED) == Ok(true) {
        return args.lookup(ZERO_STAGE).or_missing(Key::ZeroStage.missing());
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
