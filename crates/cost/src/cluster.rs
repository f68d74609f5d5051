//! A GPU, and the nodes and network around it.

use std::sync::Arc;

use pipeplan_core::{Bytes, Rank};
use pipeplan_diagnostics::Missing;
use pipeplan_job::{Job, Key, Preset};

use crate::calibration::Calibration;
use crate::settings::{size, size_or};
use crate::{Dtype, Error, Generation};

/// A GPU's data sheet. Link speeds are per GPU and one way.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gpu {
    /// Whose kernel efficiencies apply.
    pub generation: Generation,
    /// Dense 16-bit TFLOP/s.
    pub tflops: f64,
    /// Dense fp8 TFLOP/s, if it has fp8.
    pub fp8_tflops: Option<f64>,
    /// TFLOP/s in fp32, without tensor cores.
    pub fp32_tflops: f64,
    /// Memory in GiB, less what the driver keeps: the total that PyTorch reports.
    pub memory_gib: f64,
    /// Memory bandwidth, in GB/s.
    pub memory_gbs: f64,
    /// To the other GPUs of its node together, in GB/s.
    pub link_gbs: f64,
    /// To any one of them, in GB/s: less than `link_gbs` in a mesh without a switch.
    pub peer_gbs: f64,
    /// To the host's memory, in GB/s.
    pub host_link_gbs: f64,
    /// The power that it may draw for each TFLOP/s of its peak, if known.
    pub watts_per_tflop: Option<f64>,
    /// What jobs on this cluster hold beyond their prediction, in GiB.
    pub extra_memory_gib: f64,
}

/// Nodes of GPUs. Where the pipeline's ranks have different ones, the fields describe those with the least memory.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cluster {
    /// The GPU.
    pub gpu: Gpu,
    /// GPUs that share fast links.
    pub gpus_per_node: u32,
    /// GPUs that fast links join, where they reach beyond a node; else 0.
    pub nvlink_domain: u32,
    /// Network between nodes, in Gb/s for each GPU.
    pub network_gbps: f64,
    /// Memory of a node's host in GiB, if known.
    pub host_memory_gib: Option<f64>,
    pub(crate) calibration: Option<Arc<Calibration>>,
    /// The nodes of each pipeline rank, if the job lists them; else empty.
    pub by_rank: Vec<Cluster>,
}

impl Gpu {
    /// Whether it has matrix products in this type.
    pub fn supports(&self, dtype: Dtype) -> bool {
        match dtype {
            Dtype::Fp8 => self.fp8_tflops.is_some(),
            Dtype::Bf16 => !matches!(self.generation, Generation::Volta | Generation::Turing),
            Dtype::Fp16 | Dtype::Fp32 => true,
        }
    }
}

impl Cluster {
    /// The GPUs of a job of this size that share fast links. A job takes the same count of nodes from each rack.
    pub(crate) fn domain_for(&self, gpus: f64) -> f64 {
        let (node, rack) = (f64::from(self.gpus_per_node), f64::from(self.nvlink_domain));
        if gpus <= rack.max(node) {
            return gpus;
        }
        let mut sizes = (1..=(rack / node).min(1024.0) as u32).rev().map(|nodes| f64::from(nodes) * node);
        sizes.find(|size| gpus % size == 0.0).unwrap_or(node)
    }

    /// Goes back to the default constants.
    pub fn forget_calibration(&mut self) {
        self.calibration = None;
    }

    /// The vendor's reference node for a GPU preset.
    pub fn preset(name: &str) -> Result<Cluster, Error> {
        Self::of(&Preset::gpu(name)?.job())
    }

