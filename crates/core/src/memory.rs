//! What a rank holds, derived from its own order.

use crate::packed::Packed;
use crate::{Action, Bytes, Cell, Costs, HeldBytes, Kind, MicroBatch, Schedule, Stage};

/// One stage's activation for one micro-batch. Counting in whole parts of it keeps sums exact.
const WHOLE: i64 = 1_000_000_000;

impl Costs {
    /// The activations that an action of this kind takes up for `microbatch`, or frees if negative, in
    /// billionths of what one stage holds for a micro-batch of the stated size.
    #[inline]
    pub fn activation_change(&self, kind: Kind, microbatch: MicroBatch) -> i64 {
        let whole = (self.scale(microbatch).activations * WHOLE as f64 + 0.5) as i64;
        let until_weight = || (self.weight_memory * whole as f64 + 0.5) as i64;
        match kind {
            Kind::Forward => whole,
            Kind::Backward => -whole,
            Kind::Input => until_weight() - whole,
            Kind::Weight => -until_weight(),
            _ => 0,
        }
    }
}

/// Parts as micro-batches through 1/pp of the model.
pub(crate) fn in_microbatches(parts: i128, stage_share: f64) -> f64 {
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
    #[inline]
    pub(crate) fn of_activations(action: Action, costs: &Costs, trains: bool) -> Self {
        let change = i128::from(costs.activation_change(action.kind, action.microbatch));
        match action.kind {
            Kind::Forward => Self { at_start: change, at_end: if trains { 0 } else { -change } },
            _ => Self { at_start: 0, at_end: change },
        }
    }

    /// In bytes. `rebuilt` says whether a backward has an `R` of its own.
    #[inline]
    pub(crate) fn of_bytes(action: Action, costs: &Costs, rebuilt: bool, trains: bool) -> Self {
        let held = costs.stages.get(action.stage.index()).map(|stage| stage.held).unwrap_or_default();
        let held = costs.scale(action.microbatch).apply_to_bytes(held);
        let [stored, early, transient, until_weight] =
            [held.stored, held.rebuilt, held.transient, held.until_weight].map(|bytes| i128::from(bytes.0));
        let (taken, freed) = if rebuilt { (0, stored + early) } else { (transient, stored + transient) };
        let (at_start, at_end) = match action.kind {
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
pub(crate) struct Peaks<'a> {
    /// The costs, if micro-batches differ in size, so that the tables below do not serve.
    uneven: Option<&'a Costs>,
    trains: bool,
    /// By [`Packed::kind_index`].
    activations: [Swing; 16],
    stage_share: f64,
    /// By [`Packed::op_index`], without an `R` and with one. Empty if no stage holds any bytes.
    bytes: Vec<[Swing; 2]>,
    rebuilds: bool,
}

impl<'a> Peaks<'a> {
    pub(crate) fn new(schedule: &Schedule, costs: &'a Costs) -> Self {
        let first = |stage, kind| Action::new(Stage(stage), kind, MicroBatch(0));
        let (trains, mut bytes) = (schedule.trains(), Vec::new());
        if costs.stages.iter().any(|stage| stage.held != HeldBytes::default()) {
            bytes.resize(Packed::op_count(schedule.stages()), Default::default());
            for kind in schedule.kinds().iter() {
                for action in (0..schedule.stages()).map(|stage| first(stage, kind)) {
                    bytes[Packed::from(action).op_index()] =
                        [false, true].map(|rebuilt| Swing::of_bytes(action, costs, rebuilt, trains));
                }
            }
        }
        let (stage_share, rebuilds) = (schedule.stage_share(), schedule.uses(Kind::Recompute));
        let mut activations = [Swing::default(); 16];
        for kind in schedule.kinds().iter() {
            activations[kind as usize] = Swing::of_activations(first(0, kind), costs, trains);
        }
        let uneven = (!costs.microbatch_scale.is_empty()).then_some(costs);
        Self { uneven, trains, activations, stage_share, bytes, rebuilds }
    }

    /// `outline` is `row` in pieces, each with the number of times that its kinds run in succession.
    pub(crate) fn activations<'r>(
        &self,
        row: &[Packed],
        outline: impl Iterator<Item = (&'r [Packed], usize)>,
    ) -> f64 {
        if let Some(costs) = self.uneven {
            let whole = Rise::of(row, |entry| Swing::of_activations(entry.action(), costs, self.trains));
            return in_microbatches(whole.peak, self.stage_share);
        }
        let whole = outline.fold(Rise::default(), |before, (piece, times)| {
            let Rise { peak, level } = Rise::of(piece, |entry| self.activations[entry.kind_index()]);
            // Rounds that all change the level alike peak in the first or in the last.
            let peak = before.level + peak + level.max(0) * (times as i128 - 1);
            Rise { peak: before.peak.max(peak), level: before.level + level * times as i128 }
        });
        in_microbatches(whole.peak, self.stage_share)
    }

    /// `rebuilt` says whether a backward has an `R` of its own.
    pub(crate) fn bytes(&self, row: &[Packed], rebuilt: impl Fn(Action) -> bool) -> Bytes {
        let row = if self.bytes.is_empty() { &[] } else { row };
        let rebuilt = |entry: Packed| self.rebuilds && rebuilt(entry.action());
        let whole = match self.uneven {
            Some(costs) => {
                Rise::of(row, |entry| Swing::of_bytes(entry.action(), costs, rebuilt(entry), self.trains))
            }
            None => Rise::of(row, |entry| self.bytes[entry.alone().op_index()][usize::from(rebuilt(entry))]),
        };
        to_bytes(whole.peak)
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
