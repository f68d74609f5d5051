//! One GPU's share of a job: its tokens, its parameters and the groups it talks to.

use std::ops::{Add, Mul};

use crate::constants::Constants;
use crate::device::{Device, Group, Ring};
use crate::{Dtype, GradientStorage, Layout, Loss, MasterWeights, Model, Training, Workload};

/// Parameters on a GPU before ZeRO shards them: first those that all data-parallel peers hold, then the experts'.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Parameters {
    pub(crate) all: [f64; 2],
    pub(crate) trained: [f64; 2],
    /// The layers' matrices, which may be quantised or have fp8 copies.
    pub(crate) linear: [f64; 2],
}

impl Add for Parameters {
    type Output = Parameters;

    fn add(self, other: Parameters) -> Parameters {
        let sum = |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]];
        Parameters {
            all: sum(self.all, other.all),
            trained: sum(self.trained, other.trained),
            linear: sum(self.linear, other.linear),
        }
    }
}

impl Mul<f64> for Parameters {
    type Output = Parameters;

    fn mul(self, factor: f64) -> Parameters {
        let scale = |pair: [f64; 2]| pair.map(|count| count * factor);
        Parameters { all: scale(self.all), trained: scale(self.trained), linear: scale(self.linear) }
    }
}

pub(crate) fn total(counts: [f64; 2]) -> f64 {
    counts[0] + counts[1]
}

/// Tokens of one micro-batch on a GPU.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tokens {
    /// Inside attention and the MLP, where widths are divided by tp.
    pub(crate) inner: f64,
    /// Around them, at full width: fewer under sequence parallelism.
    pub(crate) outer: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shard<'a> {
    pub(crate) model: &'a Model,
    pub(crate) training: &'a Training,
    pub(crate) layout: &'a Layout,
    pub(crate) device: Device<'a>,
    pub(crate) constants: &'a Constants,
    pub(crate) tp: Ring,
    /// The peers that share one copy of the state, in the order of [`Parameters`].
    pub(crate) dp: [Ring; 2],
    /// The peers that hold the same shard, in other such groups.
    pub(crate) replicas: Ring,
    pub(crate) hidden: f64,
    /// Bytes of an activation's element.
    pub(crate) element: f64,
    /// The same in the residual stream, which has the type of the weights that the model runs on.
    pub(crate) stream: f64,
    /// The ZeRO stage in force.
    pub(crate) zero_stage: u32,
    pub(crate) storage: GradientStorage,
    pub(crate) master: MasterWeights,
    pub(crate) loss: Loss,
    pub(crate) is_eager: bool,
    /// The host's seconds for a dense layer's forward, and for a collective of two.
    pub(crate) host_layer: f64,
    pub(crate) host_collective: f64,
}

impl<'a> Shard<'a> {
    pub(crate) fn new(workload: &'a Workload, cluster: &'a crate::Cluster, constants: &'a Constants) -> Self {
        let Workload { model, training, layout, .. } = workload;
        let (device, storage, master) =
            (Device::new(workload, cluster, constants), training.storage(), training.master());
        let shards_unasked = training.shards_bf16_pipelines && layout.pp > 1 && training.dtype == Dtype::Bf16;
        let zero_stage = training.zero_stage.max(shards_unasked.into());
        let tp = f64::from(layout.tp);
        let peers = layout.gpus_per_rank() / tp;
        let sharing =
            training.shard_size.filter(|_| zero_stage > 0).map_or(peers, |size| peers.min(size.into()));
        let ring = |inner: f64, size: f64| {
            device.ring(Group { size: size.max(1.0), stride: layout.replica_stride(inner) })
        };
        let expert_group = layout.expert_tp() * f64::from(layout.ep);
        let element = training.dtype.wide().bytes();
        // FSDP gathers in 16 bits. PEFT turns all that is not quantised to fp32, unless FSDP needs one type.
        let is_wide = master == MasterWeights::Model
            || (training.weight_bits < 16 && storage == GradientStorage::Tensors);
        let host = if training.cuda_graphs { constants.host_graphs } else { 1.0 } * 1e-6;
        let kernels = match (training.fused_kernels, training.dtype) {
            (false, _) => constants.host_eager,
            (true, Dtype::Fp8) => constants.host_fp8,
            (true, _) => 1.0,
        };
        Shard {
            model,
            training,
            layout,
            device,
            constants,
            tp: device.ring(Group { size: tp, stride: 1.0 }),
            dp: [ring(tp, sharing), ring(expert_group, sharing * tp / expert_group)],
            replicas: ring(tp * sharing, peers / sharing),
            hidden: model.hidden.into(),
            element,
            stream: if is_wide && zero_stage < 2 { 4.0 } else { element },
            zero_stage,
            storage,
            master,
            loss: match (training.loss, storage) {
                (Loss::Plain, _) if !training.fused_kernels => Loss::Eager,
                (Loss::Plain, GradientStorage::Tensors) => Loss::Compiled,
                (loss, _) => loss,
            },
            is_eager: !training.fused_kernels,
            host_layer: host * kernels * constants.host_layer_us,
            host_collective: host * constants.host_collective_us,
        }
    }

