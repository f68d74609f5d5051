//! What runs leave unknown: the covariance of the factors' logarithms.

use std::array::from_fn;

use crate::{Factor, Factors};

/// The standard deviation of a run's time around the best that the factors can make of it.
pub(super) const NOISE: f64 = 0.03;

/// How uncertain the factors are, alone and together.
#[derive(Clone, Debug, PartialEq)]
pub struct Doubt([Factors; Factor::ALL.len()]);

pub(super) fn dot(one: &Factors, other: &Factors) -> f64 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}

impl Doubt {
    pub(super) fn before_any_run(spreads: &Factors) -> Self {
        Self(from_fn(|row| from_fn(|column| if row == column { spreads[row].powi(2) } else { 0.0 })))
    }

    /// What is left after a run whose time has these shares.
    #[must_use]
    pub fn after(&self, shares: &Factors) -> Self {
        let pull = self.0.map(|row| dot(&row, shares));
        let variance = dot(&pull, shares) + NOISE.powi(2);
        Self(from_fn(|row| from_fn(|column| self.0[row][column] - pull[row] * pull[column] / variance)))
    }

    /// The standard deviation of the log time of a job with these shares.
    pub fn of_job(&self, shares: &Factors) -> f64 {
        dot(&self.0.map(|row| dot(&row, shares)), shares).max(0.0).sqrt()
    }

    /// The same of one factor.
    pub fn of_factor(&self, index: usize) -> f64 {
        self.0[index][index].max(0.0).sqrt()
    }
}
