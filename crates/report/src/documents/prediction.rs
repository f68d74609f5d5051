//! What a prediction adds to the result documents.

use pipeplan_cost::{Footprint, ZeroJob};
use pipeplan_evaluate::Forecast;
use pipeplan_frameworks::Review;
use pipeplan_job::ZeroEstimator;
use serde::Serialize;

/// What one GPU holds at its peak, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is the part of a `Footprint` with the same name")]
pub struct MemoryParts {
    pub weights: u64,
    pub gradients: u64,
    pub optimizer: u64,
    pub activations: u64,
    pub logits: u64,
    pub buffers: u64,
}

impl MemoryParts {
    pub(crate) fn of(footprint: &Footprint) -> Self {
        let [weights, gradients, optimizer, activations, logits, buffers] =
            footprint.parts().map(|(_, bytes)| bytes.0);
        Self { weights, gradients, optimizer, activations, logits, buffers }
    }
}

/// The fullest rank against its GPU.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Memory {
    /// The rank with the highest peak.
    pub rank: u32,
    /// What it has allocated then.
    pub peak_bytes: u64,
    /// What takes that room.
    pub parts: MemoryParts,
    /// The GPU's memory.
    pub capacity_bytes: u64,
    /// That, less headroom for the CUDA context and the allocator.
    pub usable_bytes: u64,
    /// What offload keeps on each node's host.
    pub host_bytes: u64,
    /// The mean relative error of peaks on measured runs of this kind.
    pub uncertainty: f64,
    /// What this job has and no run with a measured peak had, so that the error may be larger.
    pub unmeasured: Vec<&'static str>,
    /// Without a pipeline, the largest micro-batch that fits on these GPUs; 0 if none does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub largest_micro_batch: Option<u32>,
    /// Without a pipeline, the fewest GPUs that hold this micro-batch and make this global batch, if any do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fewest_gpus: Option<u64>,
}

impl Memory {
    pub(crate) fn of(forecast: &Forecast, review: &Review<'_>) -> Self {
        let (workload, (rank, footprint)) = (&forecast.workload, forecast.prediction.fullest());
        let global_batch = review.job.global_batch.get();
        Self {
            rank: rank.0,
            peak_bytes: footprint.total().0,
            parts: MemoryParts::of(&footprint),
            capacity_bytes: forecast.fullest_gpu().capacity().0,
            usable_bytes: forecast.fullest_gpu().usable_bytes().0,
            host_bytes: workload.offloaded_bytes().0,
            uncertainty: workload.memory_accuracy().mean,
            unmeasured: workload.unmeasured_memory(),
            largest_micro_batch: forecast.is_even.then(|| workload.largest_micro_batch()).flatten(),
            fewest_gpus: forecast.is_even.then(|| workload.fewest_gpus(global_batch)).flatten(),
        }
    }
}

/// How fast a job trains, and how far to trust that.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Performance {
    /// When the last action of one run of the schedule ends, before gradients are reduced and applied.
    pub pipeline_time_ms: f64,
    /// Of the whole job.
    pub tokens_per_second: f64,
    /// Model FLOPs, without recomputation, over the data sheet's peak in the job's dtype.
    pub mfu: f64,
    /// Model FLOPs on each GPU in TFLOP/s, as Megatron logs them.
    pub tflops_per_gpu: f64,
    /// The model's parameters.
    pub parameters: u64,
    /// Where the average rank's step goes, largest part first.
    pub breakdown: Vec<Spent>,
    /// The mean relative error of step times on measured runs of this kind whose source was left out of the fit.
    pub uncertainty: f64,
    /// What this job does that no measured run did, so that the error may be larger.
    pub unmeasured: Vec<&'static str>,
    /// The settings that were not given and were taken to be 1, as flags.
    pub assumed: Vec<String>,
}

/// One part of a step.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Spent {
    /// What it goes to.
    pub activity: pipeplan_cost::Activity,
    /// How long it takes.
    pub time_ms: f64,
}

impl Performance {
    pub(crate) fn of(forecast: &Forecast, pipeline_time_ms: f64) -> Self {
        let Forecast { workload, prediction, assumed, .. } = forecast;
        Self {
            pipeline_time_ms,
            tokens_per_second: prediction.tokens_per_second,
            mfu: prediction.mfu,
            tflops_per_gpu: prediction.tflops_per_gpu,
            parameters: workload.model.parameters(),
            breakdown: prediction
                .time
                .iter()
                .map(|&(activity, time)| Spent { activity, time_ms: time.as_ms() })
                .collect(),
            uncertainty: workload.time_accuracy().mean,
            unmeasured: workload.unmeasured(),
            assumed: assumed.iter().map(|key| format!("{} 1", key.flag())).collect(),
        }
    }
}

/// What DeepSpeed's own estimator prints for the job: a fully trained model's state, and no activations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ZeroEstimate {
    /// The ZeRO stage, 2 or 3.
    pub stage: u64,
    /// On each GPU.
    pub gpu_bytes: u64,
    /// On each node's host.
    pub host_bytes: u64,
}

impl ZeroEstimate {
    pub(crate) fn of(review: &Review<'_>) -> Option<Self> {
        let stage = review.job.zero_stage.get().filter(|&stage| stage >= 2)?;
        let zero = ZeroJob::of(&review.job)?;
        let estimate = match (review.job.engine.zero_estimator?, stage) {
            (ZeroEstimator::Early, 2) => zero.legacy_stage2(),
            (_, 2) => zero.stage2(),
            _ => zero.stage3(),
        };
        Some(Self { stage, gpu_bytes: estimate.gpu.0, host_bytes: estimate.host.0 })
    }
}
