//! One GPU's share of a job: its tokens, its parameters and the groups it talks to.

use std::ops::{Add, Mul};

use crate::constants::Constants;
use crate::device::{Device, Group, Ring};
use crate::model::LayerKind;
use crate::weights::{Linear, Role};
use crate::{Dtype, Layout, Model, Training, Workload};

/// Megatron pads the vocabulary to a multiple of this on each GPU.
const VOCAB_MULTIPLE: f64 = 128.0;

/// Parameters on a GPU before ZeRO shards them: first those that all data-parallel peers hold, then the experts'.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Parameters {
    pub(crate) all: [f64; 2],
    pub(crate) trained: [f64; 2],
    /// Those with fp8 copies.
    pub(crate) linear: f64,
}

impl Add for Parameters {
    type Output = Parameters;

    fn add(self, other: Parameters) -> Parameters {
        let sum = |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]];
        Parameters {
            all: sum(self.all, other.all),
            trained: sum(self.trained, other.trained),
            linear: self.linear + other.linear,
        }
    }
}

impl Mul<f64> for Parameters {
    type Output = Parameters;

    fn mul(self, factor: f64) -> Parameters {
        let scale = |pair: [f64; 2]| pair.map(|count| count * factor);
        Parameters { all: scale(self.all), trained: scale(self.trained), linear: self.linear * factor }
    }
}

/// Tokens of one micro-batch on a GPU.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tokens {
    /// Inside attention and the MLP, where widths are divided by tp.
    pub(crate) inner: f64,
    /// Around them, at full width: fewer under sequence parallelism.
    pub(crate) outer: f64,
    /// Through the local experts, each counted once for each visit.
    pub(crate) routed: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shard<'a> {
    pub(crate) model: &'a Model,
    pub(crate) training: &'a Training,
    pub(crate) layout: &'a Layout,
    pub(crate) device: Device<'a>,
    pub(crate) constants: &'a Constants,
    pub(crate) tp: Ring,
    /// The peers that hold the same parameters, in the order of [`Parameters`].
    pub(crate) dp: [Ring; 2],
    pub(crate) hidden: f64,
    /// Bytes of an activation's element.
    pub(crate) element: f64,
}

impl<'a> Shard<'a> {
    pub(crate) fn new(workload: &'a Workload, constants: &'a Constants) -> Self {
        let Workload { model, training, layout, .. } = workload;
        let device = Device::new(workload, constants);
        let peers = |inner: f64| {
            device.ring(Group {
                size: (layout.gpus_per_rank() / inner).max(1.0),
                stride: layout.replica_stride(inner),
            })
        };
        Shard {
            model,
            training,
            layout,
            device,
            constants,
            tp: device.ring(Group { size: layout.tp.into(), stride: 1.0 }),
            dp: [peers(layout.tp.into()), peers(layout.expert_tp() * f64::from(layout.ep))],
            hidden: model.hidden.into(),
            element: training.dtype.wide().bytes(),
        }
    }

    /// The stage in force. A pipeline keeps weights and gradients whole between its micro-batches.
    pub(crate) fn zero_stage(&self) -> u32 {
        match self.layout.pp {
            1 => self.training.zero_stage,
            // DeepSpeed's bf16 optimizer for pipelines shards its state unasked.
            _ if self.training.shards_bf16_pipelines && self.training.dtype == Dtype::Bf16 => 1,
            _ => self.training.zero_stage.min(1),
        }
    }

    pub(crate) fn is_frozen(&self) -> bool {
        self.training.lora_rank > 0
    }

    pub(crate) fn tokens(&self, kind: LayerKind) -> Tokens {
        let inner = f64::from(self.layout.micro_batch) * self.model.seq_of(kind) / f64::from(self.layout.cp);
        let outer = if self.training.sequence_parallel { inner / self.tp.size } else { inner };
        let visits = if kind == LayerKind::Experts { f64::from(self.model.topk) } else { 0.0 };
        Tokens { inner, outer, routed: visits * inner / self.tp.size * self.layout.expert_tp() }
    }

    /// Elements of a layer's attention scores.
    pub(crate) fn scores(&self, kind: LayerKind) -> f64 {
        self.tokens(kind).inner * self.model.keys_scored(kind) * f64::from(self.model.heads) / self.tp.size
    }

    pub(crate) fn local_experts(&self) -> f64 {
        (f64::from(self.model.experts) / f64::from(self.layout.ep)).ceil()
    }

    pub(crate) fn local_vocab(&self) -> f64 {
        (f64::from(self.model.vocab) / (VOCAB_MULTIPLE * self.tp.size)).ceil() * VOCAB_MULTIPLE
    }

    /// This GPU's part of the embedding table, or of the head.
    pub(crate) fn local_table(&self) -> f64 {
        self.local_vocab() * self.model.table_width()
    }

    /// This GPU's part of each matrix of a layer, and how many such matrices it holds.
    pub(crate) fn linears(&self, kind: LayerKind) -> impl Iterator<Item = (Linear, f64)> {
        self.model.linears(kind).map(|linear| match linear.role {
            Role::Expert => (linear.shard(self.layout.expert_tp()), self.local_experts()),
            _ => (linear.shard(self.tp.size), 1.0),
        })
    }

    pub(crate) fn layer_parameters(&self, kind: LayerKind) -> Parameters {
        let mut total = self.table_parameters(self.model.norm_parameters(kind));
        for (linear, copies) in self.linears(kind) {
            let group = usize::from(linear.role == Role::Expert);
            let own = copies * self.model.parameters_of(linear);
            let adapter = copies * f64::from(self.training.lora_rank) * (linear.inputs + linear.outputs);
            total.all[group] += own + adapter;
            total.trained[group] += if self.is_frozen() { adapter } else { own };
            total.linear += own;
        }
        total
    }

    /// Parameters that are never adapted and never in fp8: embeddings, the head and norms.
    pub(crate) fn table_parameters(&self, count: f64) -> Parameters {
        Parameters {
            all: [count, 0.0],
            trained: [if self.is_frozen() { 0.0 } else { count }, 0.0],
            linear: 0.0,
        }
    }
}
