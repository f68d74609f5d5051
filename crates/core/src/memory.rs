//! What a rank holds, derived from its own order.

use crate::{Action, Bytes, Cell, Costs, Graph, HeldBytes, Kind};

/// One stage's activation for one micro-batch. Counting in whole parts of it keeps sums exact.
pub(crate) const WHOLE: i64 = 1_000_000_000;

/// The parts of an activation that an action of this kind takes up, or frees if negative.
pub(crate) fn activation_change(kind: Kind, weight_memory: f64) -> i64 {
    let until_weight = || (weight_memory * WHOLE as f64).round() as i64;
    match kind {
        Kind::Forward => WHOLE,
        Kind::Backward => -WHOLE,
        Kind::Input => until_weight() - WHOLE,
        Kind::Weight => -until_weight(),
        _ => 0,
    }
}

/// Parts as micro-batches through 1/pp of the model.
pub(crate) fn in_microbatches(parts: i64, stage_share: f64) -> f64 {
    parts as f64 / WHOLE as f64 * stage_share
}

/// What an action takes up when it starts, and the change when it ends.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Swing {
    pub(crate) at_start: i128,
    pub(crate) at_end: i128,
}

impl Swing {
    /// A pair takes up what both parts need before it frees anything.
    pub(crate) fn of_cell(cell: Cell, swing: impl Fn(Action) -> Self) -> Self {
        cell.actions().map(swing).fold(Self::default(), |sum, part| Self {
            at_start: sum.at_start + part.at_start,
            at_end: sum.at_end + part.at_end,
        })
    }

    /// In parts of an activation. Without a backward to come, a forward keeps nothing.
    pub(crate) fn of_activations(kind: Kind, weight_memory: f64, trains: bool) -> Self {
        let change = i128::from(activation_change(kind, weight_memory));
        match kind {
            Kind::Forward => Self { at_start: change, at_end: if trains { 0 } else { -change } },
            _ => Self { at_start: 0, at_end: change },
        }
    }

    /// In bytes. `rebuilt` says whether a backward has an `R` of its own.
    pub(crate) fn of_bytes(kind: Kind, held: HeldBytes, rebuilt: bool, trains: bool) -> Self {
        let [stored, early, transient, until_weight] =
            [held.stored, held.rebuilt, held.transient, held.until_weight].map(|bytes| i128::from(bytes.0));
        let (taken, freed) = if rebuilt { (0, stored + early) } else { (transient, stored + transient) };
        let (at_start, at_end) = match kind {
            Kind::Forward => (stored, if trains { 0 } else { -stored }),
            Kind::Recompute => (early, 0),
            Kind::Backward => (taken, -freed),
            Kind::Input => (taken, until_weight - freed),
            Kind::Weight => (0, -until_weight),
            _ => (0, 0),
        };
        Self { at_start, at_end }
    }
}

/// The highest level that a sequence of swings reaches.
pub(crate) fn peak(swings: impl Iterator<Item = Swing>) -> i128 {
    let (mut level, mut peak) = (0, 0);
    for swing in swings {
        peak = peak.max(level + swing.at_start);
        level += swing.at_start + swing.at_end;
    }
    peak
}

pub(crate) fn to_bytes(level: i128) -> Bytes {
    Bytes(level.clamp(0, u64::MAX.into()) as u64)
}

impl Graph<'_> {
    pub(crate) fn byte_swing(&self, action: Action, costs: &Costs, trains: bool) -> Swing {
        let held = costs.stages.get(action.stage.index()).map(|stage| stage.held).unwrap_or_default();
        Swing::of_bytes(action.kind, held, self.find(action.with_kind(Kind::Recompute)).is_some(), trains)
    }
}
