//! GPipe (Huang et al., arXiv 1811.06965), as PyTorch runs it.

use super::builtin::Builtin;
use super::row::{Row, Size, backward, forward};
use crate::{Chunks, Placement, Recompute};

pub(super) const SCHEDULE: Builtin = Builtin {
    name: "gpipe",
    spellings: &["GPipe"],
    summary: "All forwards, then all backwards",
    placement: Placement::Linear,
    chunks: Chunks::Exactly(1),
    grouped: false,
    bubble: "(pp-1)(F+B)",
    memory: "m",
    recompute: Recompute::OnRequest,
    limits: &[],
    row_actions: Size::times::<2>,
    write,
};

fn write(row: &mut Row, size: Size) {
    let stage = row.rank;
    // Fill.
    row.repeat(0..size.microbatches, |batch| [forward(stage, batch)]);
    // Drain.
    row.repeat(0..size.microbatches, |batch| [backward(stage, batch)]);
}
