//! How a model is trained: precision, kernels and sharding.

use pipeplan_diagnostics::{Missing, Value};
use pipeplan_job::{
    AttentionKernel, Dispatcher, Dtype, Field, Fp8Recipe, GradientStorage, Job, LoraTarget, MasterWeights,
    Offloaded, Optimizer, Recompute, Recomputed,
};

use crate::settings::{refuse, size, size_or};
use crate::{Error, Gpu, Model, Set};

/// How the cross-entropy is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loss {
    /// One kernel after another, on an fp32 copy of the logits.
    Plain,
    /// PyTorch's own, which keeps the log-softmax and makes two gradients, all in fp32.
    Eager,
    /// The head and the loss on a few tokens at a time, so that the logits never exist whole.
    Chunked,
    /// The same steps in a few compiled kernels, which write a second copy.
    Compiled,
    /// One kernel that turns the logits into their own gradient.
    InPlace,
}

/// The software's side of a job.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Training {
    /// The type of the matrix products.
    pub dtype: Dtype,
    /// Whether fp32 products run in TF32, on a GPU that has it.
    pub tf32: bool,
    /// What is recomputed.
    pub recompute: Recompute,
    /// The layers that full recomputation rebuilds together, from one saved input.
    pub recompute_interval: u32,
    /// Whether selective recomputation keeps attention and every second matrix product, and redoes the rest.
    pub selective_ops: bool,
    /// Whether gradients add up in fp32 and not in 16 bits.
    pub fp32_gradients: bool,
    /// Whether fp8 weights replace the 16-bit ones.
    pub fp8_params: bool,
    /// Whether norms and dropout are split over the tensor-parallel group too.
    pub sequence_parallel: bool,
    /// Whether attention is one kernel that stores no scores.
    pub flash_attention: bool,
    /// Whether norms and activations are fused kernels, as in Megatron, or eager PyTorch.
    pub fused_kernels: bool,
    /// How the loss is computed.
    pub loss: Loss,
    /// 1 shards optimizer state, 2 also gradients, 3 also weights.
    pub zero_stage: u32,
    /// Whether data-parallel collectives run beside the passes.
    pub overlap_dp: bool,
    /// Whether tensor-parallel collectives run beside the matrix products.
    pub overlap_tp: bool,
    /// Whether all ranks end a step before any starts the next.
    pub optimizer_sync: bool,
    /// Whether optimizer state lives on the host, and from ZeRO-2 the gradients too.
    pub offload_optimizer: bool,
    /// The share of the parameters for which it does.
    pub offload_fraction: f64,
    /// Whether ZeRO-3 keeps the weights on the host.
    pub offload_params: bool,
    /// The rank of the LoRA adapters; all else is then frozen. 0 trains everything.
    pub lora_rank: u32,
    /// Which kernel fused attention is.
    pub attention_kernel: AttentionKernel,
    /// The optimizer, and the type of its moments.
    pub optimizer: Optimizer,
    /// How tokens reach their experts.
    pub moe_dispatcher: Dispatcher,
    /// What shares one scale in fp8.
    pub fp8_recipe: Fp8Recipe,
    /// Where the fp32 weights are, if [`Training::master`] is not to infer it.
    pub master_weights: Option<MasterWeights>,
    /// How gradients are held, if [`Training::storage`] is not to infer it.
    pub gradient_storage: Option<GradientStorage>,
    /// The projections that have adapters.
    pub lora_targets: Set<LoraTarget>,
    /// What selective recomputation repeats.
    pub recompute_modules: Set<Recomputed>,
    /// The modules whose saved inputs wait on the host.
    pub offload_modules: Set<Offloaded>,
    /// The share of all that layers save which waits on the host.
    pub offload_activations: f64,
    /// The multiple of its even share to which each expert's tokens are cut or padded.
    pub expert_capacity: Option<f64>,
    /// Bits of a frozen matrix's weight.
    pub weight_bits: u32,
    /// The version of PyTorch's FSDP.
    pub fsdp_version: u32,
    /// Each GPU's part of the vocabulary is padded to a multiple of this.
    pub vocab_multiple: u32,
    /// The micro-batches whose weight gradient in the head waits until the pipeline drains.
    pub deferred_head_gradients: u32,
    /// The data-parallel peers that share one copy of the state. By default all do.
    pub shard_size: Option<u32>,
    /// Whether gathered weights are freed after a forward. By default they are, except in a pipeline.
    pub reshard_after_forward: Option<bool>,
    /// Whether whole gradients add up before they are scattered. By default they do under FSDP in a pipeline.
    pub defer_gradient_reduction: Option<bool>,
    /// Whether the optimizer is one kernel that needs no room of its own.
    pub fused_optimizer: Option<bool>,
    /// Whether master weights take 16 bits, and 16-bit gradients need no fp32 copy.
    pub precision_aware_optimizer: bool,
    /// Whether eager code runs under autocast.
    pub autocast: bool,
    /// Whether each adapter's input has dropout.
    pub lora_dropout: bool,
    /// Whether the vision tower is frozen.
    pub freeze_vision: bool,
    /// Whether the input that a recomputed layer keeps is split over the tensor-parallel group.
    pub distribute_saved_activations: bool,
    /// Whether a GPU's experts run as one product.
    pub grouped_gemm: bool,
    /// Whether every expert is forced to get the same count of tokens.
    pub balanced_routing: bool,
    /// Whether kernels are replayed from CUDA graphs.
    pub cuda_graphs: bool,
    /// Whether a bf16 pipeline shards its optimizer's state unasked.
    pub(crate) shards_bf16_pipelines: bool,
}

