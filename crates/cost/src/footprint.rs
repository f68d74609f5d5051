//! What takes a GPU's memory, and whether it fits.

use pipeplan_core::Bytes;

use crate::Gpu;

pub(crate) const GIB: f64 = (1u64 << 30) as f64;
/// What a process holds outside PyTorch's allocator. The driver's own part is not in a GPU's memory to begin with.
const CONTEXT_GIB: f64 = 0.7;
/// The least that the caching allocator reserves beyond what it has handed out.
const ALLOCATOR_SHARE: f64 = 0.03;
/// The bytes allocated on one GPU at its peak.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Footprint {
    /// Weights, with their fp8 copies.
    pub weights: Bytes,
    /// Gradients.
    pub gradients: Bytes,
    /// The optimizer's moments and the fp32 master weights.
    pub optimizer: Bytes,
    /// What forwards save, and the gradients of one layer's backward.
    pub activations: Bytes,
    /// The head's output and the loss's copies of it.
    pub logits: Bytes,
    /// Gathered weights, gradient buckets and workspaces.
    pub buffers: Bytes,
}

impl Footprint {
    /// Each part with its name.
    pub fn parts(&self) -> [(&'static str, Bytes); 6] {
        [
            ("weights", self.weights),
            ("gradients", self.gradients),
            ("optimizer", self.optimizer),
            ("activations", self.activations),
            ("logits", self.logits),
            ("buffers", self.buffers),
        ]
    }

    /// All parts together.
    pub fn total(&self) -> Bytes {
        self.parts().into_iter().map(|(_, bytes)| bytes).sum()
    }
}

/// Whether a peak fits on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// It fits with room to spare.
    Comfortable,
    /// It fits, but by so little that a real run may fail.
    Close,
    /// It is over the limit but the low end of its range is not, so a real run may well fit.
    Borderline,
    /// It does not fit.
    TooLarge,
}

impl Gpu {
    /// All of its memory.
    pub fn capacity(&self) -> Bytes {
        bytes(self.memory_gib * GIB)
    }

    /// The most that a job can allocate, after headroom for the CUDA context and the allocator.
    pub fn usable_bytes(&self) -> Bytes {
        bytes((self.memory_gib - CONTEXT_GIB) * GIB / (1.0 + ALLOCATOR_SHARE) - self.extra_memory_gib * GIB)
    }
}

pub(crate) fn bytes(amount: f64) -> Bytes {
    Bytes(amount as u64)
}

/// The bytes at one moment beyond those that the forward stored. What was freed since counts as negative.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Moment {
    pub(crate) activations: f64,
    pub(crate) logits: f64,
    pub(crate) gradients: f64,
    pub(crate) buffers: f64,
}

impl Moment {
    pub(crate) fn total(&self) -> f64 {
        self.activations + self.logits + self.gradients + self.buffers
    }
}
