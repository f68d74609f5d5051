//! ZB-H1 (Qi et al., arXiv 2401.10241).

use super::builtin::Builtin;
use super::row::{Row, Size};
use super::zero_bubble::{self, Offsets};
use crate::{Chunks, Placement, Recompute};

pub(super) const SCHEDULE: Builtin = Builtin {
    name: "zb-h1",
    spellings: &["ZB-H1"],
    summary: "1F1B with weight gradients put off into the bubble, at the same peak memory",
    placement: Placement::Linear,
    chunks: Chunks::Exactly(1),
    grouped: false,
    bubble: "(pp-1)(F+B-2W), if m >= pp and W <= min(F, B/2)",
    memory: "min(m, pp)",
    recompute: Recompute::OnRequest,
    limits: &[],
    row_actions: Size::times::<3>,
    write,
};

fn write(row: &mut Row, size: Size) {
    let offsets = Offsets { lead: size.ranks_after(row), lag: row.rank };
    zero_bubble::phases(row, size, size.microbatches, offsets);
}
