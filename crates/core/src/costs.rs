//! What each stage's actions take, in time and bytes.

use crate::{Action, Bytes, Kind, MicroBatch, Rank, Scale, Schedule, Sends, Stage, Time};

/// The bytes that one micro-batch holds on one stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HeldBytes {
    /// Held from `F` until `B` or `I` ends.
    pub stored: Bytes,
    /// Held on top of that from an `R` until its `B` or `I` ends.
    pub rebuilt: Bytes,
    /// Held on top of `stored` only while a `B` or `I` with no `R` of its own runs.
    pub transient: Bytes,
    /// Held from the end of `I` until `W` ends.
    pub until_weight: Bytes,
}

/// The costs of one micro-batch on one stage.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct StageCosts {
    /// The time of `F`.
    pub forward: Time,
    /// The time of `B`, without recomputation.
    pub backward: Time,
    /// The part of `backward` that `W` takes; `I` takes the rest.
    pub weight: Time,
    /// The parts of `forward` and of `I` that follow [`Scale::attention`] and not [`Scale::time`].
    pub attention: [Time; 2],
    /// The share of `forward`, from 0 to 1, that is run again in `R` or inside the backward.
    pub recompute: f64,
    /// The delay between this stage and the next, either way, where they are on different ranks.
    pub comm: Time,
    /// The time of an overlapped pair. A pair takes the mean of its two stages' values, or the sum of its
    /// parts if that is less.
    pub overlap: Option<Time>,
    /// The weights behind [`RankSummary::peak_bytes`](crate::RankSummary::peak_bytes).
    pub held: HeldBytes,
}

impl StageCosts {
    /// A stage with these times and no recomputation, delay, overlap or bytes.
    pub fn new(forward: Time, backward: Time, weight: Time) -> Self {
        Self { forward, backward, weight, ..Self::default() }
    }

    /// The time of an action of this kind. `rebuilt` says whether a backward has an `R` of its own.
    #[inline]
    pub fn duration(&self, kind: Kind, rebuilt: bool) -> Time {
        let recomputation = || self.forward.scaled(self.recompute);
        let inside = || if rebuilt { Time::ZERO } else { recomputation() };
        match kind {
            Kind::Forward => self.forward,
            Kind::Backward => self.backward + inside(),
            Kind::Input => self.backward - self.weight + inside(),
            Kind::Weight => self.weight,
            Kind::Recompute => recomputation(),
            _ => Time::ZERO,
        }
    }
}

/// The costs of every stage of a schedule.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Costs {
    /// One entry for each stage.
    pub stages: Vec<StageCosts>,
    /// The share of an activation, from 0 to 1, that is still held between `I` and `W`.
    pub weight_memory: f64,
    /// Whether a send waits for its receive.
    pub sends: Sends,
    /// The size of each micro-batch. Empty if all are as `stages` says.
    pub microbatch_scale: Vec<Scale>,
    /// Each rank's time, as a multiple. Empty if all are as `stages` says.
    pub rank_scale: Vec<f64>,
}

/// Costs that cannot be simulated. `name` is the field of [`CostSpec`](crate::CostSpec) at fault.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum CostError {
    #[error("{name} is {value:?}, but it must be {allowed}")]
    OutOfRange { name: &'static str, value: f64, allowed: &'static str },
    #[error("{name} has {found} {}, but it needs {allowed}", if *.found == 1 { "entry" } else { "entries" })]
    WrongLength { name: &'static str, found: usize, allowed: String },
    #[error("weight is part of backward, but stage {stage} has weight {} ms and backward {} ms", .weight.as_ms(), .backward.as_ms())]
    WeightExceedsBackward { stage: Stage, weight: Time, backward: Time },
    #[error("the actions of one step add up to more than 213 days, the longest time that can be simulated")]
    Overflow,
}

impl CostError {
    /// The name of the cost at fault, if it is a single one.
    pub fn name(&self) -> Option<&'static str> {
        match self {
            Self::OutOfRange { name, .. } | Self::WrongLength { name, .. } => Some(name),
            Self::WeightExceedsBackward { .. } => Some("weight"),
            Self::Overflow => None,
        }
    }
}

pub(crate) fn check_share(name: &'static str, value: f64) -> Result<f64, CostError> {
    let inside = (0.0..=1.0).contains(&value);
    if inside { Ok(value) } else { Err(CostError::OutOfRange { name, value, allowed: "between 0 and 1" }) }
}

impl Costs {
    /// These stages, with even work, a weight memory of 1 and sends that do not block.
    pub fn new(stages: Vec<StageCosts>) -> Self {
        let (microbatch_scale, rank_scale) = Default::default();
        Self { stages, weight_memory: 1.0, sends: Sends::Buffered, microbatch_scale, rank_scale }
    }

