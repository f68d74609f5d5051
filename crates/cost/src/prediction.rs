//! A simulated step, completed with what follows the last action and with the bytes held throughout.

use std::iter::repeat;

use pipeplan_core::{Bytes, Rank, RankSummary, Scale, Summary, Time};

use crate::estimator::{seconds, time};
use crate::footprint::bytes;
use crate::pipeline::RankEstimate;
use crate::work::{Activity, Work};
use crate::{Fit, Footprint, Pipeline};

/// How fast a job runs, and whether it fits.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// One optimizer step: the pipeline, the gradient reduction and the update.
    pub step_time: Time,
    /// Of the whole job.
    pub tokens_per_second: f64,
    /// Model FLOPs, without recomputation, over the data sheet's peak in the job's dtype.
    pub mfu: f64,
    /// Model FLOPs a second on each GPU, in TFLOP/s, as Megatron logs them: three forwards, even with frozen weights.
    pub tflops_per_gpu: f64,
    /// Where the average rank's step goes, largest part first.
    pub time: Vec<(Activity, Time)>,
    /// Each rank's memory at its peak.
    pub ranks: Vec<Footprint>,
    /// Whether the fullest rank fits.
    pub fit: Fit,
    /// That rank, and its peak [in the bytes of the smallest GPU](crate::Cluster::fullest).
    pub fill: (Rank, Bytes),
}

impl Prediction {
    /// The peak of the fullest rank.
    pub fn peak_bytes(&self) -> Bytes {
        self.fullest().1.total()
    }

    /// Takes each rank's memory from another step of the same job, where that is more.
    pub fn raise_memory_to(&mut self, other: &Prediction) {
        for (own, other) in self.ranks.iter_mut().zip(&other.ranks) {
            *own = std::cmp::max_by_key(*other, *own, Footprint::total);
        }
        self.fit = self.fit.max(other.fit);
        self.fill = std::cmp::max_by_key(other.fill, self.fill, |fill| fill.1);
    }

    /// The first rank with that peak, and what it holds then.
    pub fn fullest(&self) -> (Rank, Footprint) {
        (self.fill.0, self.ranks.get(self.fill.0.index()).copied().unwrap_or_default())
    }
}

impl Pipeline<'_> {
    /// The prediction for the executor's `summary` of a schedule under [`Pipeline::costs`].
    pub fn predict(&self, summary: &Summary) -> Prediction {
        self.predict_scaled(summary, Scale::ONE, &[])
    }

    /// The same, where the mean micro-batch had this `size` and each rank took this multiple of its time.
    pub fn predict_scaled(&self, summary: &Summary, size: Scale, rank_scale: &[f64]) -> Prediction {
        let shard = &self.estimator.shard;
        let step = self.step_seconds(summary).max(f64::MIN_POSITIVE);
        let samples = shard.layout.samples_per_step() * size.time;
        // Frozen weights need no gradient of their own, and inference no backward at all.
        let passes = if !self.trains {
            1.0
        } else if shard.is_frozen() {
            2.0
        } else {
            3.0
        };
        let flops = samples * shard.model.flops_per_sample() * passes / 3.0;
        let ranks: Vec<_> =
            self.ranks.iter().zip(&summary.ranks).map(|(rank, ran)| self.footprint(rank, ran)).collect();
        let (estimator, pp) = (self.estimator, self.ranks.len().max(1));
        let fill = estimator.workload.cluster.fullest(ranks.iter().map(Footprint::total));
        let peaks = (0..pp).map(|rank| estimator.of_rank(rank).shard.device.peak(shard.training.dtype));
        Prediction {
            step_time: time(step),
            tokens_per_second: samples * f64::from(shard.model.seq) / step,
            mfu: flops / (step * shard.layout.gpus() * (peaks.sum::<f64>() / pp as f64)),
            tflops_per_gpu: 3.0 * flops / passes / (step * shard.layout.gpus()) / 1e12,
            time: self.breakdown(summary, step, size, rank_scale),
            fit: estimator.workload.fit(fill.1),
            fill,
            ranks,
        }
    }

    /// A rank reduces its gradients as soon as its own last action ends.
    fn step_seconds(&self, summary: &Summary) -> f64 {
        let shard = &self.estimator.shard;
        let synchronous = shard.training.optimizer_sync;
        let run = if synchronous { summary.step_time } else { summary.longest_span() };
        let last = self.ranks.iter().zip(&summary.ranks).map(|(rank, ran)| {
            seconds(if synchronous { ran.last_end } else { ran.span() }) + rank.tail.seconds()
        });
        (f64::from(shard.layout.repeats) - 1.0) * seconds(run) + last.fold(0.0, f64::max)
    }

    fn breakdown(
        &self,
        summary: &Summary,
        step: f64,
        size: Scale,
        rank_scale: &[f64],
    ) -> Vec<(Activity, Time)> {
        let mut all = Work::default();
        for ((rank, ran), slowness) in
            self.ranks.iter().zip(&summary.ranks).zip(rank_scale.iter().chain(repeat(&1.0)))
        {
            let passes = self.on(rank).flat_map(|stage| &stage.work[..1 + usize::from(self.trains)]);
            let mut run = passes.fold(Work::default(), |sum, &work| sum + work)
                * (self.runs_of_a_stage() * size.time * slowness);
            run[Activity::Attention] *= size.attention / size.time;
            // Overlapped pairs are the only cells that take less than their parts.
            for hidden in [Activity::ExpertParallel, Activity::PipelineParallel] {
                let saved = (run.seconds() - seconds(ran.busy)).clamp(0.0, run[hidden]);
                run[hidden] -= saved;
            }
            all = all + run * self.estimator.shard.layout.repeats.into() + rank.tail;
        }
        let mut mean = all * (1.0 / self.ranks.len().max(1) as f64);
        mean[Activity::Bubble] = step - mean.seconds();
        let shown = Activity::ALL.into_iter().filter(|&activity| mean[activity] > 1e-6 * step);
        let mut parts: Vec<_> = shown.map(|activity| (activity, time(mean[activity]))).collect();
        parts.sort_by_key(|&(_, spent)| std::cmp::Reverse(spent));
        parts
    }

    /// The executor gives the peak; its parts follow from the stages' own proportions.
    fn footprint(&self, rank: &RankEstimate, ran: &RankSummary) -> Footprint {
        let Some(last) = self.on(rank).last() else { return rank.fixed };
        let stored = self.on(rank).map(|stage| stage.costs.held.stored.0 as f64).sum::<f64>().max(1.0);
        let in_flight = (ran.peak_bytes - last.costs.held.transient).0 as f64 / stored;
        let logits = bytes(in_flight * last.stored_logits + last.peak.logits).min(ran.peak_bytes);
        let gradients = bytes(last.peak.gradients).min(ran.peak_bytes - logits);
        let buffers = bytes(last.peak.buffers).min(ran.peak_bytes - logits - gradients);
        let running = Footprint {
            activations: ran.peak_bytes - logits - gradients - buffers,
            logits: rank.fixed.logits + logits,
            gradients: rank.fixed.gradients + gradients,
            buffers: rank.fixed.buffers + buffers,
            ..rank.fixed
        };
        std::cmp::max_by_key(rank.update, running, Footprint::total)
    }
}
