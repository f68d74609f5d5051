//! What a rank holds, derived from its own order.

use crate::packed::Packed;
use crate::{Action, Bytes, Cell, Costs, HeldBytes, Kind, Schedule};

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

pub(crate) fn to_bytes(level: i128) -> Bytes {
    Bytes(level.clamp(0, u64::MAX.into()) as u64)
}

/// Finds the peaks of the rows of one schedule.
pub(crate) struct Gauge {
    weight_memory: f64,
    trains: bool,
    stage_share: f64,
    /// By [`Packed::op_index`], without an `R` and with one. Empty if no stage holds any bytes.
    bytes: Vec<[Swing; 2]>,
    rebuilds: bool,
}

impl Gauge {
    pub(crate) fn new(schedule: &Schedule, costs: &Costs) -> Self {
        let (trains, mut bytes) = (schedule.trains(), Vec::new());
        if costs.stages.iter().any(|stage| stage.held != HeldBytes::default()) {
            bytes.resize(Packed::op_count(schedule.stages()), Default::default());
            for kind in schedule.kinds().iter() {
                for (stage, costs) in (0..).zip(&costs.stages) {
                    bytes[Packed::new(stage, kind, 0).op_index()] =
                        [false, true].map(|rebuilt| Swing::of_bytes(kind, costs.held, rebuilt, trains));
                }
            }
        }
        let (stage_share, rebuilds) = (schedule.stage_share(), schedule.uses(Kind::Recompute));
        Self { weight_memory: costs.weight_memory, trains, stage_share, bytes, rebuilds }
    }

    /// Parts of an activation as micro-batches through 1/pp of the model.
    pub(crate) fn in_microbatches(&self, parts: i128) -> f64 {
        in_microbatches(parts as i64, self.stage_share)
    }

    pub(crate) fn peak_activations(&self, row: &[Packed]) -> f64 {
        self.in_microbatches(peak(row, |entry| {
            Swing::of_activations(entry.kind(), self.weight_memory, self.trains)
        }))
    }

    /// `rebuilt` says whether a backward has an `R` of its own.
    pub(crate) fn peak_bytes(&self, row: &[Packed], rebuilt: impl Fn(Action) -> bool) -> Bytes {
        let row = if self.bytes.is_empty() { &[] } else { row };
        to_bytes(peak(row, |entry| {
            self.bytes[entry.alone().op_index()][usize::from(self.rebuilds && rebuilt(entry.action()))]
        }))
    }
}

/// The highest level that a row reaches.
fn peak(row: &[Packed], swing: impl Fn(Packed) -> Swing) -> i128 {
    let [mut level, mut peak] = [0; 2];
    let mut entries = row.iter();
    while let Some(&entry) = entries.next() {
        let Swing { mut at_start, mut at_end } = swing(entry);
        if entry.opens_pair()
            && let Some(second) = entries.next().copied().map(&swing)
        {
            (at_start, at_end) = (at_start + second.at_start, at_end + second.at_end);
        }
        peak = peak.max(level + at_start);
        level += at_start + at_end;
    }
    peak
}