    /// The job's GPU preset with the job's overrides, or a GPU that the job describes in full.
    pub fn of(job: &Job) -> Result<Cluster, Error> {
        if !job.gpu.is_mentioned() && !job.gpu_tflops.is_mentioned() {
            return Err(Key::Gpu.missing().into());
        }
        let names = job.gpu.optional()?.unwrap_or_default();
        if names.len() < 2 {
            return Self::named(job, names.first());
        }
        let by_rank = names.iter().map(|name| Self::named(job, Some(name))).collect::<Result<Vec<_>, _>>()?;
        let size = |nodes: &&Cluster| (nodes.gpu.usable_bytes(), nodes.gpu.tflops as u64);
        let smallest = by_rank.iter().min_by_key(size).unwrap_or(&by_rank[0]).clone();
        Ok(Cluster { by_rank, ..smallest })
    }

    /// The nodes of a pipeline rank.
    pub fn of_rank(&self, rank: usize) -> &Cluster {
        self.by_rank.get(rank).unwrap_or(self)
    }

    /// Whether the pipeline's ranks have different nodes.
    pub fn is_mixed(&self) -> bool {
        self.by_rank.windows(2).any(|pair| pair[0] != pair[1])
    }

    /// Given each rank's bytes, the first rank whose GPU is the fullest. With it come the bytes that would fill
    /// the smallest GPU as far, so that one limit serves all ranks.
    pub fn fullest(&self, ranks: impl Iterator<Item = Bytes>) -> (Rank, Bytes) {
        let usable = |nodes: &Cluster| u128::from(nodes.gpu.usable_bytes().0.max(1));
        let scaled = (0..).zip(ranks).map(|(rank, bytes)| match self.by_rank.get(rank as usize) {
            Some(own) => {
                (Rank(rank), Bytes((u128::from(bytes.0) * usable(self)).div_ceil(usable(own)) as u64))
            }
            None => (Rank(rank), bytes),
        });
        scaled.min_by_key(|&(_, bytes)| std::cmp::Reverse(bytes)).unwrap_or_default()
    }

    fn named(job: &Job, name: Option<&String>) -> Result<Cluster, Error> {
        let preset = name.map(|name| Preset::gpu(name)).transpose()?.map(Preset::job).unwrap_or_default();
        let source = |key| if job.field(key).origin().is_some() { job } else { &preset };
        let optional =
            |key| Ok::<_, Missing>(source(key).field(key).value()?.and_then(|value| value.to::<f64>()));
        let needed = |key: Key| optional(key)?.ok_or_else(|| key.missing());
        let (tflops, link_gbs) = (needed(Key::GpuTflops)?, needed(Key::LinkGbs)?);
        // A peak that the job overrides comes with the power that it needs.
        let rated = optional(Key::GpuWatts)?
            .map(|watts| (watts, source(Key::GpuWatts).gpu_tflops.get().unwrap_or(tflops)));
        let cap = match (optional(Key::PowerWatts)?, rated) {
            (Some(_), None) => return Err(Key::GpuWatts.missing().into()),
            (cap, _) => cap.unwrap_or(f64::INFINITY),
        };
        let gpu = Gpu {
            generation: source(Key::GpuGeneration).gpu_generation.need()?.value,
            tflops,
            fp32_tflops: optional(Key::GpuFp32Tflops)?.unwrap_or(tflops / 16.0),
            fp8_tflops: optional(Key::GpuFp8Tflops)?,
            memory_gib: needed(Key::GpuMemoryGib)?,
            memory_gbs: needed(Key::GpuMemoryGbs)?,
            link_gbs,
            peer_gbs: optional(Key::PeerGbs)?.unwrap_or(link_gbs),
            host_link_gbs: needed(Key::HostLinkGbs)?,
            watts_per_tflop: rated.map(|(watts, tflops)| watts.min(cap) / tflops),
            extra_memory_gib: job.calibration_extra_memory_gib.value_or(0.0)?,
        };
        Ok(Cluster {
            gpu,
            gpus_per_node: size(&source(Key::GpusPerNode).gpus_per_node)?,
            nvlink_domain: size_or(&source(Key::NvlinkDomain).nvlink_domain, 0)?,
            network_gbps: needed(Key::NetworkGbps)?,
            host_memory_gib: optional(Key::HostMemoryGib)?,
            calibration: Calibration::of(job)?.map(Arc::new),
            by_rank: vec![],
        })
    }
}
