//! ZB-H1 over several chunks per rank, as PyTorch runs it.

use super::builtin::Builtin;
use super::row::{Row, Size};
use super::zero_bubble::{self, Offsets};
use crate::{Chunks, Placement, Recompute};

pub(super) const SCHEDULE: Builtin = Builtin {
    name: "interleaved-zero-bubble",
    spellings: &["InterleavedZeroBubble"],
    summary: "Interleaved 1F1B with weight gradients put off into the bubble",
    placement: Placement::Looped,
    chunks: Chunks::Any(2),
    grouped: true,
    bubble: "(pp-1)(F+B-2W)/v, if m >= pp and W <= min(F, B/2)",
    memory: "min(m, ((v-1)g + pp)/v)",
    recompute: Recompute::OnRequest,
    limits: &[],
    row_actions: Size::times::<3>,
    write,
};

fn write(row: &mut Row, size: Size) {
    let rounds = size.shape().round_size();
    let even = size.microbatches.is_multiple_of(rounds);
    let group_size = size.group_size_or(if even { rounds } else { size.shape().default_group_size() });
    let offsets = Offsets { lead: (size.chunks - 1) * group_size + size.ranks_after(row), lag: row.rank };
    zero_bubble::phases(row, size, group_size, offsets);
}
