//! 1F1B with a flush (Narayanan et al., arXiv 2006.09503).

use super::row::{Row, Size, backward, forward};
use super::{Builtin, Recompute, spelled};
use crate::{Chunks, Placement};

pub(super) const SCHEDULE: Builtin = Builtin {
    name: "1f1b",
    spellings: &[
        spelled("pytorch", "1F1B"),
        spelled("megatron", "1F1B"),
        spelled("deepspeed", "TrainSchedule"),
        spelled("merak", "1f1b"),
        spelled("merak", "ds_default"),
    ],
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
    let stage = row.rank;
    let cooldown = warmup_and_steady(row, size);
    row.repeat(cooldown, |batch| [backward(stage, batch)]);
}

/// Writes the first two phases, and gives the micro-batches whose backwards are left for the cool-down.
pub(super) fn warmup_and_steady(row: &mut Row, size: Size) -> std::ops::Range<u32> {
    let stage = row.rank;
    let warmup = (size.ranks - 1 - stage).min(size.microbatches);
    let steady = size.microbatches - warmup;
    row.repeat(0..warmup, |batch| [forward(stage, batch)]);
    row.repeat(0..steady, |batch| [forward(stage, warmup + batch), backward(stage, batch)]);
    steady..size.microbatches
}
