//! DeepSpeed's own memory estimators for ZeRO-2 and ZeRO-3, and the host memory that a job needs.

use pipeplan_core::Bytes;
use pipeplan_job::Job;

use crate::constants::Constants;
use crate::footprint::{GIB, bytes};
use crate::shard::Shard;
use crate::{Cluster, Model, Workload};

/// DeepSpeed's default `additional_buffer_factor`.
const BUFFER_FACTOR: f64 = 1.5;
/// A node's host memory over that of its GPUs, where it is not given. Eight GPUs of 80 GB usually come with 2 TB.
const HOST_SHARE: f64 = 3.2;
/// GPUs in a node where nothing says.
const USUAL_NODE: f64 = 8.0;

/// The arguments of DeepSpeed's `estimate_zero2_model_states_mem_needs` and its ZeRO-3 twin.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ZeroJob {
    /// All parameters.
    pub parameters: f64,
    /// The most parameters in one module.
    pub largest_module: f64,
    /// GPUs in use on each node.
    pub gpus_per_node: f64,
    /// Nodes.
    pub nodes: f64,
    /// Whether optimizer state lives on the host.
    pub offload_optimizer: bool,
    /// Whether ZeRO-3's weights live on the host too.
    pub offload_params: bool,
    /// Whether ZeRO-3 shards the model while building it.
    pub zero_init: bool,
    /// The safety factor on host memory.
    pub buffer_factor: f64,
}

/// Weights, gradients and Adam state of a fully trained model; no activations, buckets or CUDA context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ZeroEstimate {
    /// On each GPU.
    pub gpu: Bytes,
    /// On each node's host.
    pub host: Bytes,
}

impl ZeroJob {
    /// A job with sharded initialisation and no offload.
    pub fn new(parameters: f64, largest_module: f64, gpus_per_node: f64, nodes: f64) -> ZeroJob {
        ZeroJob {
            parameters,
            largest_module,
            gpus_per_node,
            nodes,
            offload_optimizer: false,
            offload_params: false,
            zero_init: true,
            buffer_factor: BUFFER_FACTOR,
        }
    }

    /// The job as the estimators see it, if they cover it: a known model, and no split but ZeRO's.
    pub fn of(job: &Job) -> Option<ZeroJob> {
        let (model, gpus) = (Model::shape(job).ok()?, job.gpus.get()? as f64);
        let node = match job.gpus_per_node.get().map(|each| each as f64) {
            Some(stated) => stated,
            None => Cluster::of(job).map_or(USUAL_NODE, |cluster| cluster.gpus_per_node.into()),
        };
        let nodes = (gpus / node).ceil();
        let zero = ZeroJob {
            offload_optimizer: job.offload_optimizer.value_or(false).ok()?,
            offload_params: job.offload_params.value_or(false).ok()?,
            zero_init: job.zero_init.value_or(true).ok()?,
            ..ZeroJob::new(model.parameters() as f64, model.largest_module() as f64, gpus / nodes, nodes)
        };
        (job.dp.get() == job.gpus.get() && job.ep.value_or(1_u64) == Ok(1)).then_some(zero)
    }

    /// The ZeRO-2 estimate, as from DeepSpeed 0.14.3.
    pub fn stage2(&self) -> ZeroEstimate {
        let (parameters, gpus) = (self.parameters, self.gpus_per_node * self.nodes);
        if self.offload_optimizer {
            self.estimate(2.0 * parameters, parameters * (4.0 * gpus).max(16.0))
        } else {
            self.estimate(2.0 * parameters + 18.0 * parameters / gpus, 4.0 * parameters * self.gpus_per_node)
        }
    }

    /// The ZeRO-2 estimate before DeepSpeed 0.14.3, which counted whole 16-bit gradients.
    pub fn legacy_stage2(&self) -> ZeroEstimate {
        let sharded = 16.0 * self.parameters / (self.gpus_per_node * self.nodes);
        let current = self.stage2();
        if self.offload_optimizer {
            current
        } else {
            ZeroEstimate { gpu: bytes(4.0 * self.parameters + sharded), ..current }
        }
    }

    /// The ZeRO-3 estimate.
    pub fn stage3(&self) -> ZeroEstimate {
        let on_host = self.offloaded_bytes();
        let gpu = 4.0 * self.largest_module
            + (18.0 - on_host) * self.parameters / (self.gpus_per_node * self.nodes);
        // While the model is built, each process holds it in fp32: whole, or one module at a time.
        let building =
            4.0 * self.gpus_per_node * if self.zero_init { self.largest_module } else { self.parameters };
        // In DeepSpeed's order of operations, so that it rounds to the same byte.
        let offloaded = self.parameters * on_host * self.nodes.recip();
        self.estimate(gpu, if self.zero_init && on_host > 0.0 { offloaded } else { offloaded.max(building) })
    }

    /// Bytes of each parameter that ZeRO-3 keeps on the host.
    fn offloaded_bytes(&self) -> f64 {
        match (self.offload_optimizer, self.offload_params) {
            (true, true) => 18.0,
            (true, false) => 16.0,
            (false, true) => 2.0,
            (false, false) => 0.0,
        }
    }

    fn estimate(&self, gpu: f64, host: f64) -> ZeroEstimate {
        ZeroEstimate { gpu: bytes(gpu), host: bytes(host * self.buffer_factor) }
    }
}

impl Workload {
    /// Whether a node can hold what is offloaded. One whose memory is not known is taken for a usual one.
    pub fn suits_its_host(&self) -> bool {
        let gpus = f64::from(self.cluster.gpus_per_node).min(self.layout.gpus());
        let usual = HOST_SHARE * gpus * self.cluster.gpu.memory_gib;
        self.offloaded_bytes() <= bytes(self.cluster.host_memory_gib.unwrap_or(usual) * GIB)
    }

    /// What offload keeps in each node's host memory, with DeepSpeed's safety factor. Unlike its estimators,
    /// this knows that frozen weights have no gradients or optimizer state.
    pub fn offloaded_bytes(&self) -> Bytes {
        let (model, training) = (&self.model, &self.training);
        let shard = Shard::new(self, &self.cluster, Constants::fitted());
        let all = model.parameters() as f64;
        let adapters = model.adapter_parameters(training.lora_rank, training.lora_targets);
        let trained = if shard.is_frozen() { adapters as f64 } else { all };
        let optimizer = 16.0 * trained * training.offloaded();
        let weights = if shard.offloads_params() { shard.element * all } else { 0.0 };
        let replicas = if shard.zero_stage == 0 { f64::from(self.layout.dp) } else { 1.0 };
        bytes(BUFFER_FACTOR * replicas * (optimizer + weights) / shard.device.nodes())
    }
}
