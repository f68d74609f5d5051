//! The arguments that only the cost model reads: kinds of layer, the optimizer's types, offload and the experts' kernels.

use pipeplan_diagnostics::{Role, Value};
use pipeplan_job::{Dispatcher, FeedForward, Key, Mixer, Offloaded, Optimizer, Recompute, Recomputed};

use super::args::Args;
use super::pattern::expert_layers;
use crate::Review;
use crate::adopted::words;
use crate::read::model::layers::hybrid_layer;

/// Flags whose value is the setting's. A switch stands for true.
const SAME: [(&str, Key); 28] = [
    ("--mtp-num-layers", Key::MtpLayers),
    ("--mtp-use-repeated-layer", Key::MtpShared),
    ("--attention-output-gate", Key::AttentionGate),
    ("--moe-latent-size", Key::ExpertLatent),
    ("--make-vocab-size-divisible-by", Key::VocabMultiple),
    ("--mamba-num-heads", Key::StateHeads),
    ("--mamba-head-dim", Key::StateHeadDim),
    ("--mamba-state-dim", Key::StateSize),
    ("--mamba-num-groups", Key::StateGroups),
    ("--linear-num-value-heads", Key::StateHeads),
    ("--linear-value-head-dim", Key::StateHeadDim),
    ("--linear-key-head-dim", Key::StateSize),
    ("--linear-num-key-heads", Key::StateGroups),
    ("--dsa-indexer-n-heads", Key::IndexHeads),
    ("--dsa-indexer-head-dim", Key::IndexHeadDim),
    ("--dsa-indexer-topk", Key::IndexTopk),
    ("--optimizer", Key::Optimizer),
    ("--use-precision-aware-optimizer", Key::PrecisionAwareOptimizer),
    ("--fp8-recipe", Key::Fp8Recipe),
    ("--enable-cuda-graph", Key::CudaGraphs),
    ("--external-cuda-graph", Key::CudaGraphs),
    ("--distribute-saved-activations", Key::DistributeSavedActivations),
    ("--distribute-checkpointed-activations", Key::DistributeSavedActivations),
    ("--partition-activations", Key::DistributeSavedActivations),
    ("--moe-grouped-gemm", Key::GroupedGemm),
    ("--moe-token-dispatcher-type", Key::MoeDispatcher),
    ("--moe-router-force-load-balancing", Key::BalancedRouting),
    ("--moe-train-capacity-factor", Key::ExpertCapacity),
];

pub(super) fn fill(review: &mut Review<'_>, args: &Args) {
    let flag = |name| args.written(name);
    for (name, key) in SAME {
        review.take(key, flag(name));
    }
    fill_layers(review, args);
    fill_optimizer(review, args);
    fill_memory(review, args);
    let is_named = |value: &Value| Some(value.to_string() != "none");
    review.take_as(Key::CudaGraphs, flag("--cuda-graph-impl"), is_named);
    let backend = flag("--moe-flex-dispatcher-backend").and_then(|entry| entry.value.to());
    review.take_as(Key::MoeDispatcher, flag("--moe-token-dispatcher-type"), |kind| {
        match kind.to_string().as_str() {
            "flex" => Some(backend.unwrap_or(Dispatcher::DeepEp)),
            "alltoall_seq" => Some(Dispatcher::AllToAll),
            _ => None,
        }
    });
    if flag("--moe-pad-expert-input-to-capacity").is_some() {
        review.take(Key::ExpertCapacity, flag("--moe-expert-capacity-factor"));
    }
    // Pai-Megatron-Patch pads the samples of a text file to a length of its own.
    let is_text =
        |data: &Value| words(data).iter().any(|name| name.contains("json") || name.ends_with("raw"));
    let docs = review.docs;
    let of_patch = |name| docs.entry(Role::Args, name);
    if of_patch("--dataset").is_some_and(|data| is_text(&data.value)) {
        review.adopt(Key::Seq, Role::Args, of_patch("--max-padding-length"));
    }
    review.job.grouped_gemm.assume(false);
    if args.fork {
        // DeepSpeed's experts are padded to their capacity.
        review.job.expert_capacity.assume(1.0);
    } else {
        review.job.moe_dispatcher.assume(Dispatcher::AllGather);
    }
}

