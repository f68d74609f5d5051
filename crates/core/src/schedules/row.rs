//! What generators write with.

use std::ops::Range;

use crate::packed::Packed;
use crate::rows::Rows;
use crate::{Kind, Rank, Shape};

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

    /// The most actions on a rank of Merak's schedules, which add an `R` to a few backwards.
    pub(super) fn with_early_recomputes(self) -> u64 {
        self.times::<2>() + u64::from(self.ranks.min(self.microbatches)) + 2
    }

    pub(super) fn ranks_after(self, row: &Row) -> u32 {
        self.ranks - 1 - row.rank
    }

    pub(super) fn shape(self) -> Shape {
        Shape::new(self.ranks, self.microbatches)
    }

    /// The group size that was asked for, or `default`. No group is larger than the step.
    pub(super) fn group_size_or(self, default: u32) -> u32 {
        self.group_size.unwrap_or(default).min(self.microbatches)
    }
}

/// One rank's order as it is written.
pub(super) struct Row<'a> {
    pub(super) rank: u32,
    rows: &'a mut Rows,
}

impl<'a> Row<'a> {
    pub(super) fn new(rank: Rank, rows: &'a mut Rows) -> Self {
        Self { rank: rank.0, rows }
    }

    /// For each number in `range`, the actions that `round` makes of it: the same kinds each time.
    #[inline]
    pub(super) fn repeat<const N: usize>(
        &mut self,
        range: Range<u32>,
        round: impl FnMut(u32) -> [Packed; N],
    ) {
        self.rows.repeat(range, round);
    }

    /// `first`, and then the same actions on each later micro-batch, until there are `rounds` rounds.
    #[inline]
    pub(super) fn ascend<const N: usize>(&mut self, rounds: u32, first: [Packed; N]) {
        self.rows.ascend(rounds, first);
    }

    pub(super) fn push(&mut self, actions: impl IntoIterator<Item = Packed>) {
        actions.into_iter().for_each(|action| self.rows.push(action));
    }

    pub(super) fn keep_microbatches_below(&mut self, count: u32) {
        self.rows.retain(|entry| entry.microbatch_index() < count as usize);
    }
}

pub(super) const fn forward(stage: u32, microbatch: u32) -> Packed {
    Packed::new(stage, Kind::Forward, microbatch)
}

pub(super) const fn backward(stage: u32, microbatch: u32) -> Packed {
    Packed::new(stage, Kind::Backward, microbatch)
}

pub(super) const fn input(stage: u32, microbatch: u32) -> Packed {
    Packed::new(stage, Kind::Input, microbatch)
}

pub(super) const fn weight(stage: u32, microbatch: u32) -> Packed {
    Packed::new(stage, Kind::Weight, microbatch)
}

pub(super) const fn recompute(stage: u32, microbatch: u32) -> Packed {
    Packed::new(stage, Kind::Recompute, microbatch)
}

/// The two actions as one overlapped pair.
pub(super) const fn pair(first: Packed, second: Packed) -> [Packed; 2] {
    [first.opening_pair(), second]
}
