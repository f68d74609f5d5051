//! Megatron's interleaved 1F1B under `--overlap-moe-expert-parallel-comm`.

use super::builtin::Builtin;
use super::interleaved;
use super::row::{Row, Size, pair};
use crate::{Chunks, Placement, Recompute};

pub(super) const SCHEDULE: Builtin = Builtin {
    name: "interleaved-overlap",
    spellings: &["Interleaved1F1B-MoEOverlap"],
    summary: "Interleaved 1F1B whose steady state overlaps each forward with a backward",
    placement: Placement::Looped,
    chunks: Chunks::Any(2),
    grouped: true,
    bubble: "about (pp-1)(F+B)/v, if m >= pp",
    memory: "min(m, ((v-1)g + 2pp)/v)",
    recompute: Recompute::OnRequest,
    limits: &[],
    row_actions: Size::times::<2>,
    write,
};

fn write(row: &mut Row, size: Size) {
    // One more forward in the warm-up keeps a pair's backward from needing the forward beside it.
    interleaved::phases(row, size, 1, pair);
}
