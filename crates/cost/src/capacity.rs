//! How far a job without a pipeline can grow or shrink and still fit.

use pipeplan_core::{Bytes, Placement};
use pipeplan_job::numbers::divisors;

use crate::{Dtype, Estimator, Fit, Layout, MasterWeights, Partition, Workload};

/// Neither a micro-batch nor dp is searched beyond this.
const MOST: u32 = 1 << 20;

impl Workload {
    /// The largest micro-batch that fits on these GPUs, 0 if none does, or `None` in a pipeline.
    pub fn largest_micro_batch(&self) -> Option<u32> {
        let overflows = |micro_batch| !self.fits_with(Layout { micro_batch, ..self.layout });
        (self.layout.pp == 1).then(|| first(overflows).map_or(MOST, |least| least - 1))
    }

    /// The fewest GPUs on which this micro-batch fits and, with accumulation, makes `global_batch`. Only dp
    /// changes. `None` in a pipeline, or if no count does.
    pub fn fewest_gpus(&self, global_batch: Option<u64>) -> Option<u64> {
        let Layout { tp, cp, ep, pp: 1, micro_batch, .. } = self.layout else { return None };
        // On fewer GPUs the batch takes more micro-batches, whose gradients add up.
        let count = |dp: u32| {
            global_batch.map(|batch| (batch / u64::from(micro_batch)).div_ceil(dp.into()).clamp(1, 2) as u32)
        };
        let with = |dp| Layout {
            dp,
            microbatches: count(dp).unwrap_or(self.layout.microbatches),
            repeats: 1,
            ..self.layout
        };
        let least = first(|dp| self.fits_with(with(dp)))?;
        let replica = u64::from(tp) * u64::from(cp);
        let candidates = match global_batch {
            Some(batch) => divisors(batch / u64::from(micro_batch)),
            None => vec![least.into(), u64::from(least).next_multiple_of(ep.into())],
        };
        let enough =
            candidates.into_iter().filter(|&dp| dp >= least.into()).map(|dp| dp.saturating_mul(replica));
        enough.filter(|gpus| gpus.is_multiple_of(ep.into())).min()
    }

    /// Whether a job without a pipeline might fit if it had only 16-bit weights.
    pub fn may_fit_in_16_bits(&self) -> bool {
        let mut narrow = self.clone();
        let training = &mut narrow.training;
        (training.master_weights, training.dtype) =
            (Some(MasterWeights::None), training.dtype.max(Dtype::Fp16));
        narrow.fit_with(self.layout) < Fit::TooLarge
    }

    /// No layout over the limit is advised, unless the job's own is just as near.
    fn fits_with(&self, layout: Layout) -> bool {
        match self.fit_with(layout) {
            Fit::Borderline => self.fit_with(self.layout) == Fit::Borderline,
            fit => fit <= Fit::Close,
        }
    }

    fn fit_with(&self, layout: Layout) -> Fit {
        let workload = Workload { layout, ..self.clone() };
        let estimator = Estimator::new(&workload);
        let pipeline = estimator.pipeline(&Partition::new(&[self.model.layers], Placement::Linear, 1));
        let held: Bytes =
            pipeline.stages.iter().map(|stage| stage.costs.held.stored + stage.costs.held.transient).sum();
        let running = pipeline.fixed_bytes().sum::<Bytes>() + held;
        self.fit(running.max(pipeline.least_peak_bytes()))
    }
}

/// The least count for which something holds that also holds for every larger one.
fn first(holds: impl Fn(u32) -> bool) -> Option<u32> {
    let mut high = (0..=MOST.ilog2()).map(|power| 1 << power).find(|&count| holds(count))?;
    let mut low = high / 2;
    while high - low > 1 {
        let middle = low.midpoint(high);
        *(if holds(middle) { &mut high } else { &mut low }) = middle;
    }
    Some(high)
}
