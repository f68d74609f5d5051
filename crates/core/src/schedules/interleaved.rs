//! Interleaved 1F1B (Narayanan et al., arXiv 2104.04473), as Megatron and PyTorch run it.

use super::builtin::Builtin;
use super::rounds::Rounds;
use super::row::{Row, Size};
use crate::Recompute;
use crate::packed::Packed;
use crate::{Chunks, Kind, Placement};

pub(super) const SCHEDULE: Builtin = Builtin {
    name: "interleaved",
    spellings: &["Interleaved1F1B"],
    summary: "1F1B over several chunks per rank: a smaller bubble for more activations",
    placement: Placement::Looped,
    chunks: Chunks::Any(2),
    grouped: true,
    bubble: "(pp-1)(F+B)/v, if m >= pp",
    memory: "min(m, ((v-1)g + 2pp-1)/v)",
    recompute: Recompute::OnRequest,
    limits: &[],
    row_actions: Size::times::<2>,
    write,
};

fn write(row: &mut Row, size: Size) {
    phases(row, size, 0, |forward, backward| [forward, backward]);
}

/// The three phases, with `extra` forwards in the warm-up and the steady state's actions joined by `join`.
pub(super) fn phases(row: &mut Row, size: Size, extra: u32, join: impl Fn(Packed, Packed) -> [Packed; 2]) {
    let group_size = size.group_size_or(size.shape().default_group_size());
    let [mut forwards, mut backwards] =
        [Kind::Forward, Kind::Backward].map(|kind| Rounds::new(kind, row, size, group_size));
    let total = size.chunks * size.microbatches;
    let warmup = ((size.chunks - 1) * group_size + 2 * size.ranks_after(row) + extra).min(total);
    // Warm-up.
    row.repeat(0..warmup, |_| [forwards.take()]);
    // Steady state.
    row.repeat(warmup..total, |_| join(forwards.take(), backwards.take()));
    // Cool-down.
    row.repeat(0..warmup, |_| [backwards.take()]);
}
