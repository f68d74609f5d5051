//! The fit, the runs that contradict it, and its error on runs that it has not seen.

use std::array::from_fn;

use super::doubt::{Doubt, NOISE, dot};
use super::timed::Timed;
use crate::calibration::FACTORS;
use crate::fit::{Prior, solve};
use crate::{Factor, Factors};

const DEFAULTS: Factors = [1.0; Factor::ALL.len()];
/// The weight of one run against the priors.
const WEIGHT: f64 = 0.2;
const MOST_ROUNDS: usize = 10;
/// A tangent holds only nearby, so a round multiplies no factor by more than this.
const MOST_STEP: f64 = 3.0;
/// A round that moves no factor's logarithm by more is the last.
const SETTLED: f64 = 0.05;
/// Two runs contradict each other if the fit's errors on them lie this far apart, in logarithms.
const APART: f64 = 0.3;
/// The same for two runs of one job, between which the model's own errors cancel.
const APART_IF_SAME: f64 = 0.14;
/// With fewer runs, one that is left out leaves too little to learn from.
const LEAST_TO_LEAVE_OUT: usize = 3;
/// The mean error to expect of a calibration on one run, against that of none. It counts as this many runs.
const AFTER_ONE_RUN: f64 = 0.8;
const RUNS_OF_EXPECTATION: f64 = 2.0;
/// The error on a run counts half if the other runs leave this much doubt about its time.
const UNFORESEEN: f64 = 0.07;

/// What some runs teach.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Learnt {
    /// The multiple of its default time that each kind of work takes.
    pub factors: Factors,
    /// What became of each run.
    pub runs: Vec<Outcome>,
    /// The mean error to expect on other jobs of these kinds.
    pub error: f64,
    /// How uncertain the factors were without the runs.
    pub doubt_before: Doubt,
    /// How uncertain they are.
    pub doubt: Doubt,
}

/// The predictions of one run, in ms.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// Without a calibration.
    pub before: f64,
    /// With it.
    pub after: f64,
    /// With one that was learnt on the other runs, where there are enough.
    pub left_out: Option<f64>,
    /// The share of its time that each factor multiplies.
    pub shares: Factors,
    /// A run that it contradicts, if it was set aside for that.
    pub contradicts: Option<usize>,
}

/// Two runs that no factors explain together, where no other run tells which one to believe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contradiction(pub usize, pub usize);

/// The runs' log errors under some factors, and how they change near those.
#[derive(Clone)]
struct Tangent {
    at: Factors,
    errors: Vec<f64>,
    shares: Vec<Factors>,
}

impl Tangent {
    fn new(runs: &[(Timed, f64)], at: Factors) -> Self {
        let one = |(run, measured): &(Timed, f64)| {
            let (ms, shares) = run.shares(&at);
            ((ms / measured).ln(), shares)
        };
        let (errors, shares) = runs.iter().map(one).unzip();
        Self { at, errors, shares }
    }

    /// The best factors for these of the runs. Simulating is slow, so the solver works on the tangent.
    fn solve(&self, used: &[usize], spreads: &Factors) -> Factors {
        let prior = |(factor, &spread): (Factor, &f64)| Prior {
            name: factor.label.into(),
            expected: 1.0,
            spread,
            most: None,
        };
        let priors: Vec<Prior> = Factor::ALL.into_iter().zip(spreads).map(prior).collect();
        let values = solve(&priors, &vec![WEIGHT; used.len()], |values| {
            let moved = from_fn(|index| (values[index] / self.at[index]).ln());
            used.iter().map(|&run| (self.errors[run] + dot(&self.shares[run], &moved)).exp()).collect()
        });
        from_fn(|index| values[index].clamp(*FACTORS.start(), *FACTORS.end()))
    }

    /// The tangent at the best factors, from this one on.
    fn fitted(mut self, runs: &[(Timed, f64)], used: &[usize], spreads: &Factors) -> Self {
        for _ in 0..MOST_ROUNDS {
            let best = self.solve(used, spreads);
            let factors: Factors =
                from_fn(|index| best[index].clamp(self.at[index] / MOST_STEP, self.at[index] * MOST_STEP));
            let is_settled = factors.iter().zip(self.at).all(|(new, old)| (new / old).ln().abs() < SETTLED);
            self = Self::new(runs, factors);
            if is_settled {
                break;
            }
        }
        self
    }

