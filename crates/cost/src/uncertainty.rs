//! How far a prediction can be trusted.

use crate::{Constants, Dtype, Generation, Recompute, Workload};

impl Workload {
    /// The mean relative error of step times on this generation of GPUs, each source of measured runs left out
    /// of the fit in turn. For a generation without runs, the largest such error.
    pub fn time_uncertainty(&self) -> f64 {
        let errors = &Constants::fitted().errors;
        match self.cluster.gpu.generation {
            Generation::Ampere => errors.ampere,
            Generation::Hopper => errors.hopper,
            Generation::Blackwell => errors.blackwell,
            _ => errors.worst_source,
        }
    }

    /// The mean relative error of peak memory on the measured runs.
    pub fn memory_uncertainty() -> f64 {
        Constants::fitted().errors.memory
    }

    /// What this job has and no run with a measured step time had, as noun phrases.
    pub fn unmeasured(&self) -> Vec<&'static str> {
        let Workload { cluster, training, layout, .. } = self;
        let generation = cluster.gpu.generation;
        let is_measured =
            matches!(generation, Generation::Ampere | Generation::Hopper | Generation::Blackwell);
        self.with_never_measured([
            (!is_measured, "this generation of GPU"),
            (is_measured && cluster.gpu.link_gbs < 100.0 && layout.gpus() > 1.0, "GPUs linked by PCIe"),
            (generation == Generation::Ampere && training.flash_attention, "flash attention on Ampere"),
            (generation == Generation::Hopper && training.dtype != Dtype::Fp8, "16-bit products on Hopper"),
        ])
    }

    /// The same for runs with a measured peak.
    pub fn unmeasured_memory(&self) -> Vec<&'static str> {
        self.with_never_measured([
            (self.model.experts > 0, "experts"),
            (self.training.dtype == Dtype::Fp8, "fp8"),
        ])
    }

    fn with_never_measured<const N: usize>(&self, features: [(bool, &'static str); N]) -> Vec<&'static str> {
        let Workload { model, training, layout, .. } = self;
        let never = [
            (training.dtype == Dtype::Fp32, "fp32"),
            (!training.fused_kernels, "eager kernels"),
            (training.zero_stage >= 2 && layout.pp == 1, "ZeRO beyond stage 1"),
            (training.offload_optimizer || training.offload_params, "offload"),
            (
                training.selective_ops && training.recompute == Recompute::Selective,
                "recomputation by operator",
            ),
            (training.lora_rank > 0, "LoRA"),
            (model.kv_lora_rank > 0, "latent attention"),
            (model.decoder_layers > 0, "an encoder"),
        ];
        features.into_iter().chain(never).filter_map(|(has, feature)| has.then_some(feature)).collect()
    }
}
