//! The reasons for a slow step.

use pipeplan_core::{Clock, MeasuredRun};

/// A reason for a step to take longer than expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The stages' times differ from each other, or from those that the job states.
    Stages,
    /// A GPU takes longer than those that run the same stages on other replicas.
    SlowRank,
    /// Some micro-batches take longer than others, on every stage.
    UnevenMicrobatches,
    /// Transfers between ranks, and collectives that nothing overlaps.
    Communication,
    /// Single passes take longer than the causes above explain.
    Variation,
    /// The GPU has nothing to do between the kernels of one pass.
    IdleInPasses,
    /// A rank has its next input and does not start.
    HostGaps,
}

impl Cause {
    pub(super) const ALL: [Self; 7] = [
        Self::Stages,
        Self::SlowRank,
        Self::UnevenMicrobatches,
        Self::Communication,
        Self::Variation,
        Self::IdleInPasses,
        Self::HostGaps,
    ];

    /// Its name in results.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Stages => "stages",
            Self::SlowRank => "slow-rank",
            Self::UnevenMicrobatches => "uneven-microbatches",
            Self::Communication => "communication",
            Self::Variation => "variation",
            Self::IdleInPasses => "idle-in-passes",
            Self::HostGaps => "host-gaps",
        }
    }

    pub(super) fn can_show_in(self, run: &MeasuredRun) -> bool {
        match self {
            Self::SlowRank => run.replicas.len() > 1,
            Self::IdleInPasses => run.clock == Clock::Kernels,
            _ => true,
        }
    }
}