impl Training {
    /// 16 bits and the best kernels that the model can use, with nothing sharded, recomputed or overlapped.
    pub fn new(model: &Model, gpu: &Gpu) -> Training {
        // Fused attention has no place for T5's position bias.
        let flash_attention = model.relative_buckets == 0;
        Training {
            dtype: if gpu.supports(Dtype::Bf16) { Dtype::Bf16 } else { Dtype::Fp16 },
            tf32: false,
            recompute: Recompute::None,
            recompute_interval: 1,
            selective_ops: false,
            fp32_gradients: true,
            fp8_params: true,
            sequence_parallel: false,
            flash_attention,
            fused_kernels: true,
            loss: if flash_attention { Loss::InPlace } else { Loss::Plain },
            zero_stage: 0,
            overlap_dp: false,
            overlap_tp: false,
            optimizer_sync: true,
            offload_optimizer: false,
            offload_fraction: 1.0,
            offload_params: false,
            lora_rank: 0,
            attention_kernel: AttentionKernel::Cudnn,
            optimizer: Optimizer::Adam,
            moe_dispatcher: Dispatcher::AllToAll,
            fp8_recipe: Fp8Recipe::Tensorwise,
            master_weights: None,
            gradient_storage: None,
            lora_targets: Set::of(LoraTarget::ALL.iter().copied()),
            recompute_modules: Set::of([Recomputed::CoreAttn]),
            offload_modules: Set::default(),
            offload_activations: 0.0,
            expert_capacity: None,
            weight_bits: 16,
            fsdp_version: 1,
            vocab_multiple: 128,
            deferred_head_gradients: 0,
            shard_size: None,
            reshard_after_forward: None,
            defer_gradient_reduction: None,
            fused_optimizer: None,
            precision_aware_optimizer: false,
            autocast: true,
            lora_dropout: false,
            freeze_vision: false,
            distribute_saved_activations: false,
            grouped_gemm: true,
            balanced_routing: false,
            cuda_graphs: false,
            shards_bf16_pipelines: false,
        }
    }

