//! Merak's early recomputation with a last stage that keeps its activations.

use super::builtin::Builtin;
use super::early_recompute;
use super::one_f_one_b::Phases;
use super::row::{Row, Size};
use crate::{Chunks, Placement, Recompute};

pub(super) const SCHEDULE: Builtin = Builtin {
    name: "last-no-recompute",
    spellings: &["last_no_recompute_1f1b"],
    summary: "Early recomputation, and none on the last stage",
    placement: Placement::Linear,
    chunks: Chunks::Exactly(1),
    grouped: false,
    bubble: "(pp-1)(F+B)-2R, if m >= 4 and F = R = B/2",
    memory: "min(m, pp)",
    recompute: Recompute::ExceptLastStage,
    limits: &[],
    row_actions: Size::with_early_recomputes,
    write,
};

fn write(row: &mut Row, size: Size) {
    if size.ranks_after(row) != 1 {
        return early_recompute::write(row, size);
    }
    // Beside a faster last stage, this one waits only for its first gradient.
    let phases = Phases::of(row, size);
    phases.warm_up(row);
    early_recompute::steady_after_early_start(&phases, row);
    phases.cool_down(row);
}