    /// The two runs that contradict each other most, if any do.
    fn contradiction(&self, runs: &[(Timed, f64)], used: &[usize]) -> Option<Contradiction> {
        let pairs = used
            .iter()
            .flat_map(|&one| used.iter().filter(move |&&other| one < other).map(move |&other| (one, other)));
        let excess = |(one, other): (usize, usize)| {
            let is_same = runs[one].0 == runs[other].0;
            let apart = (self.errors[one] - self.errors[other]).abs();
            (apart / if is_same { APART_IF_SAME } else { APART }, Contradiction(one, other))
        };
        let worst = pairs.map(excess).max_by(|one, other| one.0.total_cmp(&other.0));
        worst.filter(|&(excess, _)| excess > 1.0).map(|(_, pair)| pair)
    }
}

/// Fits the factors to runs, each with its measured ms.
pub fn learn(runs: &[(Timed, f64)]) -> Result<Learnt, Contradiction> {
    let start = Tangent::new(runs, DEFAULTS);
    let (mut used, mut contradicts): (Vec<usize>, _) = ((0..runs.len()).collect(), vec![None; runs.len()]);
    let (fit, spreads) = loop {
        let attempt = |spreads: Factors| {
            let fit = start.clone().fitted(runs, &used, &spreads);
            (fit.contradiction(runs, &used), fit, spreads)
        };
        let (pair, fit, spreads) = match attempt(Factor::ALL.map(|factor| factor.spread)) {
            (Some(_), ..) => attempt(Factor::ALL.map(|factor| factor.wide_spread)),
            usual => usual,
        };
        let Some(pair @ Contradiction(one, other)) = pair else { break (fit, spreads) };
        // The other runs decide: the one that a fit to those predicts worse is set aside. Most runs have to stay.
        let others: Vec<usize> = used.iter().copied().filter(|run| ![one, other].contains(run)).collect();
        if 2 * (used.len() - 1) <= runs.len() {
            return Err(pair);
        }
        let theirs = fit.solve(&others, &spreads);
        let miss = |run: usize| (runs[run].0.ms(&theirs) / runs[run].1).ln().abs();
        let (odd, kept) = if miss(one) > miss(other) { (one, other) } else { (other, one) };
        contradicts[odd] = Some(kept);
        used.retain(|&run| run != odd);
    };
    let outcome = |(index, (run, measured)): (usize, &(Timed, f64))| {
        let others: Vec<usize> = used.iter().copied().filter(|&other| other != index).collect();
        let is_tested = used.len() >= LEAST_TO_LEAVE_OUT && contradicts[index].is_none();
        Outcome {
            before: measured * start.errors[index].exp(),
            after: measured * fit.errors[index].exp(),
            left_out: is_tested.then(|| run.ms(&fit.solve(&others, &spreads))),
            shares: fit.shares[index],
            contradicts: contradicts[index],
        }
    };
    let outcomes: Vec<Outcome> = runs.iter().enumerate().map(outcome).collect();
    let doubt_before = Doubt::before_any_run(&spreads);
    Ok(Learnt {
        factors: fit.at,
        error: expected_error(runs, &outcomes, &doubt_before),
        doubt: used.iter().fold(doubt_before.clone(), |doubt, &run| doubt.after(&fit.shares[run])),
        doubt_before,
        runs: outcomes,
    })
}

/// A few errors on runs that were left out can be small by luck, so they are pooled with what one run usually gives.
fn expected_error(runs: &[(Timed, f64)], outcomes: &[Outcome], before: &Doubt) -> f64 {
    let usual =
        runs.iter().map(|(run, _)| run.workload.time_accuracy().mean).fold(NOISE, f64::max) * AFTER_ONE_RUN;
    let (mut sum, mut weights) = (RUNS_OF_EXPECTATION * usual, RUNS_OF_EXPECTATION);
    for (index, ((run, measured), outcome)) in runs.iter().zip(outcomes).enumerate() {
        // A repeated job is no test of the others.
        let is_repeated = runs.iter().filter(|(other, _)| other == run).count() > 1;
        let Some(left_out) = outcome.left_out.filter(|_| !is_repeated) else { continue };
        // Nor is the only run that shows some kind of work, which the calibration has and the test had not.
        let others =
            outcomes.iter().enumerate().filter(|(other, it)| *other != index && it.contradicts.is_none());
        let doubt = others.fold(before.clone(), |doubt, (_, other)| doubt.after(&other.shares));
        let weight = 1.0 / (1.0 + (doubt.of_job(&outcome.shares) / UNFORESEEN).powi(4));
        sum += weight * (left_out / measured).ln().abs();
        weights += weight;
    }
    sum / weights
}
