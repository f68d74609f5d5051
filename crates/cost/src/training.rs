//! How a model is trained: precision, kernels and sharding.

use pipeplan_job::Job;

use crate::settings::size_or;
use crate::{Dtype, Error, Gpu, Model, Recompute};

/// How the cross-entropy is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loss {
    /// One kernel after another, on an fp32 copy of the logits.
    Plain,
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
    /// 1 shards optimizer state, 2 also gradients, 3 also weights. In a pipeline 2 and 3 count as 1.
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
    /// The rank of LoRA adapters on every linear layer; all else is then frozen. 0 trains everything.
    pub lora_rank: u32,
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
            shards_bf16_pipelines: false,
        }
    }

    /// The job's settings over those of [`Training::new`].
    pub fn of(job: &Job, model: &Model, gpu: &Gpu) -> Result<Training, Error> {
        let usual = Training::new(model, gpu);
        let flash_attention = job.flash_attention.value_or(usual.flash_attention)?;
        let fused_kernels = job.fused_kernels.value_or(usual.fused_kernels)?;
        let zero_stage = size_or(&job.zero_stage, 0)?.min(3);
        let implied = if job.recompute_ratio.is_mentioned() { Recompute::Full } else { Recompute::None };
        let dtype = job.dtype.optional()?.unwrap_or(usual.dtype);
        let recompute = job.recompute.optional()?.unwrap_or(implied);
        let is_compiled = job.compiled_loss.value_or(false)?;
        let loss = match job.fused_loss.value_or(flash_attention && fused_kernels && !is_compiled)? {
            true => Loss::InPlace,
            false if is_compiled => Loss::Compiled,
            false => Loss::Plain,
        };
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
            overlap_tp: job.overlap_tp.value_or(false)?,
            optimizer_sync: job.optimizer_sync.value_or(true)?,
            offload_optimizer: job.offload_optimizer.value_or(false)?,
            offload_fraction: job.offload_fraction.value_or(1.0)?,
            offload_params: job.offload_params.value_or(false)?,
            lora_rank: size_or(&job.lora_rank, 0)?,
            shards_bf16_pipelines: job.engine.shards_bf16_pipelines,
        })
    }

    /// The share of the optimizer's state that is on the host.
    pub(crate) fn offloaded(&self) -> f64 {
        if self.offload_optimizer { self.offload_fraction } else { 0.0 }
    }
}