fn fill_layers(review: &mut Review<'_>, args: &Args) {
    let flag = |name| args.written(name);
    let pattern = flag("--hybrid-layer-pattern").or(flag("--hybrid-override-pattern"));
    // Latent and sparse attention have letters of their own, and sizes that other flags give.
    let layers = |value: &Value| -> Option<(Vec<Mixer>, Vec<FeedForward>)> {
        let text = value.to_string().replace(['+', 'D'], "*").replace('|', "");
        text.split('/').next()?.chars().map(hybrid_layer).collect()
    };
    review.take_as(Key::LayerMixers, pattern.clone(), |value| Some(layers(value)?.0));
    review.take_as(Key::LayerMlps, pattern.clone(), |value| Some(layers(value)?.1));
    let depths =
        |value: &Value| Some(value.to_string().matches('/').count() as u64).filter(|&depths| depths > 0);
    review.take_as(Key::MtpLayers, pattern, depths);
    review.take_as(Key::Window, flag("--window-size"), |size| words(size).first()?.parse::<u64>().ok());
    // An integer n leaves every nth layer to plain attention. A list marks the other layers with 1.
    let count = review.job.layers.get().unwrap_or(1).min(1 << 16);
    let marked = |kind: Mixer| {
        move |value: &Value| {
            let every = |n: u64| (1..=count).map(|place| !place.is_multiple_of(n)).collect();
            let marks: Vec<bool> = value.to().map(every).or_else(|| expert_layers(&value.to_string()))?;
            Some(
                marks
                    .into_iter()
                    .map(|is_on| if is_on { kind } else { Mixer::Attention })
                    .collect::<Vec<_>>(),
            )
        }
    };
    if review.job.sliding_window.is_mentioned() {
        review.take_as(Key::LayerMixers, flag("--window-attn-skip-freq"), marked(Mixer::Window));
    }
    let variant = flag("--experimental-attention-variant").map(|entry| entry.value.to_string());
    if matches!(variant.as_deref(), Some("gated_delta_net" | "gdn")) {
        review.take_as(Key::LayerMixers, flag("--linear-attention-freq"), marked(Mixer::DeltaNet));
    }
    let job = &mut review.job;
    let mixers = job.layer_mixers.get().unwrap_or_default();
    let (head_dim, groups) = if mixers.contains(&Mixer::Mamba) { (64, 8) } else { (128, 16) };
    job.state_head_dim.assume(head_dim);
    job.state_groups.assume(groups);
    job.state_size.assume(128);
    // Mamba's heads together are twice as wide as the model.
    let heads =
        job.hidden.get().zip(job.state_head_dim.get()).map(|(hidden, each)| (2 * hidden / each).max(1));
    job.state_heads.assume(heads.filter(|_| mixers.contains(&Mixer::Mamba)).unwrap_or(32));
}

fn fill_optimizer(review: &mut Review<'_>, args: &Args) {
    let flag = |name| args.written(name);
    review.take_as(Key::Optimizer, flag("--optimizer"), |name| match name.to_string().as_str() {
        "dist_muon" => Some(Optimizer::Muon),
        "lion" => Some(Optimizer::Sgd),
        _ => None,
    });
    let second = flag("--exp-avg-sq-dtype").map(|entry| entry.value.to_string());
    review.take_as(Key::Optimizer, flag("--exp-avg-dtype"), |first| {
        match (first.to_string().as_str(), second.as_deref()?) {
            ("fp8", "fp8") => Some(Optimizer::Adam8bit),
            ("bf16" | "fp16" | "fp8", "bf16" | "fp16" | "fp8") => Some(Optimizer::AdamBf16),
            _ => None,
        }
    });
    let is_narrow = |dtype: &Value| (dtype.to_string() == "bf16").then_some(false);
    review.take_as(Key::Fp32Gradients, flag("--main-grads-dtype"), is_narrow);
    let peers = review.job.dp.get().map(|dp| dp.saturating_mul(review.job.cp.get().unwrap_or(1)));
    let instances = flag("--num-distributed-optimizer-instances");
    review.take_as(Key::ShardSize, instances, |count| peers?.checked_div(count.to()?));
    let stays = flag("--torch-fsdp2-no-reshard-after-forward");
    review.take_as(Key::ReshardAfterForward, stays, |_| Some(false));
}

fn fill_memory(review: &mut Review<'_>, args: &Args) {
    let flag = |name| args.written(name);
    let recomputed = |names: &Value| {
        Some(words(names).iter().filter_map(|name| Recomputed::named(name)).collect::<Vec<_>>())
    };
    review.take_as(Key::RecomputeModules, flag("--recompute-modules"), recomputed);
    if let Some(entry) =
        flag("--moe-layer-recompute").filter(|_| review.job.recompute.get() != Some(Recompute::Full))
    {
        let mut modules = review.job.recompute_modules.get().unwrap_or_default();
        modules.push(Recomputed::Moe);
        review.take_as(Key::Recompute, Some(entry.clone()), |_| Some(Recompute::Selective));
        review.take_as(Key::RecomputeModules, Some(entry), |_| Some(modules));
    }
    if flag("--fine-grained-activation-offloading").is_some() {
        let offloaded = |names: &Value| {
            Some(words(names).iter().filter_map(|name| Offloaded::named(name)).collect::<Vec<_>>())
        };
        review.take_as(Key::OffloadModules, flag("--offload-modules"), offloaded);
    }
    let layers = review.job.layers.get();
    let share = |count: &Value| Some((count.to::<f64>()? / layers? as f64).min(1.0));
    review.take_as(Key::OffloadActivations, flag("--cpu-offloading-num-layers"), share);
    review.take_as(Key::OffloadActivations, flag("--checkpoint-in-cpu"), |_| Some(1.0));
    // Without a limit, every micro-batch waits.
    let limit =
        flag("--wgrad-deferral-limit").and_then(|entry| entry.value.to()).filter(|&limit: &u64| limit > 0);
    let waiting = |_: &Value| Some(limit.unwrap_or(u32::MAX.into()));
    review.take_as(Key::DeferredHeadGradients, flag("--defer-embedding-wgrad-compute"), waiting);
}