    /// The size of one micro-batch.
    #[inline]
    pub fn scale(&self, microbatch: MicroBatch) -> Scale {
        self.microbatch_scale.get(microbatch.index()).copied().unwrap_or(Scale::ONE)
    }

    /// What `microbatch` takes in `stage` when `rank` runs it.
    #[inline]
    pub fn scaled(&self, stage: Stage, microbatch: MicroBatch, rank: Rank) -> StageCosts {
        self.scale(microbatch).apply(&self.stages[stage.index()], self.slowness(rank))
    }

    #[inline]
    pub(crate) fn slowness(&self, rank: Rank) -> f64 {
        self.rank_scale.get(rank.index()).copied().unwrap_or(1.0)
    }

    /// The costs when the micro-batches come in this order, which lists their present numbers.
    pub fn reordered(&self, order: &[usize]) -> Self {
        let microbatch_scale =
            order.iter().filter_map(|&index| self.microbatch_scale.get(index).copied()).collect();
        Self { stages: self.stages.clone(), microbatch_scale, rank_scale: self.rank_scale.clone(), ..*self }
    }

    /// For each of these sizes, the milliseconds that a micro-batch computes in all stages.
    pub fn work(&self, sizes: &[Scale]) -> Vec<f64> {
        let sum = |time: fn(&StageCosts) -> Time| self.stages.iter().map(time).sum::<Time>().as_ms();
        let attention = sum(|stage| stage.attention[0] + stage.attention[1]);
        let rest = sum(|stage| stage.forward + stage.backward) - attention;
        sizes.iter().map(|size| rest * size.time + attention * size.attention).collect()
    }

    /// The most by which the scales lengthen an action, and at least 1.
    pub fn most_growth(&self) -> f64 {
        let sizes = self.microbatch_scale.iter().map(|scale| scale.time.max(scale.attention));
        sizes.fold(1.0, f64::max) * self.rank_scale.iter().copied().fold(1.0, f64::max)
    }

    /// Refuses costs that do not suit `schedule`, or under which a clock could overflow.
    pub fn check(&self, schedule: &Schedule) -> Result<(), CostError> {
        if self.stages.len() != schedule.stages() as usize {
            let allowed = format!("one for each of {} stages", schedule.stages());
            return Err(CostError::WrongLength { name: "costs", found: self.stages.len(), allowed });
        }
        check_share("weight_memory", self.weight_memory)?;
        crate::scale::check(&self.microbatch_scale, &self.rank_scale, schedule)?;
        let mut journey = 0u128;
        for (stage, &StageCosts { forward, backward, weight, recompute, comm, .. }) in (0..).zip(&self.stages)
        {
            check_share("recompute", recompute)?;
            if weight > backward {
                return Err(CostError::WeightExceedsBackward { stage: Stage(stage), weight, backward });
            }
            let steps = [forward, forward.scaled(recompute), backward, comm, comm];
            journey += steps.iter().map(|time| u128::from(time.0)).sum::<u128>();
        }
        // No path through the graph is longer than all the work and all the delays laid end to end.
        let (all, growth) = (journey * u128::from(schedule.microbatches()), self.most_growth());
        let fits =
            all < u128::from(u64::MAX) && (growth <= 1.0 || all as f64 * growth < 0.99 * u64::MAX as f64);
        if fits { Ok(()) } else { Err(CostError::Overflow) }
    }

    /// The time of `action` on `rank`. `rebuilt` says whether a backward has an `R` of its own.
    #[inline]
    pub(crate) fn duration(&self, schedule: &Schedule, action: Action, rank: Rank, rebuilt: bool) -> Time {
        let stage = self.scaled(action.stage, action.microbatch, rank);
        schedule.as_run(action.stage, stage).duration(action.kind, rebuilt)
    }

    /// The share of its parts' time that a pair takes, whatever their sizes. Each comes with its `rebuilt`.
    pub(crate) fn pair_share(&self, schedule: &Schedule, parts: [(Action, bool); 2]) -> f64 {
        let [one, other] = parts.map(|(action, rebuilt)| {
            let stage = schedule.as_run(action.stage, self.stages[action.stage.index()]);
            (stage.overlap, stage.duration(action.kind, rebuilt))
        });
        let sum = one.1 + other.1;
        if sum == Time::ZERO { 1.0 } else { overlapped([one.0, other.0], sum).0 as f64 / sum.0 as f64 }
    }
}

/// The time of a pair whose stages have these overlaps, and whose parts take `sum` together.
#[inline]
pub(crate) fn overlapped(overlaps: [Option<Time>; 2], sum: Time) -> Time {
    match overlaps {
        [Some(first), Some(second)] => sum.min(Time(first.0.midpoint(second.0))),
        _ => sum,
    }
}
