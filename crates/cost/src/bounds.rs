//! Bounds on time and memory that hold before any simulation.

use pipeplan_core::{Bytes, Rank, Stage, Time};

use crate::Pipeline;
use crate::estimator::{StageEstimate, seconds, time};
use crate::pipeline::RankEstimate;

/// What a lower bound may assume about the schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backwards {
    /// Nothing.
    Any,
    /// It has no `I`, no `W` and no overlapped pair, so the pipeline must drain. This bound is tighter.
    Whole,
}

impl Pipeline<'_> {
    /// No schedule has a lower peak on its fullest rank: one micro-batch must pass through all of a rank's stages.
    /// The bytes are [those of the smallest GPU](crate::Cluster::fullest).
    pub fn least_peak_bytes(&self) -> Bytes {
        let least = |rank: &RankEstimate| {
            let stored = self.on(rank).map(|stage| stage.costs.held.stored);
            let at_once = if self.trains && self.copies == 1.0 {
                stored.sum()
            } else {
                stored.max().unwrap_or_default()
            };
            rank.update.total().max(rank.fixed.total() + at_once)
        };
        self.estimator.workload.cluster.fullest(self.ranks.iter().map(least)).1
    }

    /// The same for a schedule in which each rank at some time holds this many
    /// [activations](pipeplan_core::RankSummary::peak_activations) between their `F` and their `B` or `I`.
    pub fn least_peak_bytes_holding(&self, activations: impl Fn(Rank) -> f64) -> Bytes {
        let per_activation = self.stages.len() as f64 / self.ranks.len().max(1) as f64;
        let least = |(index, rank): (u32, &RankEstimate)| {
            let lightest = self.on(rank).map(|stage| stage.costs.held.stored).min().unwrap_or_default();
            rank.fixed.total() + lightest.scaled((activations(Rank(index)) * per_activation + 1e-6).floor())
        };
        self.estimator
            .workload
            .cluster
            .fullest((0..).zip(&self.ranks).map(least))
            .1
            .max(self.least_peak_bytes())
    }

    /// No schedule of this kind has a shorter step: each rank must wait for its first input and do all its work.
    pub fn least_step_time(&self, backwards: Backwards) -> Time {
        let shard = &self.estimator.shard;
        let waits = shard.training.optimizer_sync && self.copies == 1.0;
        let drains = waits && self.trains && backwards == Backwards::Whole;
        let (mut fill, mut drain) = (vec![0.0; self.stages.len() + 1], vec![0.0; self.stages.len() + 1]);
        for (index, stage) in self.stages.iter().enumerate() {
            // Up to a rank's first stage, stages on one rank may still be neighbours: leave out the delays.
            fill[index + 1] = fill[index] + if waits { seconds(stage.costs.forward) } else { 0.0 };
            drain[index + 1] = drain[index] + if drains { seconds(stage.costs.backward) } else { 0.0 };
        }
        let first_tail = self
            .ranks
            .iter()
            .find(|rank| rank.stages.contains(&Stage(0)))
            .map_or(0.0, |rank| rank.tail.seconds());
        let least = |rank: &RankEstimate| {
            let first = rank.stages.first().map_or(0, |stage| stage.index());
            let busy = self.runs_of_a_stage()
                * self.on(rank).map(|stage| self.least_busy(stage, backwards)).sum::<f64>();
            let (run, earlier) = (fill[first] + busy, f64::from(shard.layout.repeats) - 1.0);
            let end = rank.tail.seconds().max(if drains { drain[first] + first_tail } else { 0.0 });
            earlier * (run + drain[first]) + run + end
        };
        // The executor rounds each action to a picosecond.
        time(self.ranks.iter().map(least).fold(0.0, f64::max) * (1.0 - 1e-7))
    }

    fn least_busy(&self, stage: &StageEstimate, backwards: Backwards) -> f64 {
        let half_pair = stage
            .costs
            .overlap
            .filter(|_| backwards == Backwards::Any)
            .map_or(f64::MAX, |pair| seconds(pair) / 2.0);
        stage.work[..1 + usize::from(self.trains)].iter().map(|work| work.seconds().min(half_pair)).sum()
    }
}
