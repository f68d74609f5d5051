//! Breadth-first pipelining (Lamy-Poirier, arXiv 2211.05953), as PyTorch runs it.

use super::builtin::Builtin;
use super::row::{Row, Size, backward, forward};
use crate::{Chunks, Placement, Recompute};

pub(super) const SCHEDULE: Builtin = Builtin {
    name: "looped-bfs",
    spellings: &["LoopedBFS"],
    summary: "GPipe over several chunks per rank, one whole chunk at a time",
    placement: Placement::Looped,
    chunks: Chunks::Any(2),
    grouped: false,
    bubble: "(pp-1)(F+B)/v, if m >= pp",
    memory: "m",
    recompute: Recompute::OnRequest,
    limits: &[],
    row_actions: Size::times::<2>,
    write,
};

fn write(row: &mut Row, size: Size) {
    let (rank, count) = (row.rank, size.microbatches);
    let stages = (0..size.chunks).map(|chunk| chunk * size.ranks + rank);
    // Fill.
    for stage in stages.clone() {
        row.repeat(0..count, |batch| [forward(stage, batch)]);
    }
    // Drain, in exactly the reverse order.
    for stage in stages.rev() {
        row.repeat(0..count, |done| [backward(stage, count - 1 - done)]);
    }
}
