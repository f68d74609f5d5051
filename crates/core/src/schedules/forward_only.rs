//! Inference: forwards and nothing else.

use super::builtin::Builtin;
use super::row::{Row, Size, forward};
use crate::{Chunks, Placement, Recompute};

pub(super) const SCHEDULE: Builtin = Builtin {
    name: "forward-only",
    spellings: &["ForwardOnly", "InferenceSchedule"],
    summary: "Forwards only, for inference and evaluation",
    placement: Placement::Linear,
    chunks: Chunks::Exactly(1),
    grouped: false,
    bubble: "(pp-1)F",
    memory: "1",
    recompute: Recompute::OnRequest,
    limits: &[],
    row_actions: Size::times::<1>,
    write,
};

fn write(row: &mut Row, size: Size) {
    let stage = row.rank;
    row.repeat(0..size.microbatches, |batch| [forward(stage, batch)]);
}
