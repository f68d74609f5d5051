//! Precision, kernels, sharding and recomputation, as the cost model wants them.

use pipeplan_diagnostics::{Missing, Value};
use pipeplan_job::{Dtype, Key, Known, Recompute, Setting};

use super::about::TITAN_RECIPE;
use super::config::{Config, supplied_by};
use super::keys::{V0_2, V0_3, V0_4};
use crate::Review;

pub(super) const CONVERTERS: &str = "model.converters";
pub(super) const MODE: &str = "activation_checkpoint.mode";
pub(super) const OPTION: &str = "activation_checkpoint.selective_ac_option";
pub(super) const RESHARD: &str = "fsdp_reshard_after_forward";

/// The field of a recipe that holds the recomputation policy, and the policies for selective and for full.
pub(super) fn policies(config: Config<'_>) -> [&'static str; 3] {
    match config.release >= V0_4 {
        true => ["activation_remat", "DefaultActivationRematConfig()", "FullActivationRematConfig()"],
        false => ["activation_checkpoint", "SelectiveAC.Config()", "FullAC.Config()"],
    }
}

pub(super) fn compile_key(config: Config<'_>) -> &'static str {
    if config.release < V0_2 { "training.compile" } else { "compile.enable" }
}

pub(super) fn async_tp_key(config: Config<'_>) -> &'static str {
    if config.release < V0_3 {
        "enable_async_tensor_parallel"
    } else {
        "compile.enable_async_tensor_parallel"
    }
}

/// Fills in what the rules need: the sequence length and sequence parallelism.
pub(super) fn fill_sequence(review: &mut Review<'_>, config: Config<'_>) {
    let seq = config.count_as(review, Key::Seq, "seq_len", 2048);
    review.job.seq.set(&seq);
    let parallel = config.read::<bool>(review, "enable_sequence_parallel").or(true);
    review.job.sequence_parallel.fill(&parallel.map_err(supplied_by(Key::SequenceParallel)));
}

pub(super) fn fill(review: &mut Review<'_>, config: Config<'_>, shard: &Known<u64>) {
    fill_kernels(review, config);
    fill_sharding(review, config, shard);
    fill_recomputation(review, config);
}

/// Gives a job in pipeplan's own settings what torchtitan does unasked, where that is not pipeplan's default.
pub(super) fn fill_defaults(review: &mut Review<'_>, config: Config<'_>) {
    review.job.sequence_parallel.assume(true);
    review.job.fused_kernels.assume(config.release >= V0_4);
    review.job.overlap_dp.assume(true);
}

fn fill_kernels(review: &mut Review<'_>, config: Config<'_>) {
    let is_on = |name| config.peek::<bool>(name).filter(|on| on.value);
    let converters = config.peek::<Value>(CONVERTERS);
    let fp8 =
        converters.filter(|names| ["float8", "mx"].iter().any(|name| names.value.to_string().contains(name)));
    let fp8 = fp8
        .map(|names| names.with(Dtype::Fp8))
        .or(is_on("float8.enable_float8_linear").map(|on| on.with(Dtype::Fp8)));
    let precision = config.read::<String>(review, "mixed_precision_param").or("bfloat16".into());
    let dtype =
        precision.map(|held| held.with(if held.value == "float32" { Dtype::Fp32 } else { Dtype::Bf16 }));
    review.job.dtype.fill(&fp8.map_or(dtype.map_err(supplied_by(Key::Dtype)), Ok));
    // 0.4 compiles the activations, the rotary embedding and the loss unasked.
    review.job.fused_kernels.derive(config.release >= V0_4 || is_on(compile_key(config)).is_some());
    review.job.overlap_tp.derive(is_on(async_tp_key(config)).is_some());
    review.job.flash_attention.derive(true);
    if is_on("loss.chunked").is_some() {
        review.job.fused_loss.derive(true);
    }
}

fn fill_sharding(review: &mut Review<'_>, config: Config<'_>, shard: &Known<u64>) {
    review.job.overlap_dp.derive(true);
    let offload = config.read::<bool>(review, "enable_cpu_offload").or(false);
    review.job.offload_optimizer.fill(&offload);
    // Under a pipeline, FSDP keeps whole parameters and gradients until the last micro-batch.
    let policy = config.peek::<String>(RESHARD).map(|policy| policy.value);
    let stage = |shard: Setting<u64>| match (policy.as_deref(), review.job.pp.get()) {
        _ if shard.value == 1 && review.job.cp.get() == Some(1) => 0_u64,
        (Some("always"), _) | (None | Some("default"), Some(1)) => 3,
        (_, Some(1)) => 2,
        _ => 1,
    };
    let stage = shard.clone().map(|shard| Setting::derived("FSDP's sharding stage", stage(shard)));
    review.job.zero_stage.fill(&stage);
    review.job.offload_params.fill(&offload);
}

/// The mode as a TOML file names it, whether that or a recipe's policy sets it.
fn mode(review: &mut Review<'_>, config: Config<'_>) -> Result<String, Missing> {
    let policy = review.docs.entry(TITAN_RECIPE, policies(config)[0]);
    match policy.map(|policy| &policy.value) {
        Some(Value::Null) => Ok("none".into()),
        Some(policy) => Ok(if policy.to_string().contains("Full") { "full" } else { "selective" }.into()),
        None => config.read(review, MODE).or("selective".into()).map(|mode| mode.value),
    }
}

fn fill_recomputation(review: &mut Review<'_>, config: Config<'_>) {
    let every = match config.peek::<String>(OPTION) {
        Some(option) => option.value.parse::<u32>().ok().filter(|&every| every > 0),
        None => (config.release < V0_3).then_some(2),
    };
    match (mode(review, config).as_deref(), every) {
        _ if review.job.recompute.is_mentioned() || review.job.recompute_ratio.is_mentioned() => {}
        (Ok("full"), _) => review.job.recompute.derive(Recompute::Full),
        (Ok("none"), _) => review.job.recompute.derive(Recompute::None),
        // One value would taper by stage, as in Merak; the last of a list is repeated.
        (Ok("selective"), Some(every)) => review.job.recompute_ratio.derive(vec![1.0 / f64::from(every); 2]),
        (Ok(_), _) => review.job.recompute.derive(Recompute::Selective),
        (Err(missing), _) => review.job.recompute.set(&Err(supplied_by(Key::Recompute)(missing.clone()))),
    }
}
