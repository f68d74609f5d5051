//! What generators write with.

use std::ops::Range;

use crate::packed::Packed;
use crate::{Kind, Rank};

/// A shape that has passed its schedule's limits and the size limits, so no product of it overflows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Size {
    pub(super) ranks: u32,
    pub(super) microbatches: u32,
    pub(super) chunks: u32,
    pub(super) group_size: Option<u32>,
}

impl Size {
    /// The actions on a rank that runs `N` for each chunk and micro-batch.
    pub(super) fn times<const N: u64>(self) -> u64 {
        N * u64::from(self.chunks) * u64::from(self.microbatches)
    }
}

/// One rank's order as it is written.
pub(super) struct Row {
    pub(super) rank: u32,
    entries: Vec<Packed>,
}

impl Row {
    pub(super) fn new(rank: Rank, capacity: usize) -> Self {
        Self { rank: rank.0, entries: Vec::with_capacity(capacity) }
    }

    /// For each number in `range`, the actions that `round` makes of it.
    pub(super) fn repeat<const N: usize>(
        &mut self,
        range: Range<u32>,
        round: impl FnMut(u32) -> [Packed; N],
    ) {
        self.entries.extend(range.flat_map(round));
    }

    pub(super) fn finish(self) -> Vec<Packed> {
        self.entries
    }
}

pub(super) const fn forward(stage: u32, microbatch: u32) -> Packed {
    Packed::new(stage, Kind::Forward, microbatch)
}

pub(super) const fn backward(stage: u32, microbatch: u32) -> Packed {
    Packed::new(stage, Kind::Backward, microbatch)
}
