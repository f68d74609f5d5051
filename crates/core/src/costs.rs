//! What each stage's actions take, in time and bytes.

use crate::stage_costs::{CostError, StageCosts};
use crate::{Action, MicroBatch, Rank, Scale, Schedule, Sends, Stage, Time};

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