    /// The job's settings over those of [`Training::new`].
    pub fn of(job: &Job, model: &Model, gpu: &Gpu) -> Result<Training, Error> {
        let usual = Training::new(model, gpu);
        let flash_attention = job.flash_attention.value_or(usual.flash_attention)?;
        let fused_kernels = job.fused_kernels.value_or(usual.fused_kernels)?;
        let fsdp_version = size_or(&job.fsdp_version, usual.fsdp_version)?;
        let zero_stage = match size_or(&job.zero_stage, 0)?.min(3) {
            // FSDP cannot shard the optimizer's state alone.
            1 if fsdp_version == 2 => 2,
            stage => stage,
        };
        let implied = if job.recompute_ratio.is_mentioned() { Recompute::Full } else { Recompute::None };
        let dtype = job.dtype.optional()?.unwrap_or(usual.dtype);
        let recompute = job.recompute.optional()?.unwrap_or(implied);
        let is_compiled = job.compiled_loss.value_or(false)?;
        let loss = match job.fused_loss.value_or(flash_attention && fused_kernels && !is_compiled)? {
            _ if job.chunked_loss.value_or(false)? => Loss::Chunked,
            true => Loss::InPlace,
            false if is_compiled => Loss::Compiled,
            false => Loss::Plain,
        };
        let weight_bits = size_or(&job.weight_bits, usual.weight_bits)?;
        if weight_bits < 2 {
            return Err(refuse(&job.weight_bits, "is too few bits for a weight"));
        }
        // Quantised weights cannot be trained.
        if weight_bits < 16 {
            job.lora_rank.need()?;
        }
        Ok(Training {
            dtype,
            tf32: dtype == Dtype::Fp32 && job.tf32.value_or(false)?,
            recompute,
            recompute_interval: size_or(&job.recompute_interval, 1)?,
            selective_ops: job.selective_ops.value_or(false)?,
            fp32_gradients: job.fp32_gradients.value_or(usual.fp32_gradients)?,
            fp8_params: job.fp8_params.value_or(usual.fp8_params)?,
            sequence_parallel: job.sequence_parallel.value_or(false)?,
            flash_attention,
            fused_kernels,
            loss,
            zero_stage,
            // ZeRO-3 and FSDP fetch the next layer while this one runs.
            overlap_dp: job.overlap_dp.value_or(zero_stage == 3)?,
            overlap_tp: job.overlap_tp.value_or(usual.overlap_tp)?,
            optimizer_sync: job.optimizer_sync.value_or(usual.optimizer_sync)?,
            offload_optimizer: job.offload_optimizer.value_or(usual.offload_optimizer)?,
            offload_fraction: job.offload_fraction.value_or(usual.offload_fraction)?,
            offload_params: job.offload_params.value_or(usual.offload_params)?,
            lora_rank: size_or(&job.lora_rank, usual.lora_rank)?,
            attention_kernel: job.attention_kernel.value_or(usual.attention_kernel)?,
            optimizer: job.optimizer.value_or(usual.optimizer)?,
            moe_dispatcher: job.moe_dispatcher.value_or(usual.moe_dispatcher)?,
            fp8_recipe: job.fp8_recipe.value_or(usual.fp8_recipe)?,
            master_weights: job.master_weights.optional()?,
            gradient_storage: job.gradient_storage.optional()?,
            lora_targets: set_or(&job.lora_targets, usual.lora_targets)?,
            recompute_modules: set_or(&job.recompute_modules, usual.recompute_modules)?,
            offload_modules: set_or(&job.offload_modules, usual.offload_modules)?,
            offload_activations: job.offload_activations.value_or(usual.offload_activations)?,
            expert_capacity: job.expert_capacity.optional()?,
            fsdp_version,
            weight_bits,
            shards_bf16_pipelines: job.engine.shards_bf16_pipelines,
            vocab_multiple: size_or(&job.vocab_multiple, usual.vocab_multiple)?,
            deferred_head_gradients: size_or(&job.deferred_head_gradients, usual.deferred_head_gradients)?,
            shard_size: job.shard_size.is_mentioned().then(|| size(&job.shard_size)).transpose()?,
            reshard_after_forward: job.reshard_after_forward.optional()?,
            defer_gradient_reduction: job.defer_gradient_reduction.optional()?,
            fused_optimizer: job.fused_optimizer.optional()?,
            precision_aware_optimizer: job
                .precision_aware_optimizer
                .value_or(usual.precision_aware_optimizer)?,
            autocast: job.autocast.value_or(usual.autocast)?,
            lora_dropout: job.lora_dropout.value_or(usual.lora_dropout)?,
            freeze_vision: job.freeze_vision.value_or(usual.freeze_vision)?,
            distribute_saved_activations: job
                .distribute_saved_activations
                .value_or(usual.distribute_saved_activations)?,
            grouped_gemm: job.grouped_gemm.value_or(usual.grouped_gemm)?,
            balanced_routing: job.balanced_routing.value_or(usual.balanced_routing)?,
            cuda_graphs: job.cuda_graphs.value_or(usual.cuda_graphs)?,
        })
    }

    /// How gradients are held. Where no framework says, the other settings tell which kind of stack has them.
    pub fn storage(&self) -> GradientStorage {
        let is_narrow = self.lora_rank > 0 || self.optimizer == Optimizer::AdamBf16;
        self.gradient_storage.unwrap_or(match (self.master_weights, self.zero_stage) {
            (Some(MasterWeights::Model | MasterWeights::None), _) | (None, 3) => GradientStorage::Tensors,
            (None, 0) if is_narrow && !self.fp32_gradients => GradientStorage::Tensors,
            (_, 2..) => GradientStorage::Buckets,
            _ => GradientStorage::Buffer,
        })
    }

    /// Where the fp32 weights are. Plain PyTorch has no copy: its moments are 16-bit only if its weights are.
    pub fn master(&self) -> MasterWeights {
        self.master_weights.unwrap_or(match self.storage() {
            GradientStorage::Tensors if self.lora_rank > 0 || self.optimizer == Optimizer::AdamBf16 => {
                MasterWeights::None
            }
            GradientStorage::Tensors => MasterWeights::Model,
            _ => MasterWeights::Optimizer,
        })
    }

    /// The share of the optimizer's state that is on the host.
    pub(crate) fn offloaded(&self) -> f64 {
        if self.offload_optimizer { self.offload_fraction } else { 0.0 }
    }
}

fn set_or<T: Copy + Into<u32> + Into<Value>>(
    field: &Field<Vec<T>>,
    default: Set<T>,
) -> Result<Set<T>, Missing> {
    Ok(field.optional()?.map_or(default, Set::of))
}
