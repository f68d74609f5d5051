//! PyTorch's fixed pattern for ZB-V (Qi et al., arXiv 2401.10241).

use super::builtin::Builtin;
use super::row::{Row, Size, forward, input, weight};
use crate::{Chunks, Placement, Recompute};

pub(super) const SCHEDULE: Builtin = Builtin {
    name: "zbv-zero-bubble",
    spellings: &["ZBVZeroBubble"],
    summary: "Two chunks in a V with split backwards: almost no bubble at 1F1B's memory",
    placement: Placement::V,
    chunks: Chunks::Exactly(2),
    grouped: false,
    bubble: "(pp-1)F/2, if m >= 2pp-1 and F = W = B/2",
    memory: "min(m, pp)",
    recompute: Recompute::OnRequest,
    limits: &[],
    row_actions: Size::times::<3>,
    write,
};

fn write(row: &mut Row, size: Size) {
    let (ranks, rank) = (size.ranks, row.rank);
    // The stages on the way down the ranks and on the way back up.
    let (down, up) = (rank, 2 * ranks - 1 - rank);
    // The pattern needs this many micro-batches. With fewer, it is written whole and the others are struck out.
    let count = size.microbatches.max(2 * ranks - 1);
    // No action of round i has a micro-batch below i, so later rounds would be struck out whole.
    let rounds = |rounds: u32| 0..rounds.min(size.microbatches);

    // Warm-up: the way down, then both ways, then the first backwards.
    let lead = 2 * (ranks - rank) - 1;
    row.repeat(rounds(lead), |i| [forward(down, i)]);
    row.repeat(rounds(rank), |i| [forward(up, i), forward(down, lead + i)]);
    row.repeat(rounds(ranks - rank), |i| [forward(up, rank + i), input(up, i), weight(up, i)]);

    // Steady state, whose last rounds have no forward left on the way down.
    let (steady, whole) = (count - ranks, count - up);
    let round = |i| {
        let back = ranks - rank + i;
        [input(down, i), weight(down, i), forward(up, ranks + i), input(up, back), weight(up, back)]
    };
    row.repeat(rounds(whole), |i| {
        let [a, b, c, d, e] = round(i);
        [forward(down, up + i), a, b, c, d, e]
    });
    row.repeat(whole..rounds(steady).end, round);

    // Cool-down: the input gradients go first, and the weight gradients fill the tail.
    let tail = count - rank;
    row.repeat(rounds(rank), |i| [input(down, steady + i), input(up, tail + i)]);
    row.repeat(rounds(ranks - rank), |i| [input(down, steady + rank + i), weight(down, steady + i)]);
    row.repeat(rounds(rank), |i| [weight(up, tail + i)]);
    row.repeat(rounds(rank), |i| [weight(down, tail + i)]);

    if count > size.microbatches {
        row.keep_microbatches_below(size.microbatches);
    }
}
