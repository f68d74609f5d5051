//! Minimises each group's mean absolute log error, summed, while a weak prior holds each constant near what
//! was expected of it. A constant that no run depends on stays there.

use pipeplan_cost::Constants;
use serde::Deserialize;

use crate::run::{Run, grouped};

const ROUNDS: usize = 12;
/// A constant that moves by its whole spread costs as much as this mean error in one group.
const PRIOR_WEIGHT: f64 = 0.004;
/// Errors below this count as their square, which keeps the loss smooth.
const NOISE: f64 = 0.02;
const NUDGE: f64 = 0.01;
const DAMPING: f64 = 0.01;

#[derive(Deserialize)]
pub(crate) struct Priors {
    pub(crate) priors: Vec<Prior>,
}

#[derive(Deserialize)]
pub(crate) struct Prior {
    /// The constant, with a dot between its table and its key.
    pub(crate) name: String,
    pub(crate) expected: f64,
    /// The standard deviation of its logarithm.
    spread: f64,
    /// What the hardware cannot exceed.
    most: Option<f64>,
}

impl Priors {
    /// The shipped constants, with those that are fitted set to these values.
    pub(crate) fn constants(&self, values: &[f64]) -> Constants {
        let mut all = serde_json::json!(Constants::fitted());
        for (prior, &value) in self.priors.iter().zip(values) {
            *prior.name.split('.').fold(&mut all, |table, key| &mut table[key]) = value.into();
        }
        serde_json::from_value(all).expect("each prior names a constant")
    }

    /// The value of each constant: Gauss-Newton steps on their logarithms, with the errors weighted anew each round.
    pub(crate) fn fit<'r>(&self, runs: impl Iterator<Item = &'r Run>) -> Vec<f64> {
        let groups = grouped(runs.filter(|run| run.row.step_time_s.is_some()), |run| &run.row.group);
        let runs: Vec<(&Run, f64)> = groups
            .iter()
            .flat_map(|(_, runs)| runs.iter().map(|&run| (run, 1.0 / runs.len() as f64)))
            .collect();
        let values = |shifts: &[f64]| -> Vec<f64> {
            self.priors.iter().zip(shifts).map(|(prior, shift)| prior.expected * shift.exp()).collect()
        };
        let errors = |shifts: &[f64]| -> Vec<f64> {
            let constants = self.constants(&values(shifts));
            runs.iter().filter_map(|(run, _)| run.time_ratio(&constants)).map(f64::ln).collect()
        };
        let mut shifts = vec![0.0; self.priors.len()];
        for _ in 0..ROUNDS {
            let now = errors(&shifts);
            let slope = |index: usize| {
                let mut nudged = shifts.clone();
                nudged[index] += NUDGE;
                errors(&nudged).iter().zip(&now).map(|(after, before)| (after - before) / NUDGE).collect()
            };
            let slopes: Vec<Vec<f64>> = (0..shifts.len()).map(slope).collect();
            let weights: Vec<f64> =
                runs.iter().zip(&now).map(|((_, share), error)| share / error.hypot(NOISE)).collect();
            shifts = self.least_squares(&shifts, now, &slopes, &weights);
        }
        values(&shifts)
    }

    /// The shifts that are best if the errors are linear in them, by coordinate descent.
    fn least_squares(
        &self,
        start: &[f64],
        mut errors: Vec<f64>,
        slopes: &[Vec<f64>],
        weights: &[f64],
    ) -> Vec<f64> {
        let mut shifts = start.to_vec();
        let dot = |one: &[f64], other: &[f64]| {
            one.iter().zip(other).zip(weights).map(|((a, b), w)| a * b * w).sum::<f64>()
        };
        for _ in 0..200 {
            for (index, (prior, slope)) in self.priors.iter().zip(slopes).enumerate() {
                let pull = 2.0 * PRIOR_WEIGHT / prior.spread.powi(2);
                let gradient =
                    dot(slope, &errors) + pull * shifts[index] + DAMPING * (shifts[index] - start[index]);
                let step = -gradient / (dot(slope, slope) + pull + DAMPING);
                let step =
                    prior.most.map_or(step, |most| step.min((most / prior.expected).ln() - shifts[index]));
                shifts[index] += step;
                errors.iter_mut().zip(slope).for_each(|(error, slope)| *error += step * slope);
            }
        }
        shifts
    }
}
