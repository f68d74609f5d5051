//! Seconds for one kernel or one collective.

use crate::constants::{Constants, Kernels};
use crate::{Cluster, Dtype, Workload};

const MICRO: f64 = 1e-6;
const GIGA: f64 = 1e9;
const TERA: f64 = 1e12;
/// A deeper product with few outputs is split along its depth, which fills the GPU again.
const SPLIT_DEPTH: f64 = 16384.0;
/// Fused attention reaches half its rate at this sequence length, where its tiles are few and mostly masked.
const ATTENTION_HALF_RATE_SEQ: f64 = 384.0;
/// Fused attention is tuned for heads this wide, and is slower on narrower ones.
const ATTENTION_HEAD_DIM: f64 = 128.0;

/// A cluster's data sheet scaled to what software achieves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Device<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) constants: &'a Constants,
    kernels: Kernels,
    /// GPUs in the whole job.
    gpus: f64,
    /// Whether fp32 products use the tensor cores.
    tf32: bool,
}

/// GPUs that communicate: `size` of them, whose ranks are `stride` apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Group {
    pub(crate) size: f64,
    pub(crate) stride: f64,
}

/// A group's slowest path.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ring {
    pub(crate) size: f64,
    bytes_per_second: f64,
    latency: f64,
}

impl Ring {
    /// An all-gather or a reduce-scatter whose whole tensor has this many bytes.
    pub(crate) fn gather(&self, bytes: f64) -> f64 {
        if self.size <= 1.0 || bytes <= 0.0 {
            return 0.0;
        }
        self.latency + bytes * (1.0 - 1.0 / self.size) / self.bytes_per_second
    }

    pub(crate) fn all_reduce(&self, bytes: f64) -> f64 {
        self.gather(2.0 * bytes)
    }
}

/// What shows of `transfer` seconds that run beside `compute` seconds; they compete for a `residual` share.
pub(crate) fn exposed(transfer: f64, compute: f64, residual: f64) -> f64 {
    transfer - (1.0 - residual) * transfer.min(compute)
}

impl<'a> Device<'a> {
    pub(crate) fn new(workload: &'a Workload, constants: &'a Constants) -> Self {
        let Workload { cluster, training, layout, .. } = workload;
        // TF32 came with bf16, in Ampere.
        let tf32 = training.tf32 && cluster.gpu.supports(Dtype::Bf16);
        Device {
            cluster,
            constants,
            kernels: constants.kernels(cluster.gpu.generation),
            gpus: layout.gpus(),
            tf32,
        }
    }

    /// Data-sheet FLOP/s for matrix products in this type.
    pub(crate) fn peak(&self, dtype: Dtype) -> f64 {
        let gpu = &self.cluster.gpu;
        TERA * match dtype {
            Dtype::Fp8 => gpu.fp8_tflops.unwrap_or(gpu.tflops),
            Dtype::Fp16 | Dtype::Bf16 => gpu.tflops,
            Dtype::Fp32 if self.tf32 => gpu.tflops / 2.0,
            Dtype::Fp32 => gpu.fp32_tflops,
        }
    }

    /// A matrix product that sums over `depth`. A thin one moves more bytes for each FLOP, and one with few
    /// outputs leaves more of the GPU idle in its last wave of tiles.
    pub(crate) fn matmul(&self, dtype: Dtype, flops: f64, depth: f64, bytes: f64) -> f64 {
        let flops = flops + 2.0 * depth.min(SPLIT_DEPTH) * self.constants.idle_outputs;
        let share = self.kernels.fp8.filter(|_| dtype == Dtype::Fp8).unwrap_or(self.kernels.matmul);
        let (arithmetic, traffic) = (flops / (self.peak(dtype) * share), bytes / self.bandwidth());
        (arithmetic + self.constants.matmul_traffic * traffic).max(traffic) + self.launches(1.0)
    }

