//! The efficiencies and overheads that turn FLOPs and bytes into time.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::Generation;

/// What one generation's kernels reach.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Kernels {
    /// Share of the 16-bit peak that a very large matrix product sustains.
    pub matmul: f64,
    /// The same for a product in fp8, against fp8's own peak.
    pub fp8: Option<f64>,
    /// The same for the vendor's fused attention on long sequences.
    pub attention: f64,
    /// The same for FlashAttention-2, which uses nothing that came after Ampere.
    pub flash2: f64,
    /// The power limit over the peak of the part that these shares are for.
    pub watts_per_tflop: f64,
}

/// The cost model's constants. [`Estimator::with_constants`](crate::Estimator::with_constants) predicts under any others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Constants {
    /// Share of a matrix product's memory traffic that its arithmetic does not hide.
    pub matmul_traffic: f64,
    /// Outputs that would fit in the idle part of a product's last wave of tiles.
    pub idle_outputs: f64,
    /// Speed of a grouped product, against a plain one.
    pub grouped: f64,
    /// Speed of LoRA's thin products, against an element-wise kernel on the same bytes.
    pub thin: f64,
    /// Speed of an fp8 product with a scale for each row, against one with a scale for each tensor.
    pub fp8_rowwise: f64,
    /// The same with a scale for each block, applied in software.
    pub fp8_blockwise: f64,
    /// The same with MXFP8's scales, which the hardware applies.
    pub fp8_mx: f64,
    /// Bytes moved to cast one element to fp8, beyond what a fused kernel moves anyway.
    pub fp8_cast_bytes: f64,
    /// Bytes moved to restore one quantised weight.
    pub dequantise_bytes: f64,
    /// Speed of the first FlashAttention, against the second.
    pub flash1: f64,
    /// The sequence length at which fused attention reaches half its rate.
    pub attention_half_seq: f64,
    /// The exponent with which sustained speed follows the power limit.
    pub power: f64,
    /// Ramp-up and tail of one kernel.
    pub kernel_us: f64,
    /// Share of memory bandwidth that element-wise kernels reach.
    pub stream: f64,
    /// The same for the kernels that pass over unfused attention's scores.
    pub scores: f64,
    /// Speed of a Mamba or DeltaNet scan, against an element-wise kernel on the same bytes.
    pub scan: f64,
    /// Share of the links inside a node that a collective reaches.
    pub link: f64,
    /// Fixed cost of a collective.
    pub link_us: f64,
    /// Share of the network that a transfer reaches.
    pub network: f64,
    /// Latency that each node adds to a collective.
    pub hop_us: f64,
    /// Speed of a plain all-to-all, against a ring on the same wires.
    pub all_to_all: f64,
    /// The same for DeepEP's and HybridEP's exchange.
    pub dispatch: f64,
    /// Fixed cost of that exchange.
    pub dispatch_us: f64,
    /// Tokens of the busiest GPU's experts beyond the mean, for each unit of the root of ln ep.
    pub imbalance: f64,
    /// Fixed cost of a transfer between pipeline ranks.
    pub transfer_us: f64,
    /// Share of the wire that it reaches, against a collective, which has more channels.
    pub transfer: f64,
    /// Share of that transfer during which its sender computes nothing.
    pub sender: f64,
    /// The same where a rank has several stages, and so sends in the background.
    pub sender_looped: f64,
    /// Share of a collective that still shows when it runs beside one kernel.
    pub beside_matmul: f64,
    /// The same for a step of a context-parallel ring beside attention.
    pub beside_attention: f64,
    /// The same beside a whole forward or backward.
    pub beside_pass: f64,
    /// Host time to launch a dense layer's forward.
    pub host_layer_us: f64,
    /// Host time of a backward, in forwards.
    pub host_backward: f64,
    /// Host time of routing and experts, in dense layers.
    pub host_experts: f64,
    /// Time that a GPU stands idle when its host has to wait for the routing.
    pub host_sync_us: f64,
    /// Host time of an eager layer, in fused ones.
    pub host_eager: f64,
    /// Host time of an fp8 layer, in 16-bit ones.
    pub host_fp8: f64,
    /// Host time to gather or scatter a sharded layer, in dense layers.
    pub host_sharding: f64,
    /// Share of the host time that is left under CUDA graphs.
    pub host_graphs: f64,
    /// Host time of a collective for each doubling of its group, which waits for its slowest host.
    pub host_collective_us: f64,
    /// Fixed cost of a step: data, gradient norm, logging.
    pub host_step_ms: f64,
    /// Memory traffic of the optimizer step for each parameter.
    pub optimizer_bytes: f64,
    /// Slowdown for each doubling of the replicas, since all wait for the slowest.
    pub straggler: f64,
    /// What each doubling of tp adds to that.
    pub straggler_tp: f64,
    volta: Kernels,
    turing: Kernels,
    ampere: Kernels,
    ada: Kernels,
    hopper: Kernels,
    blackwell: Kernels,
    blackwell_ultra: Kernels,
    cdna3: Kernels,
    cdna4: Kernels,
}

impl Constants {
    /// The constants that pipeplan ships.
    pub fn fitted() -> &'static Constants {
        static FITTED: LazyLock<Constants> = LazyLock::new(|| {
            toml::from_str(include_str!("../data/constants.toml"))
                .expect("the tests read the embedded constants")
        });
        &FITTED
    }

    /// These constants with some set anew, each named as in `link` or `hopper.matmul`. `None` if a name is unknown.
    pub fn with<'n>(&self, values: impl IntoIterator<Item = (&'n str, f64)>) -> Option<Constants> {
        let mut all = toml::Value::try_from(self).ok()?;
        for (name, value) in values {
            *name.split('.').try_fold(&mut all, |table, key| table.get_mut(key))? = value.into();
        }
        all.try_into().ok()
    }

    pub(crate) fn all_kernels_mut(&mut self) -> [&mut Kernels; 9] {
        let Self { volta, turing, ampere, ada, hopper, blackwell, blackwell_ultra, cdna3, cdna4, .. } = self;
        [volta, turing, ampere, ada, hopper, blackwell, blackwell_ultra, cdna3, cdna4]
    }

    /// What this generation's kernels reach.
    pub fn kernels(&self, generation: Generation) -> Kernels {
        match generation {
            Generation::Volta => self.volta,
            Generation::Turing => self.turing,
            Generation::Ampere => self.ampere,
            Generation::Ada => self.ada,
            Generation::Hopper => self.hopper,
            Generation::Blackwell => self.blackwell,
            Generation::BlackwellUltra => self.blackwell_ultra,
            Generation::Cdna3 => self.cdna3,
            Generation::Cdna4 => self.cdna4,
        }
    }
}
