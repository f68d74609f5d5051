//! Time, kept apart by what it is spent on.

use std::ops::{Add, Index, IndexMut, Mul};

/// What a rank's time goes to. Communication counts only where computation does not hide it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Activity {
    /// Matrix products of the linear layers and the head.
    Matmul,
    /// Attention between its projections.
    Attention,
    /// Norms, activations, dropout, casts, routing and the loss.
    MemoryBound,
    /// Forwards that run a second time.
    Recompute,
    /// The GPU waits for the host to launch kernels.
    Launch,
    /// Tensor- and sequence-parallel collectives.
    TensorParallel,
    /// Context-parallel transfers.
    ContextParallel,
    /// Expert-parallel all-to-alls.
    ExpertParallel,
    /// Sends to other pipeline ranks, as far as they hold up their sender.
    PipelineParallel,
    /// Gradient reduction, and ZeRO's gathering of weights.
    DataParallel,
    /// Copies to and from the host.
    Offload,
    /// The optimizer step and the fixed cost of a step.
    Optimizer,
    /// Waiting for other pipeline ranks and for transfers between them.
    Bubble,
}

impl Activity {
    pub(crate) const ALL: [Activity; 13] = [
        Activity::Matmul,
        Activity::Attention,
        Activity::MemoryBound,
        Activity::Recompute,
        Activity::Launch,
        Activity::TensorParallel,
        Activity::ContextParallel,
        Activity::ExpertParallel,
        Activity::PipelineParallel,
        Activity::DataParallel,
        Activity::Offload,
        Activity::Optimizer,
        Activity::Bubble,
    ];

    /// The words for it in a table.
    pub fn label(self) -> &'static str {
        match self {
            Activity::Matmul => "matrix products",
            Activity::Attention => "attention",
            Activity::MemoryBound => "memory-bound kernels",
            Activity::Recompute => "recomputation",
            Activity::Launch => "launch overhead",
            Activity::TensorParallel => "tensor parallel",
            Activity::ContextParallel => "context parallel",
            Activity::ExpertParallel => "expert parallel",
            Activity::PipelineParallel => "pipeline sends",
            Activity::DataParallel => "data parallel",
            Activity::Offload => "offload",
            Activity::Optimizer => "optimizer step",
            Activity::Bubble => "pipeline bubble",
        }
    }
}

/// Seconds on the GPU for each activity, and the seconds that the host needs to launch them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Work {
    gpu: [f64; Activity::ALL.len()],
    pub(crate) host: f64,
}

impl Work {
    pub(crate) fn seconds(&self) -> f64 {
        self.gpu.iter().sum()
    }

    /// The host runs ahead of the GPU, so the slower of the two sets the pace. Neither is steady,
    /// so near the crossover each sometimes waits for the other: hence a 4-norm and not a maximum.
    pub(crate) fn launched(mut self) -> Work {
        let gpu = self.seconds();
        self[Activity::Launch] += ((gpu.powi(4) + self.host.powi(4)).sqrt().sqrt() - gpu).max(0.0);
        Work { host: 0.0, ..self }
    }
}

impl Index<Activity> for Work {
    type Output = f64;

    fn index(&self, activity: Activity) -> &f64 {
        &self.gpu[activity as usize]
    }
}

impl IndexMut<Activity> for Work {
    fn index_mut(&mut self, activity: Activity) -> &mut f64 {
        &mut self.gpu[activity as usize]
    }
}

impl Add for Work {
    type Output = Work;

    fn add(self, other: Work) -> Work {
        Work {
            gpu: std::array::from_fn(|index| self.gpu[index] + other.gpu[index]),
            host: self.host + other.host,
        }
    }
}

impl Mul<f64> for Work {
    type Output = Work;

    fn mul(self, factor: f64) -> Work {
        Work { gpu: self.gpu.map(|seconds| seconds * factor), host: self.host * factor }
    }
}

/// The work of one micro-batch in a part of the model.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Passes {
    pub(crate) forward: Work,
    /// The backward without its weight gradients.
    pub(crate) input: Work,
    pub(crate) weight: Work,
    /// What a recomputation repeats.
    pub(crate) redo: Work,
}

impl Passes {
    /// Adds to the forward and to the input-gradient pass.
    pub(crate) fn spend(&mut self, activity: Activity, forward: f64, backward: f64) {
        self.forward[activity] += forward;
        self.input[activity] += backward;
    }

    /// The whole backward, with its recomputation.
    pub(crate) fn backward_seconds(&self) -> f64 {
        self.input.seconds() + self.weight.seconds() + self.redo.seconds()
    }

    /// These passes and `count` times the others.
    pub(crate) fn plus(&self, other: &Passes, count: f64) -> Passes {
        Passes {
            forward: self.forward + other.forward * count,
            input: self.input + other.input * count,
            weight: self.weight + other.weight * count,
            redo: self.redo + other.redo * count,
        }
    }
}
