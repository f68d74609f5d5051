//! ZB-H2 (Qi et al., arXiv 2401.10241).

use super::builtin::Builtin;
use super::row::{Row, Size};
use super::zero_bubble::{self, Offsets};
use crate::{Chunks, Placement, Recompute};

pub(super) const SCHEDULE: Builtin = Builtin {
    name: "zb-h2",
    spellings: &["ZB-H2"],
    summary: "Twice ZB-H1's warm-up and memory: no bubble where steps may overlap",
    placement: Placement::Linear,
    chunks: Chunks::Exactly(1),
    grouped: false,
    bubble: "(pp-1)max(F, F+B-3W), if m >= 2pp and W <= min(F, B/2)",
    memory: "min(m, 2pp-1)",
    recompute: Recompute::OnRequest,
    limits: &[],
    row_actions: Size::times::<3>,
    write,
};

fn write(row: &mut Row, size: Size) {
    let offsets = Offsets { lead: 2 * size.ranks_after(row), lag: 2 * row.rank };
    zero_bubble::phases(row, size, size.microbatches, offsets);
}
