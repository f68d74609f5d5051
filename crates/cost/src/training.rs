//! How a model is trained: precision, kernels and sharding.

use pipeplan_job::{Facts, Framework, Key};

use crate::settings::Settings;
use crate::{Error, Gpu, Model};

/// The type of the matrix products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dtype {
    /// Everything in 32 bits.
    Fp32,
    /// Mixed precision with loss scaling.
    Fp16,
    /// Mixed precision.
    Bf16,
    /// bf16, with the layers' linear products in fp8.
    Fp8,
}

impl Dtype {
    /// The type of everything but the layers' linear products.
    pub(crate) fn wide(self) -> Dtype {
        if self == Dtype::Fp8 { Dtype::Bf16 } else { self }
    }

    pub(crate) fn bytes(self) -> f64 {
        match self {
            Dtype::Fp32 => 4.0,
            Dtype::Fp16 | Dtype::Bf16 => 2.0,
            Dtype::Fp8 => 1.0,
        }
    }
}

/// What a recomputed layer drops in its forward and makes again for its backward.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recompute {
    /// Nothing.
    None,
    /// Attention's scores, or what [`Training::selective_ops`] says.
    Selective,
    /// All but its input.
    Full,
}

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
    /// Whether DeepSpeed's engine runs it.
    pub(crate) is_deepspeed: bool,
}

const DTYPES: &[(&str, Dtype)] =
    &[("fp32", Dtype::Fp32), ("fp16", Dtype::Fp16), ("bf16", Dtype::Bf16), ("fp8", Dtype::Fp8)];

const RECOMPUTES: &[(&str, Recompute)] =
    &[("none", Recompute::None), ("selective", Recompute::Selective), ("full", Recompute::Full)];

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
            is_deepspeed: false,
        }
    }

    /// The job's settings over those of [`Training::new`]. Only Megatron brings fused kernels of its own.
    pub fn of(
        facts: &Facts,
        framework: Option<Framework>,
        model: &Model,
        gpu: &Gpu,
    ) -> Result<Training, Error> {
        let (read, usual) = (Settings(facts), Training::new(model, gpu));
        let flash_attention = read.or(Key::FlashAttention, usual.flash_attention)?;
        let fused_kernels =
            read.or(Key::FusedKernels, matches!(framework, None | Some(Framework::Megatron)))?;
        let zero_stage = read.size_or(Key::ZeroStage, 0)?.min(3);
        let is_deepspeed = matches!(framework, Some(Framework::DeepSpeed | Framework::Accelerate));
        let implied = if facts.mentions(Key::RecomputeRatio) { Recompute::Full } else { Recompute::None };
        let dtype = read.choice(Key::Dtype, DTYPES)?.unwrap_or(usual.dtype);
        let recompute = read.choice(Key::Recompute, RECOMPUTES)?.unwrap_or(implied);
        let is_compiled = read.or(Key::CompiledLoss, false)?;
        let loss = match read.or(Key::FusedLoss, flash_attention && fused_kernels && !is_compiled)? {
            true => Loss::InPlace,
            false if is_compiled => Loss::Compiled,
            false => Loss::Plain,
        };
        Ok(Training {
            dtype,
            tf32: dtype == Dtype::Fp32 && read.or(Key::Tf32, false)?,
            recompute,
            recompute_interval: read.size_or(Key::RecomputeInterval, 1)?,
            selective_ops: read.or(Key::SelectiveOps, framework == Some(Framework::Torchtitan))?,
            fp32_gradients: read.or(Key::Fp32Gradients, !is_deepspeed)?,
            fp8_params: read.or(Key::Fp8Params, usual.fp8_params)?,
            sequence_parallel: read.or(Key::SequenceParallel, false)?,
            flash_attention,
            fused_kernels,
            loss,
            zero_stage,
            // ZeRO-3 and FSDP fetch the next layer while this one runs.
            overlap_dp: read.or(Key::OverlapDp, zero_stage == 3)?,
            overlap_tp: read.or(Key::OverlapTp, false)?,
            optimizer_sync: read.or(Key::OptimizerSync, true)?,
            offload_optimizer: read.or(Key::OffloadOptimizer, false)?,
            offload_fraction: read.or(Key::OffloadFraction, 1.0)?,
            offload_params: read.or(Key::OffloadParams, false)?,
            lora_rank: read.size_or(Key::LoraRank, 0)?,
            is_deepspeed,
        })
    }

    /// The share of the optimizer's state that is on the host.
    pub(crate) fn offloaded(&self) -> f64 {
        if self.offload_optimizer { self.offload_fraction } else { 0.0 }
    }
}
