//! Fits positive numbers, such as [`Constants`](crate::Constants), to measured runs.
//!
//! The loss is the weighted sum of the runs' absolute log errors, so that a few erratic runs do not steer it. A weak
//! prior holds each number near what was expected of it, and one that no run depends on stays there.

use serde::Deserialize;

const ROUNDS: usize = 10;
/// A number that moves by its whole spread costs as much as this error in runs whose weights add up to 1.
const PRIOR_WEIGHT: f64 = 0.004;
/// Errors below this count as their square, which keeps the loss smooth.
const NOISE: f64 = 0.02;
const NUDGE: f64 = 0.01;
const DAMPING: f64 = 0.01;
const SWEEPS: usize = 200;

/// What is known of a number before the fit.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prior {
    /// Its name, such as one that [`Constants::with`](crate::Constants::with) takes.
    pub name: String,
    /// Its likeliest value, where the search starts.
    pub expected: f64,
    /// The standard deviation of its logarithm.
    pub spread: f64,
    /// What the hardware cannot exceed.
    pub most: Option<f64>,
}

/// The value of each prior's number. Given such values, `ratios` returns each run's predicted over measured figure,
/// in the order of `weights`.
pub fn solve(priors: &[Prior], weights: &[f64], ratios: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    let values = |shifts: &[f64]| -> Vec<f64> {
        priors.iter().zip(shifts).map(|(prior, shift)| prior.expected * shift.exp()).collect()
    };
    let errors = |shifts: &[f64]| -> Vec<f64> { ratios(&values(shifts)).into_iter().map(f64::ln).collect() };
    // Gauss-Newton steps on the logarithms, with the errors weighted anew each round.
    let mut shifts = vec![0.0; priors.len()];
    for _ in 0..ROUNDS {
        let now = errors(&shifts);
        let slope = |index: usize| {
            let mut nudged = shifts.clone();
            nudged[index] += NUDGE;
            errors(&nudged).iter().zip(&now).map(|(after, before)| (after - before) / NUDGE).collect()
        };
        let slopes: Vec<Vec<f64>> = (0..shifts.len()).map(slope).collect();
        let weights: Vec<f64> =
            weights.iter().zip(&now).map(|(weight, error)| weight / error.hypot(NOISE)).collect();
        shifts = least_squares(priors, &shifts, now, &slopes, &weights);
    }
    values(&shifts)
}

/// The shifts that are best if the errors are linear in them, by coordinate descent.
fn least_squares(
    priors: &[Prior],
    start: &[f64],
    mut errors: Vec<f64>,
    slopes: &[Vec<f64>],
    weights: &[f64],
) -> Vec<f64> {
    let mut shifts = start.to_vec();
    let dot = |one: &[f64], other: &[f64]| {
        one.iter().zip(other).zip(weights).map(|((a, b), w)| a * b * w).sum::<f64>()
    };
    for _ in 0..SWEEPS {
        for (index, (prior, slope)) in priors.iter().zip(slopes).enumerate() {
            let pull = 2.0 * PRIOR_WEIGHT / prior.spread.powi(2);
            let gradient =
                dot(slope, &errors) + pull * shifts[index] + DAMPING * (shifts[index] - start[index]);
            let step = -gradient / (dot(slope, slope) + pull + DAMPING);
            let step = prior.most.map_or(step, |most| step.min((most / prior.expected).ln() - shifts[index]));
            shifts[index] += step;
            errors.iter_mut().zip(slope).for_each(|(error, slope)| *error += step * slope);
        }
    }
    shifts
}
