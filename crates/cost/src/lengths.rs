//! What micro-batches take whose samples are shorter than the stated length.

use std::iter::Sum;

use pipeplan_core::{Scale, Time};

use crate::{Estimator, Prediction, Slice, Workload};

/// Between lengths this close, a straight line is within 0.1% of a square.
const GROWTH: f64 = 1.06;

/// What some samples take in the whole model. The loads of samples that run together add up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Load {
    /// The tokens that are computed, padding included.
    pub tokens: f64,
    /// The milliseconds in attention, forwards and backwards.
    pub attention: f64,
    /// The bytes of the activations.
    pub bytes: f64,
    /// The model's FLOPs.
    pub flops: f64,
}

impl Load {
    /// This plus `factor` times `other`.
    #[must_use]
    pub fn plus(self, other: Self, factor: f64) -> Self {
        Self {
            tokens: self.tokens + factor * other.tokens,
            attention: self.attention + factor * other.attention,
            bytes: self.bytes + factor * other.bytes,
            flops: self.flops + factor * other.flops,
        }
    }
}

impl Sum for Load {
    fn sum<I: Iterator<Item = Self>>(loads: I) -> Self {
        loads.fold(Self::default(), |sum, load| sum.plus(load, 1.0))
    }
}

/// The cost model's figures for a range of lengths, and straight lines between them.
#[derive(Clone, Debug)]
pub struct LengthCosts {
    /// One sample of each length, up to the stated one.
    samples: Vec<Load>,
    /// Counts of tokens, each with the milliseconds of a micro-batch outside attention. That is not in
    /// proportion, since small products use a GPU less well.
    rest: Vec<(f64, f64)>,
    stated: Load,
}

impl LengthCosts {
    /// Prices samples up to the workload's own length.
    pub fn new(workload: &Workload) -> Self {
        let (seq, micro_batch) = (f64::from(workload.model.seq), f64::from(workload.layout.micro_batch));
        let mut workload = workload.clone();
        // A micro-batch of `count` samples of this length: its time outside attention, and the load of one sample.
        let mut price = |length: f64, count: f64| {
            (workload.model.seq, workload.layout.micro_batch) = (length as u32, count as u32);
            let costs = Estimator::new(&workload).stage(&Slice::new(0..workload.model.layers, true, true));
            let attention = (costs.attention[0] + costs.attention[1]).as_ms();
            let (bytes, flops) = (costs.held.stored.0 as f64 / count, workload.model.flops_per_sample());
            let load = Load { tokens: length, attention: attention / count, bytes, flops };
            ((costs.forward + costs.backward).as_ms() - attention, load)
        };
        let samples: Vec<Load> =
            steps(seq).map(|length| price(length, (seq * micro_batch / length).round()).1).collect();
        let short = steps(seq).map(|length| (length, 1.0));
        let long = steps(micro_batch).skip(1).chain([2.0, 4.0, 16.0].map(|times| times * micro_batch));
        let rest = short
            .chain(long.map(|count| (seq, count)))
            .map(|(length, count)| (length * count, price(length, count).0));
        let stated = Load::default().plus(samples[samples.len() - 1], micro_batch);
        Self { rest: rest.collect(), samples, stated }
    }

    /// A micro-batch of the stated size.
    pub fn stated(&self) -> Load {
        self.stated
    }

    /// One sample.
    pub fn sample(&self, length: u32) -> Load {
        let ([below, above], share) = around(&self.samples, |load| load.tokens, length.into());
        Load { tokens: length.into(), ..Load::default().plus(below, 1.0 - share).plus(above, share) }
    }

    /// The milliseconds that `load` adds to a full micro-batch.
    pub fn time(&self, load: Load) -> f64 {
        load.attention + load.tokens * self.rest(self.stated.tokens) / self.stated.tokens
    }

    /// A micro-batch with this load, in multiples of the stated one.
    pub fn scale(&self, load: Load) -> Scale {
        let ratio = |part: f64, whole: f64| if whole > 0.0 { (part / whole).clamp(1e-6, 1e6) } else { 1.0 };
        Scale {
            time: ratio(self.rest(load.tokens), self.rest(self.stated.tokens)),
            attention: ratio(load.attention, self.stated.attention),
            activations: ratio(load.bytes, self.stated.bytes),
        }
    }

    fn rest(&self, tokens: f64) -> f64 {
        let ([below, above], share) = around(&self.rest, |&(tokens, _)| tokens, tokens);
        below.1 * (1.0 - share) + above.1 * share
    }
}

impl Prediction {
    /// Makes the prediction of one run that of many steps, which take `median` and `mean` and train on `real` each.
    pub fn set_real_work(&mut self, workload: &Workload, real: Load, median: Time, mean: Time) {
        let flops_per_token = workload.model.flops_per_sample() / f64::from(workload.model.seq);
        let seconds = mean.as_ms() / 1e3;
        self.mfu *= real.flops / seconds / (self.tokens_per_second * flops_per_token);
        self.tokens_per_second = real.tokens / seconds;
        let stretch = median.as_ms() / self.step_time.as_ms();
        self.time.iter_mut().for_each(|(_, spent)| *spent = spent.scaled(stretch));
        self.step_time = median;
    }
}

/// Whole numbers from 1 to `last`, ever further apart.
fn steps(last: f64) -> impl Iterator<Item = f64> {
    std::iter::successors(Some(1.0), move |&now: &f64| (now < last).then(|| (now * GROWTH).ceil().min(last)))
}

/// The two points nearest to `at`, and how far it lies from the first towards the second.
fn around<T: Copy>(points: &[T], place: fn(&T) -> f64, at: f64) -> ([T; 2], f64) {
    let next = points.partition_point(|point| place(point) < at).max(1).min(points.len() - 1);
    let [below, above] = [points[next.saturating_sub(1)], points[next]];
    ([below, above], (at - place(&below)) / (place(&above) - place(&below)).max(1.0))
}
