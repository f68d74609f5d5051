//! A GPU, and the nodes and network around it.

use pipeplan_job::{Facts, Key, Preset};

use crate::settings::{Settings, facts_of};
use crate::{Dtype, Error};

/// A family of GPUs whose kernels reach the same share of their peak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Generation {
    /// V100.
    Volta,
    /// T4.
    Turing,
    /// A100, RTX 3090.
    Ampere,
    /// H100, H200.
    Hopper,
    /// B200.
    Blackwell,
    /// MI300X.
    Cdna3,
}

const GENERATIONS: &[(&str, Generation)] = &[
    ("volta", Generation::Volta),
    ("turing", Generation::Turing),
    ("ampere", Generation::Ampere),
    ("hopper", Generation::Hopper),
    ("blackwell", Generation::Blackwell),
    ("cdna3", Generation::Cdna3),
];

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
}

/// Identical nodes of identical GPUs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cluster {
    /// The GPU.
    pub gpu: Gpu,
    /// GPUs that share fast links.
    pub gpus_per_node: u32,
    /// Network between nodes, in Gb/s for each GPU.
    pub network_gbps: f64,
    /// Memory of a node's host in GiB, if known.
    pub host_memory_gib: Option<f64>,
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
    /// The vendor's reference node for a GPU preset.
    pub fn preset(name: &str) -> Result<Cluster, Error> {
        Self::of(&facts_of(Preset::gpu(name)?))
    }

    /// The job's GPU preset with the job's overrides, or a GPU that the job describes in full.
    pub fn of(facts: &Facts) -> Result<Cluster, Error> {
        if !facts.mentions(Key::Gpu) && !facts.mentions(Key::GpuTflops) {
            return Err(Key::Gpu.gap().into());
        }
        let name = Settings(facts).optional::<String>(Key::Gpu)?;
        let preset = name.map(|name| Preset::gpu(&name)).transpose()?.map(facts_of).unwrap_or_default();
        let source = |key| Settings(if facts.origin(key).is_some() { facts } else { &preset });
        let optional = |key| source(key).optional::<f64>(key);
        let needed = |key: Key| optional(key)?.ok_or_else(|| key.gap());
        let generation = source(Key::GpuGeneration).choice(Key::GpuGeneration, GENERATIONS)?;
        let (link_gbs, tflops) = (needed(Key::LinkGbs)?, needed(Key::GpuTflops)?);
        let gpu = Gpu {
            generation: generation.ok_or_else(|| Key::GpuGeneration.gap())?,
            tflops,
            fp32_tflops: optional(Key::GpuFp32Tflops)?.unwrap_or(tflops / 16.0),
            fp8_tflops: optional(Key::GpuFp8Tflops)?,
            memory_gib: needed(Key::GpuMemoryGib)?,
            memory_gbs: needed(Key::GpuMemoryGbs)?,
            link_gbs,
            peer_gbs: optional(Key::PeerGbs)?.unwrap_or(link_gbs),
            host_link_gbs: needed(Key::HostLinkGbs)?,
        };
        Ok(Cluster {
            gpu,
            gpus_per_node: source(Key::GpusPerNode).size(Key::GpusPerNode)?,
            network_gbps: needed(Key::NetworkGbps)?,
            host_memory_gib: optional(Key::HostMemoryGib)?,
        })
    }
}
