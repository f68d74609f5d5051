//! What a rank holds, derived from its own order.

use crate::packed::Packed;
use crate::{Action, Bytes, Cell, Costs, HeldBytes, Kind, Schedule};

/// One stage's activation for one micro-batch. Counting in whole parts of it keeps sums exact.
const WHOLE: i64 = 1_000_000_000;

/// The parts of an activation that an action of this kind takes up, or frees if negative.
fn activation_change(kind: Kind, weight_memory: f64) -> i64 {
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
    /// By [`Packed::kind_index`].
    activations: [Swing; 16],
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
        let mut activations = [Swing::default(); 16];
        for kind in schedule.kinds().iter() {
            activations[kind as usize] = Swing::of_activations(kind, costs.weight_memory, trains);
        }
        Self { activations, stage_share, bytes, rebuilds }
    }

    /// `outline` is a row in pieces, each with the number of times that its kinds run in succession.
    pub(crate) fn peak_activations<'a>(&self, outline: impl Iterator<Item = (&'a [Packed], usize)>) -> f64 {
        let whole = outline.fold(Rise::default(), |before, (piece, times)| {
            let Rise { peak, level } = Rise::of(piece, |entry| self.activations[entry.kind_index()]);
            // Rounds that all change the level alike peak in the first or in the last.
            let peak = before.level + peak + level.max(0) * (times as i128 - 1);
            Rise { peak: before.peak.max(peak), level: before.level + level * times as i128 }
        });
        in_microbatches(whole.peak as i64, self.stage_share)
    }

    /// `rebuilt` says whether a backward has an `R` of its own.
    pub(crate) fn peak_bytes(&self, row: &[Packed], rebuilt: impl Fn(Action) -> bool) -> Bytes {
        let row = if self.bytes.is_empty() { &[] } else { row };
        let swing = |entry: Packed| {
            self.bytes[entry.alone().op_index()][usize::from(self.rebuilds && rebuilt(entry.action()))]
        };
        to_bytes(Rise::of(row, swing).peak)
    }
}

/// The highest level that some cells reach from 0, and the level at which they end.
#[derive(Clone, Copy, Default)]
struct Rise {
    peak: i128,
    level: i128,
}

impl Rise {
    fn of(row: &[Packed], swing: impl Fn(Packed) -> Swing) -> Self {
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
        Self { peak, level }
    }
}
