//! Merak's shifted critical path (Lai et al., arXiv 2206.04959).

use super::builtin::Builtin;
use super::early_recompute;
use super::one_f_one_b::Phases;
use super::row::{Row, Size, backward, forward, recompute};
use crate::{Chunks, Placement, Recompute};

pub(super) const SCHEDULE: Builtin = Builtin {
    name: "shifted-critical-path",
    spellings: &["shifted_critical_path", "full_critical_path_1f1b"],
    summary: "Early recomputation with the critical path moved to the last stage but one",
    placement: Placement::Linear,
    chunks: Chunks::Exactly(1),
    grouped: false,
    bubble: "(pp-2)(F+B), if m >= 4 and F = R = B/2",
    memory: "min(m, max(pp, 3))",
    recompute: Recompute::Shifted,
    limits: &[],
    row_actions: Size::with_early_recomputes,
    write,
};

fn write(row: &mut Row, size: Size) {
    let phases = Phases::of(row, size);
    match size.ranks_after(row) {
        1 => {
            fill_first_wait(row, size);
            phases.steady_from(2, row);
            if size.microbatches > 2 {
                phases.cool_down(row);
            }
        }
        // Merak looks micro-batch 2 up on every stage, so a lone one fails without it too.
        0 if size.ranks == 1 && size.microbatches <= 2 => {
            early_recompute::write(row, size);
            row.push([forward(0, 2)]);
        }
        2 => {
            phases.warm_up(row);
            early_recompute::steady_after_early_start(&phases, row);
            early_recompute::cool_down(&phases, row);
        }
        _ => early_recompute::write(row, size),
    }
}

/// The last stage but one runs its third forward, and recomputes, while its first gradients are on their way.
fn fill_first_wait(row: &mut Row, size: Size) {
    let (stage, first_two) = (row.rank, 0..size.microbatches.min(2));
    row.repeat(first_two.clone(), |batch| [forward(stage, batch)]);
    // Merak names this micro-batch without asking whether it exists, and so must a faithful order.
    row.push([forward(stage, 2)]);
    row.repeat(first_two, |batch| [recompute(stage, batch), backward(stage, batch)]);
}
