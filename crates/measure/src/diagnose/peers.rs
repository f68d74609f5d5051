//! Tells a GPU that is slower than its peers from one that drew more work.

use crate::statistics::{mean, median_of, ratio};

/// A GPU differs from its peers if chance explains the difference no better than this many standard errors do.
/// Large runs have thousands of GPUs, and some would pass a laxer test.
const STANDARD_ERRORS: f64 = 4.0;

/// From the samples of each replica in each step, its multiple of the median replica; 1 where chance explains it.
pub(super) fn beside_peers(mut samples: Vec<Vec<Vec<f64>>>) -> Vec<f64> {
    let (steps, in_a_step) = (samples[0].len(), samples[0][0].len());
    let level = |samples: &Vec<f64>| mean(samples.iter().copied());
    for step in 0..steps {
        let pace = median_of(samples.iter().map(|replica| level(&replica[step])));
        samples
            .iter_mut()
            .flat_map(|replica| &mut replica[step])
            .for_each(|sample| *sample = ratio(*sample, pace));
    }
    let factors: Vec<f64> = samples.iter().map(|replica| mean(replica.iter().flatten().copied())).collect();
    let replicas = || samples.iter().zip(&factors);
    let squared = |sample: f64, factor: f64| (ratio(sample, factor) - 1.0).powi(2);
    let of_samples = replicas()
        .flat_map(|(replica, &factor)| replica.iter().flatten().map(move |&it| squared(it, factor)));
    // The micro-batches of one step may be alike, as when samples are sorted by length. Then only steps count.
    let of_steps = replicas()
        .flat_map(|(replica, &factor)| replica.iter().map(move |step| squared(level(step), factor)));
    let error = (mean(of_samples) / in_a_step as f64).max(mean(of_steps)).sqrt() / (steps as f64).sqrt();
    // The median replica is uncertain too, and the more so the fewer there are.
    let error = error * (1.0 + 2.0 / factors.len() as f64).sqrt();
    let quickest: Vec<f64> = samples.iter().map(|replica| lower_quartile(replica.concat())).collect();
    let usual = [&factors, &quickest].map(|figures| median_of(figures.iter().copied()));
    let beyond_chance = |(&factor, &quickest): (&f64, &f64)| {
        let (factor, quickest) = (ratio(factor, usual[0]), ratio(quickest, usual[1]));
        // A few long sequences raise a replica's mean. A slow GPU is slow over its short ones too.
        let least = quickest.max(factor.min(1.0)).min(factor.max(1.0));
        if (least - 1.0).abs() > STANDARD_ERRORS * error { factor } else { 1.0 }
    };
    factors.iter().zip(&quickest).map(beyond_chance).collect()
}

fn lower_quartile(mut samples: Vec<f64>) -> f64 {
    let index = samples.len() / 4;
    *samples.select_nth_unstable_by(index, f64::total_cmp).1
}
