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
pub(crate) struct Gauge<'a> {
    costs: &'a Costs,
    trains: bool,
    stage_share: f64,
    /// By kind, the parts of an activation that are taken up at the start, and the change at the end.
    activations: [[i64; 2]; 16],
    counts_bytes: bool,
}

impl<'a> Gauge<'a> {
    pub(crate) fn new(schedule: &Schedule, costs: &'a Costs) -> Self {
        let (trains, mut activations) = (schedule.trains(), [[0; 2]; 16]);
        for kind in schedule.kinds().iter() {
            let Swing { at_start, at_end } = Swing::of_activations(kind, costs.weight_memory, trains);
            activations[kind as usize] = [at_start as i64, at_end as i64];
        }
        let counts_bytes = costs.stages.iter().any(|stage| stage.held != HeldBytes::default());
        Self { costs, trains, stage_share: schedule.stage_share(), activations, counts_bytes }
    }

    pub(crate) fn peak_activations(&self, row: &[Packed]) -> f64 {
        in_microbatches(peak(row, |entry| self.activations[entry.kind_index()]), self.stage_share)
    }

    /// `rebuilt` says whether a backward has an `R` of its own.
    pub(crate) fn peak_bytes(&self, row: &[Packed], rebuilt: impl Fn(Action) -> bool) -> Bytes {
        let row = if self.counts_bytes { row } else { &[] };
        to_bytes(peak(row, |entry| {
            let action = entry.action();
            let held = self.costs.stages[action.stage.index()].held;
            let swing = Swing::of_bytes(action.kind, held, rebuilt(action), self.trains);
            [swing.at_start, swing.at_end]
        }))
    }
}

/// The highest level that a row reaches, from each action's change at its start and at its end.
fn peak<T>(row: &[Packed], swing: impl Fn(Packed) -> [T; 2]) -> T
where
    T: Copy + Default + Ord + std::ops::Add<Output = T>,
{
    let [mut level, mut peak] = [T::default(); 2];
    let mut entries = row.iter();
    while let Some(&entry) = entries.next() {
        let [mut at_start, mut at_end] = swing(entry);
        if entry.opens_pair()
            && let Some(&second) = entries.next()
        {
            let [start, end] = swing(second);
            (at_start, at_end) = (at_start + start, at_end + end);
        }
        peak = peak.max(level + at_start);
        level = level + (at_start + at_end);
    }
    peak
}
