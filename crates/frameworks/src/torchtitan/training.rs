//! Precision, kernels, sharding and recomputation, as the cost model wants them.

use pipeplan_diagnostics::{Missing, Value};
use pipeplan_job::{Dtype, Field, Fp8Recipe, Key, Known, MasterWeights, Optimizer, Recompute, Setting};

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
    // The field was renamed while 0.4 was being made, so a recipe may still have the old one.
    let is_old = config.docs.entry(super::about::TITAN_RECIPE, "activation_checkpoint").is_some();
    match config.release >= V0_4 && !is_old {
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
    fill_state(review, config);
}

/// Gives a job in pipeplan's own settings what torchtitan does unasked, where that is not pipeplan's default.
pub(super) fn fill_defaults(review: &mut Review<'_>, config: Config<'_>) {
    review.job.sequence_parallel.assume(true);
    review.job.fused_kernels.assume(config.release >= V0_4);
    review.job.overlap_dp.assume(true);
    fill_usual_state(review);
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
        review.job.chunked_loss.derive(true);
    }
}

fn fill_usual_state(review: &mut Review<'_>) {
    review.job.master_weights.assume(MasterWeights::Model);
    review.job.fused_optimizer.assume(true);
    review.job.fsdp_version.assume(2);
}

/// The types of the weights, the gradients and the moments, and the experts' and fp8's kernels.
fn fill_state(review: &mut Review<'_>, config: Config<'_>) {
    let (job, word) = (&mut review.job, |key| config.peek::<String>(key));
    let is_narrow = |key| word(key).filter(|dtype| dtype.value == "bfloat16");
    if let Some(dtype) = is_narrow("training.dtype") {
        job.master_weights.fill(&Ok(dtype.with(MasterWeights::None)));
    }
    if let Some(dtype) = is_narrow("training.mixed_precision_reduce") {
        job.fp32_gradients.fill(&Ok(dtype.with(false)));
    }
    if let Some(kernel) = word("optimizer.implementation") {
        job.fused_optimizer.fill(&Ok(kernel.with(kernel.value != "foreach")));
        job.optimizer.fill(&Ok(kernel.with(if kernel.value.contains("bf16") {
            Optimizer::AdamBf16
        } else {
            Optimizer::Adam
        })));
    }
    fill_if(&mut job.fused_optimizer, config.peek("optimizer.fused"));
    fill_if(
        &mut job.defer_gradient_reduction,
        config.peek::<bool>("parallelism.fsdp_defer_gradient_reduction").filter(|on| on.value),
    );
    fill_if(&mut job.moe_dispatcher, config.peek("parallelism.expert_parallel_comm_backend"));
    fill_if(&mut job.mtp_layers, config.peek("model.mtp_layers"));
    let recipes = ["float8.recipe_name", "quantize.linear.float8.recipe_name"].into_iter().find_map(word);
    fill_if(
        &mut job.fp8_recipe,
        recipes.filter(|name| name.value.starts_with("rowwise")).map(|name| name.with(Fp8Recipe::Rowwise)),
    );
    let converters = config.peek::<Value>(CONVERTERS).filter(|names| names.value.to_string().contains("mx"));
    fill_if(&mut job.fp8_recipe, converters.map(|names| names.with(Fp8Recipe::Mxfp8)));
    fill_usual_state(review);
}

fn fill_if<T: Clone + Into<Value>>(field: &mut Field<T>, setting: Option<Setting<T>>) {
    setting.into_iter().for_each(|setting| field.fill(&Ok(setting)));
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
        _ => 2,
    };
    let stage = shard.clone().map(|shard| Setting::derived("FSDP's sharding stage", stage(shard)));
    review.job.zero_stage.fill(&stage);
    review.job.reshard_after_forward.derive(true);
    if let (Ok(shard), Some(cp)) = (shard, review.job.cp.get())
        && review.job.dp.get() > Some(shard.value)
    {
        review.job.shard_size.fill(&Ok(shard.with(shard.value.saturating_mul(cp))));
    }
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
