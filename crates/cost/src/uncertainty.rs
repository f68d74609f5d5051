//! How far a prediction can be trusted.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use pipeplan_core::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Dtype, Fit, Generation, GradientStorage, Optimizer, Set, Workload};

/// The allocator reserves up to this much more than the usable memory allows for.
const FRAGMENTATION: f64 = 0.04;

/// Four in five normal errors are smaller than this many times their mean size.
const RANGE_IN_MEANS: f64 = 1.6;

/// Jobs whose predictions err alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A dense model whose state lies in flat buffers or buckets.
    Dense,
    /// A model with experts or recurrent mixers.
    Sparse,
    /// A dense model in plain PyTorch, with the whole state on each GPU.
    Unsharded,
    /// The same under FSDP.
    Sharded,
    /// A job that has something which no measured run has.
    Unmeasured,
}

impl Kind {
    /// The word under which a calibration stores it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dense => "dense",
            Self::Sparse => "sparse",
            Self::Unsharded => "unsharded",
            Self::Sharded => "sharded",
            Self::Unmeasured => "unmeasured",
        }
    }
}

/// The errors of one kind of job, on measured runs whose source was left out of the fit.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Accuracy {
    /// The mean relative error.
    pub mean: f64,
    /// Four in five of the runs lie within this factor of their prediction, either way.
    pub factor: f64,
}

impl Accuracy {
    /// The range around a prediction.
    pub fn range(self, predicted: f64) -> [f64; 2] {
        [predicted / self.factor, predicted * self.factor]
    }
}

#[derive(Deserialize)]
struct Errors {
    time: BTreeMap<Kind, Accuracy>,
    memory: BTreeMap<Kind, Accuracy>,
}

static ERRORS: LazyLock<Errors> = LazyLock::new(|| {
    toml::from_str(include_str!("../data/errors.toml")).expect("the tests read the embedded errors")
});

impl Workload {
    /// The kind of job that this is, whatever no measured run has.
    pub fn kind(&self) -> Kind {
        match self.training.storage() {
            _ if self.is_sparse() => Kind::Sparse,
            GradientStorage::Tensors if self.training.zero_stage >= 2 => Kind::Sharded,
            GradientStorage::Tensors => Kind::Unsharded,
            _ => Kind::Dense,
        }
    }

    /// How far its step time may be off.
    pub fn time_accuracy(&self) -> Accuracy {
        let calibration = self
            .cluster
            .calibration
            .as_ref()
            .filter(|it| it.kinds.iter().any(|kind| kind == self.kind().name()));
        match calibration.and_then(|calibration| calibration.error) {
            Some(mean) => Accuracy { mean, factor: (RANGE_IN_MEANS * mean).exp() },
            None => ERRORS.time[&if self.unmeasured().is_empty() { self.kind() } else { Kind::Unmeasured }],
        }
    }

    /// How far its peak memory may be off.
    pub fn memory_accuracy(&self) -> Accuracy {
        ERRORS.memory[&if self.unmeasured_memory().is_empty() { self.kind() } else { Kind::Unmeasured }]
    }

    /// The highest predicted peak that leaves room for the top of its range, and for fragmentation.
    pub fn comfortable_bytes(&self) -> Bytes {
        self.cluster.gpu.usable_bytes().scaled(1.0 / (self.memory_accuracy().factor + FRAGMENTATION))
    }

    /// Whether it fits, if this is its predicted peak.
    pub fn fit(&self, peak: Bytes) -> Fit {
        let usable = self.cluster.gpu.usable_bytes();
        if peak > usable.scaled(self.memory_accuracy().factor) {
            Fit::TooLarge
        } else if peak > usable {
            Fit::Borderline
        } else if peak > self.comfortable_bytes() {
            Fit::Close
        } else {
            Fit::Comfortable
        }
    }

    /// What this job has and no run with a measured step time had, as noun phrases.
    pub fn unmeasured(&self) -> Vec<&'static str> {
        use Generation::{Ampere, Blackwell, BlackwellUltra, Hopper};
        let Workload { cluster, training, layout, .. } = self;
        let is_measured = matches!(cluster.gpu.generation, Ampere | Hopper | Blackwell | BlackwellUltra);
        let offloads = training.offload_activations > 0.0 || training.offload_modules != Set::default();
        self.with_never_measured([
            (!is_measured, "this generation of GPU"),
            (is_measured && cluster.gpu.link_gbs < 100.0 && layout.gpus() > 1.0, "GPUs linked by PCIe"),
            (cluster.is_mixed(), "GPUs of several kinds"),
            (training.dtype == Dtype::Fp32, "fp32"),
            (offloads, "offloaded activations"),
            (training.optimizer == Optimizer::Muon, "Muon"),
        ])
    }

    /// The same for runs with a measured peak.
    pub fn unmeasured_memory(&self) -> Vec<&'static str> {
        let Workload { training, layout, .. } = self;
        self.with_never_measured([
            (layout.pp > 1 && training.zero_stage >= 2, "sharded gradients in a pipeline"),
            (training.offload_activations > 0.0, "whole layers offloaded"),
            (
                self.is_sparse() && self.training.zero_stage == 3,
                "sharded weights beside experts or recurrent mixers",
            ),
        ])
    }

    fn is_sparse(&self) -> bool {
        self.model.experts > 0 || self.model.is_recurrent()
    }

    fn with_never_measured<const N: usize>(&self, features: [(bool, &'static str); N]) -> Vec<&'static str> {
        let Workload { model, training, .. } = self;
        let never = [
            (
                training.zero_stage >= 2 && training.storage() != GradientStorage::Tensors,
                "ZeRO-2 or ZeRO-3 outside FSDP",
            ),
            (training.offload_optimizer || training.offload_params, "offloaded state"),
            (self.is_sparse() && !training.fused_kernels, "eager kernels for experts or recurrent mixers"),
            (model.decoder_layers > 0, "an encoder"),
            (model.index_topk > 0, "sparse attention"),
            (model.vision_tokens > 0, "images"),
        ];
        features.into_iter().chain(never).filter_map(|(has, feature)| has.then_some(feature)).collect()
    }
}
