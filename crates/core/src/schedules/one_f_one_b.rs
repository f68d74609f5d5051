//! 1F1B with a flush (Narayanan et al., arXiv 2006.09503).

use std::ops::Range;

use super::builtin::Builtin;
use super::row::{Row, Size, backward, forward};
use crate::{Chunks, Placement, Recompute};

pub(super) const SCHEDULE: Builtin = Builtin {
    name: "1f1b",
    spellings: &["1F1B", "TrainSchedule", "1f1b", "ds_default"],
    summary: "One forward, one backward: GPipe's bubble with at most pp activations",
    placement: Placement::Linear,
    chunks: Chunks::Exactly(1),
    grouped: false,
    bubble: "(pp-1)(F+B)",
    memory: "min(m, pp)",
    recompute: Recompute::OnRequest,
    limits: &[],
    row_actions: Size::times::<2>,
    write,
};

fn write(row: &mut Row, size: Size) {
    let phases = Phases::of(row, size);
    phases.warm_up(row);
    phases.steady_from(0, row);
    phases.cool_down(row);
}

/// The phases of one stage, which Merak's schedules vary.
pub(super) struct Phases {
    stage: u32,
    /// The number of forwards that it runs ahead.
    pub(super) warmup: u32,
    /// The number of backwards that follow a forward.
    pub(super) steady: u32,
}

impl Phases {
    pub(super) fn of(row: &Row, size: Size) -> Self {
        let warmup = size.ranks_after(row).min(size.microbatches);
        Self { stage: row.rank, warmup, steady: size.microbatches - warmup }
    }

    pub(super) fn warm_up(&self, row: &mut Row) {
        row.repeat(0..self.warmup, |batch| [forward(self.stage, batch)]);
    }

    /// The steady state, from the round that ends with the backward of `first`.
    pub(super) fn steady_from(&self, first: u32, row: &mut Row) {
        let Self { stage, warmup, steady } = *self;
        row.ascend(steady.saturating_sub(first), [forward(stage, warmup + first), backward(stage, first)]);
    }

    pub(super) fn cool_down(&self, row: &mut Row) {
        row.repeat(self.left_over(), |batch| [backward(self.stage, batch)]);
    }

    /// The micro-batches whose backwards come after the last forward.
    pub(super) fn left_over(&self) -> Range<u32> {
        self.steady..self.steady + self.warmup
    }
}
