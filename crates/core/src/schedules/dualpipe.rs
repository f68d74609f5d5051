//! DualPipe (DeepSeek-AI, arXiv 2412.19437).

use super::builtin::Builtin;
use super::dual::{self, Place, Stream};
use super::row::{Row, Size};
use crate::{Chunks, Limit, Placement, Recompute};

pub(super) const SCHEDULE: Builtin = Builtin {
    name: "dualpipe",
    spellings: &["DualPipe"],
    summary: "Feeds both ends of the pipeline and overlaps the two directions; holds the weights twice",
    placement: Placement::Bidirectional,
    chunks: Chunks::Exactly(2),
    grouped: false,
    bubble: "(pp/2-1)(FB+F-2W), if W <= B-W <= F",
    memory: "pp+1",
    recompute: Recompute::OnRequest,
    limits: &[Limit::EvenRanks, Limit::EvenMicrobatches, Limit::MicrobatchesPerRank(2)],
    row_actions: |size| 2 * u64::from(size.microbatches) + u64::from(size.ranks),
    write,
};

/// The first half of the micro-batches enters at rank 0, and the second at the last rank.
fn write(row: &mut Row, size: Size) {
    let (before, after, half) = (row.rank, size.ranks_after(row), size.microbatches / 2);
    let (downward, upward) = (Stream::new(before, 0), Stream::new(after, half));
    let (near, far) = if before < after { (downward, upward) } else { (upward, downward) };
    let outside = before.min(after);
    dual::phases(row, Place { outside, inside: size.ranks / 2 - 1 - outside }, half, near, far);
}
