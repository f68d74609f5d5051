//! Merak's early recomputation (Lai et al., arXiv 2206.04959).

use super::builtin::Builtin;
use super::one_f_one_b::Phases;
use super::row::{Row, Size, backward, forward, recompute};
use crate::{Chunks, Placement, Recompute};

pub(super) const SCHEDULE: Builtin = Builtin {
    name: "early-recompute",
    spellings: &["pre_recompute_1f1b"],
    summary: "1F1B whose cool-down recomputes while it waits for the gradient",
    placement: Placement::Linear,
    chunks: Chunks::Exactly(1),
    grouped: false,
    bubble: "(pp-1)(F+B)",
    memory: "min(m, pp)",
    recompute: Recompute::ByDefault,
    limits: &[],
    row_actions: Size::with_early_recomputes,
    write,
};

pub(super) fn write(row: &mut Row, size: Size) {
    let phases = Phases::of(row, size);
    phases.warm_up(row);
    phases.steady_from(0, row);
    cool_down(&phases, row);
}

/// A steady state whose first backward is recomputed early.
pub(super) fn steady_after_early_start(phases: &Phases, row: &mut Row) {
    let stage = row.rank;
    if phases.steady > 0 {
        row.push([forward(stage, phases.warmup), recompute(stage, 0), backward(stage, 0)]);
    }
    phases.steady_from(1, row);
}

/// A cool-down in which every backward is recomputed early.
pub(super) fn cool_down(phases: &Phases, row: &mut Row) {
    let stage = row.rank;
    row.repeat(phases.left_over(), |batch| [recompute(stage, batch), backward(stage, batch)]);
}
