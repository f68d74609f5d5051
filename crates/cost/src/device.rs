//! Seconds for one kernel or one collective.

use crate::constants::Constants;
use crate::{AttentionKernel, Cluster, Dtype, Fp8Recipe, Layout, Workload};

const MICRO: f64 = 1e-6;
const GIGA: f64 = 1e9;
const TERA: f64 = 1e12;
/// A deeper product with few outputs is split along its depth, which fills the GPU again.
const SPLIT_DEPTH: f64 = 16384.0;
/// Fused attention is tuned for heads this wide, and is slower on narrower ones.
const ATTENTION_HEAD_DIM: f64 = 128.0;

/// No kernel sustains more than this share of the peak, however much power it may draw.
const MOST_SHARE: f64 = 0.92;

/// A cluster's data sheet scaled to what software achieves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Device<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) constants: &'a Constants,
    /// The shares of the peak that 16-bit products, fp8 products and fused attention reach.
    matmul: f64,
    fp8: f64,
    attention: f64,
    /// GPUs of this job that one set of fast links joins.
    domain: f64,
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

/// Matrix products that are launched together.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Product {
    pub(crate) dtype: Dtype,
    pub(crate) flops: f64,
    /// The length of the sums.
    pub(crate) depth: f64,
    pub(crate) bytes: f64,
    pub(crate) kernels: f64,
    /// Whether it has several matrices, with sizes that only the routing decides.
    pub(crate) is_grouped: bool,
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
    pub(crate) fn new(workload: &'a Workload, cluster: &'a Cluster, constants: &'a Constants) -> Self {
        let Workload { training, layout, .. } = workload;
        // TF32 came with bf16, in Ampere.
        let tf32 = training.tf32 && cluster.gpu.supports(Dtype::Bf16);
        let (kernels, gpus) = (constants.kernels(cluster.gpu.generation), layout.gpus());
        // Under load a GPU lowers its clock until it meets its power limit.
        let power = cluster
            .gpu
            .watts_per_tflop
            .map_or(1.0, |watts| (watts / kernels.watts_per_tflop).powf(constants.power));
        let sustained = |share: f64| (share * power).min(MOST_SHARE);
        let recipe = match training.fp8_recipe {
            Fp8Recipe::Tensorwise => 1.0,
            Fp8Recipe::Rowwise => constants.fp8_rowwise,
            Fp8Recipe::Blockwise => constants.fp8_blockwise,
            Fp8Recipe::Mxfp8 => constants.fp8_mx,
        };
        let attention = match training.attention_kernel {
            AttentionKernel::Flash1 => kernels.flash2 * constants.flash1,
            AttentionKernel::Flash2 => kernels.flash2,
            AttentionKernel::Flash3 | AttentionKernel::Cudnn => kernels.attention,
        };
        Device {
            cluster,
            constants,
            matmul: sustained(kernels.matmul),
            fp8: sustained(kernels.fp8.unwrap_or(kernels.matmul)) * recipe,
            attention: sustained(attention),
            domain: cluster.domain_for(gpus),
            gpus,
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
    pub(crate) fn matmul(&self, Product { dtype, flops, depth, bytes, kernels, is_grouped }: Product) -> f64 {
        let flops = flops + kernels * 2.0 * depth.min(SPLIT_DEPTH) * self.constants.idle_outputs;
        let share = if dtype == Dtype::Fp8 { self.fp8 } else { self.matmul };
        let share = share * if is_grouped { self.constants.grouped } else { 1.0 };
        let (arithmetic, traffic) = (flops / (self.peak(dtype) * share), bytes / self.bandwidth());
        (arithmetic + self.constants.matmul_traffic * traffic).max(traffic) + self.launches(kernels)
    }

    pub(crate) fn fused_attention(&self, dtype: Dtype, flops: f64, seq: f64, head_dim: f64) -> f64 {
        let narrow = (head_dim / ATTENTION_HEAD_DIM).min(1.0).sqrt().sqrt();
        let share = self.attention * narrow * seq / (seq + self.constants.attention_half_seq);
        flops / (self.peak(dtype) * share) + self.launches(1.0)
    }

    /// Products whose shapes are not known.
    pub(crate) fn plain_products(&self, dtype: Dtype, flops: f64) -> f64 {
        flops / (self.peak(dtype) * self.matmul)
    }

    /// Unfused attention's batched products, and the kernels that pass over its scores.
    pub(crate) fn unfused_attention(&self, dtype: Dtype, flops: f64, bytes: f64) -> f64 {
        let traffic = bytes / (self.bandwidth() * self.constants.scores);
        self.plain_products(dtype, flops) + traffic + self.launches(4.0)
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
        self.constants.link_us * MICRO + near.max(far) / self.constants.all_to_all
    }

    /// An exchange that sends a token once to each node that holds some of its `topk` experts, and from there once to
    /// each such GPU. The tokens of a GPU have this many bytes.
    pub(crate) fn dispatch(&self, group: Group, bytes: f64, topk: f64) -> f64 {
        let local = self.members_in_node(group);
        let reached = |places: f64| (places - 1.0) * (1.0 - (1.0 - 1.0 / places).powf(topk));
        let (near, far) =
            (reached(group.size) / self.link(local), reached(group.size / local) / self.network());
        self.constants.dispatch_us * MICRO + bytes * near.max(far) / self.constants.dispatch
    }

    /// Bytes from one GPU to another, inside a node or across the network.
    pub(crate) fn transfer(&self, bytes: f64, crosses_nodes: bool) -> f64 {
        self.constants.transfer_us * MICRO
            + bytes / self.constants.transfer / if crosses_nodes { self.network() } else { self.link(2.0) }
    }

    /// The factor by which waiting for the slowest replica stretches all work. A replica whose GPUs wait for each
    /// other in every block is as slow as the worst of them, so tensor parallelism widens the spread.
    pub(crate) fn stragglers(&self, layout: &Layout) -> f64 {
        let spread = self.constants.straggler + self.constants.straggler_tp * f64::from(layout.tp).log2();
        1.0 + spread * f64::from(layout.dp).log2()
    }

    pub(crate) fn nodes(&self) -> f64 {
        (self.gpus / self.gpus_per_node()).ceil().max(1.0)
    }

    pub(crate) fn gpus_per_node(&self) -> f64 {
        f64::from(self.cluster.gpus_per_node).min(self.gpus)
    }

    pub(crate) fn domain(&self) -> f64 {
        self.domain
    }

    fn members_in_node(&self, group: Group) -> f64 {
        let (node, span) = (self.domain, group.size * group.stride);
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
