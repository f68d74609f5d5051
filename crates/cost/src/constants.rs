//! The efficiencies and overheads that turn FLOPs and bytes into time.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::Generation;

/// What one generation's kernels reach.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Kernels {
    /// Share of the 16-bit peak that a very large matrix product sustains.
    pub(crate) matmul: f64,
    /// The same for fused attention on long sequences.
    pub(crate) attention: f64,
    /// The same for a product in fp8, against fp8's own peak.
    pub(crate) fp8: Option<f64>,
}

/// Mean relative errors on the measured runs. Those of time are with each run's source left out of the fit.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Errors {
    pub(crate) ampere: f64,
    pub(crate) hopper: f64,
    pub(crate) blackwell: f64,
    pub(crate) worst_source: f64,
    pub(crate) memory: f64,
}

/// The cost model's constants. Public only so that the `fit` example can vary them, through serde.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Constants {
    /// Share of a matrix product's memory traffic that its arithmetic does not hide.
    pub(crate) matmul_traffic: f64,
    /// Outputs that would fit in the idle part of a product's last wave of tiles.
    pub(crate) idle_outputs: f64,
    /// Ramp-up and tail of one kernel.
    pub(crate) kernel_us: f64,
    /// Share of memory bandwidth that element-wise kernels reach.
    pub(crate) stream: f64,
    /// The same for the kernels that pass over unfused attention's scores.
    pub(crate) scores: f64,
    /// Share of the links inside a node that a collective reaches.
    pub(crate) link: f64,
    /// Fixed cost of a collective.
    pub(crate) link_us: f64,
    /// Share of the network that a transfer reaches.
    pub(crate) network: f64,
    /// Latency that each node adds to a collective.
    pub(crate) hop_us: f64,
    /// Fixed cost of a transfer between pipeline ranks.
    pub(crate) transfer_us: f64,
    /// Share of that transfer during which its sender computes nothing.
    pub(crate) sender: f64,
    /// Share of a collective that still shows when it runs beside one kernel.
    pub(crate) beside_matmul: f64,
    /// The same beside a whole forward or backward.
    pub(crate) beside_pass: f64,
    /// Host time to launch a dense layer's forward.
    pub(crate) host_layer_us: f64,
    /// Host time of a backward, in forwards.
    pub(crate) host_backward: f64,
    /// Host time of an MoE layer, in dense layers.
    pub(crate) host_experts: f64,
    /// Host time of a collective for each doubling of its group, which waits for its slowest host.
    pub(crate) host_collective_us: f64,
    /// Fixed cost of a step: data, gradient norm, logging.
    pub(crate) host_step_ms: f64,
    /// Memory traffic of the optimizer step for each parameter.
    pub(crate) optimizer_bytes: f64,
    /// Slowdown for each doubling of the nodes, since all wait for the slowest.
    pub(crate) straggler: f64,
    volta: Kernels,
    turing: Kernels,
    ampere: Kernels,
    hopper: Kernels,
    blackwell: Kernels,
    cdna3: Kernels,
    pub(crate) errors: Errors,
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

    pub(crate) fn kernels(&self, generation: Generation) -> Kernels {
        match generation {
            Generation::Volta => self.volta,
            Generation::Turing => self.turing,
            Generation::Ampere => self.ampere,
            Generation::Hopper => self.hopper,
            Generation::Blackwell => self.blackwell,
            Generation::Cdna3 => self.cdna3,
        }
    }
}