    pub(crate) fn is_frozen(&self) -> bool {
        self.training.lora_rank > 0
    }

    pub(crate) fn is_quantised(&self) -> bool {
        self.is_frozen() && self.training.weight_bits < 16
    }

    /// Whether PyTorch's own FSDP shards the job. It keeps the weights sharded between steps at either stage.
    pub(crate) fn is_fsdp(&self) -> bool {
        self.storage == GradientStorage::Tensors && self.zero_stage >= 2
    }

    /// Whether the adapters run in fp32 beside 16-bit activations, as PEFT leaves them unless an engine casts them.
    pub(crate) fn has_wide_adapters(&self) -> bool {
        self.is_frozen()
            && self.is_eager
            && self.element < 4.0
            && self.storage == GradientStorage::Tensors
            && !self.is_fsdp()
    }

    pub(crate) fn tokens(&self, seq: f64) -> Tokens {
        let inner = f64::from(self.layout.micro_batch) * seq / f64::from(self.layout.cp);
        Tokens { inner, outer: if self.training.sequence_parallel { inner / self.tp.size } else { inner } }
    }

    pub(crate) fn local_experts(&self) -> f64 {
        (f64::from(self.model.experts) / f64::from(self.layout.ep)).ceil()
    }

    /// How far routing can overload one GPU. The largest of n draws grows as the root of ln n.
    pub(crate) fn unevenness(&self) -> f64 {
        let is_even = self.training.balanced_routing || self.training.expert_capacity.is_some();
        if is_even { 0.0 } else { f64::from(self.layout.ep).ln().sqrt() }
    }

    /// The tokens of the GPU with the busiest experts, over the mean. A sample's tokens favour the same experts, so the
    /// load evens out with the samples that a group routes together.
    pub(crate) fn imbalance(&self) -> f64 {
        let Layout { ep, cp, micro_batch, .. } = *self.layout;
        let samples = f64::from(ep) * self.layout.expert_tp() / (self.tp.size * f64::from(cp));
        1.0 + self.constants.imbalance * self.unevenness()
            / (samples.max(1.0) * f64::from(micro_batch)).sqrt()
    }

    /// This GPU's part of the vocabulary, with its padding.
    pub(crate) fn local_vocab(&self) -> f64 {
        let multiple = f64::from(self.training.vocab_multiple);
        (f64::from(self.model.vocab) / (multiple * self.tp.size)).ceil() * multiple
    }

    /// This GPU's part of the embedding table, or of the head.
    pub(crate) fn local_table(&self) -> f64 {
        self.local_vocab() * self.model.table_width()
    }

    /// Parameters that are never adapted, quantised or in fp8: embeddings, the head and norms.
    pub(crate) fn plain_parameters(&self, count: f64) -> Parameters {
        let trained = if self.is_frozen() { 0.0 } else { count };
        Parameters { all: [count, 0.0], trained: [trained, 0.0], linear: [0.0; 2] }
    }

    /// This GPU's shard of these parameters.
    pub(crate) fn own(&self, counts: [f64; 2]) -> f64 {
        counts[0] / self.dp[0].size + counts[1] / self.dp[1].size
    }

    /// The micro-batches whose weight gradient in the head waits until the pipeline drains.
    pub(crate) fn deferred_heads(&self) -> f64 {
        let waits = self.layout.pp > 1 && !self.is_frozen();
        if waits { self.training.deferred_head_gradients.min(self.layout.microbatches).into() } else { 0.0 }
    }

    /// Micro-batches in one optimizer step.
    pub(crate) fn microbatches(&self) -> f64 {
        f64::from(self.layout.microbatches) * f64::from(self.layout.repeats)
    }
}