    pub(crate) fn fused_attention(&self, dtype: Dtype, flops: f64, seq: f64, head_dim: f64) -> f64 {
        let narrow = (head_dim / ATTENTION_HEAD_DIM).min(1.0).sqrt().sqrt();
        let share = self.kernels.attention * narrow * seq / (seq + ATTENTION_HALF_RATE_SEQ);
        flops / (self.peak(dtype) * share) + self.launches(1.0)
    }

    /// Unfused attention's batched products, and the kernels that pass over its scores.
    pub(crate) fn unfused_attention(&self, dtype: Dtype, flops: f64, bytes: f64) -> f64 {
        let traffic = bytes / (self.bandwidth() * self.constants.scores);
        flops / (self.peak(dtype) * self.kernels.matmul) + traffic + self.launches(4.0)
    }

    /// Element-wise kernels that together read and write this many bytes.
    pub(crate) fn stream(&self, bytes: f64, kernels: f64) -> f64 {
        bytes / (self.bandwidth() * self.constants.stream) + self.launches(kernels)
    }

    /// A copy between the GPU and its host.
    pub(crate) fn host_copy(&self, bytes: f64) -> f64 {
        bytes / (self.cluster.gpu.host_link_gbs * GIGA * self.constants.link)
    }

    /// A ring enters each node through the network cards of all its members there.
    pub(crate) fn ring(&self, group: Group) -> Ring {
        let local = self.members_in_node(group);
        let mut ring = Ring {
            size: group.size,
            bytes_per_second: self.link(local),
            latency: self.constants.link_us * MICRO,
        };
        if local < group.size {
            ring.bytes_per_second = ring.bytes_per_second.min(local * self.network());
            ring.latency += self.constants.hop_us * MICRO * group.size / local;
        }
        ring
    }

    /// An all-to-all in which each GPU spreads this many bytes evenly over the group.
    pub(crate) fn all_to_all(&self, group: Group, bytes: f64) -> f64 {
        if group.size <= 1.0 {
            return 0.0;
        }
        let (local, each) = (self.members_in_node(group), bytes / group.size);
        let (near, far) =
            (each * (local - 1.0) / self.link(local), each * (group.size - local) / self.network());
        self.constants.link_us * MICRO + near.max(far)
    }

    /// Bytes from one GPU to another, inside a node or across the network.
    pub(crate) fn transfer(&self, bytes: f64, crosses_nodes: bool) -> f64 {
        self.constants.transfer_us * MICRO
            + bytes / if crosses_nodes { self.network() } else { self.link(2.0) }
    }

    /// The factor by which waiting for the slowest node stretches all work.
    pub(crate) fn stragglers(&self) -> f64 {
        1.0 + self.constants.straggler * self.nodes().log2()
    }

    pub(crate) fn nodes(&self) -> f64 {
        (self.gpus / self.gpus_per_node()).ceil().max(1.0)
    }

    pub(crate) fn gpus_per_node(&self) -> f64 {
        f64::from(self.cluster.gpus_per_node).min(self.gpus)
    }

    fn members_in_node(&self, group: Group) -> f64 {
        let (node, span) = (self.gpus_per_node(), group.size * group.stride);
        if span > node || self.gpus <= node || node % span == 0.0 {
            return (node / group.stride).floor().clamp(1.0, group.size.max(1.0));
        }
        // Groups that do not tile a node: some straddle two, and all wait for those.
        (group.size / 2.0).floor().max(1.0)
    }

    fn link(&self, members: f64) -> f64 {
        let gpu = &self.cluster.gpu;
        gpu.link_gbs.min(gpu.peer_gbs * (members - 1.0).max(1.0)) * GIGA * self.constants.link
    }

    fn network(&self) -> f64 {
        self.cluster.network_gbps / 8.0 * GIGA * self.constants.network
    }

    fn bandwidth(&self) -> f64 {
        self.cluster.gpu.memory_gbs * GIGA
    }

    fn launches(&self, kernels: f64) -> f64 {
        kernels * self.constants.kernel_us * MICRO
    }
}
