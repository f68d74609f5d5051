//! Random variation of the time of every action.

use fastrand::Rng;

use super::lanes::{LANES, Lanes};
use crate::CostError;
use crate::costs::check_share;

/// The distribution is cut into this many equally likely values, the last of which lies 3.3 deviations out.
const QUANTILES: usize = 1024;

/// Independent factors on the actions' times: log-normal, with a mean of 1.
#[derive(Clone, Debug)]
pub struct Jitter {
    quantiles: Box<[f64; QUANTILES]>,
    seed: u64,
}

impl Jitter {
    /// Factors whose standard deviation is `share`, from 0 to 1.
    pub fn new(share: f64, seed: u64) -> Result<Self, CostError> {
        let sigma = check_share("jitter", share)?.powi(2).ln_1p().sqrt();
        let mut quantiles = Box::new(std::array::from_fn(|index| {
            // Single precision hides the last bits, in which the systems' libraries differ.
            f64::from((sigma * normal_quantile((index as f64 + 0.5) / QUANTILES as f64)).exp() as f32)
        }));
        let mean = quantiles.iter().sum::<f64>() / QUANTILES as f64;
        quantiles.iter_mut().for_each(|factor| *factor /= mean);
        Ok(Self { quantiles, seed })
    }

    /// Each call gives the factors of one action. A random word serves four lanes.
    #[inline]
    pub(super) fn factors(&self, draw: u64) -> impl FnMut() -> Lanes {
        let scrambled = |seed| Rng::with_seed(seed).u64(..);
        let (mut dice, quantiles) =
            (Rng::with_seed(scrambled(scrambled(self.seed) ^ draw)), &*self.quantiles);
        move || {
            let words = [(); LANES / 4].map(|()| dice.u64(..));
            std::array::from_fn(|lane| quantiles[(words[lane / 4] >> (16 * (lane % 4))) as usize % QUANTILES])
        }
    }
}

/// The value below which this share of a standard normal distribution lies, to within 0.003 (Abramowitz and
/// Stegun, 26.2.22).
fn normal_quantile(share: f64) -> f64 {
    let t = (-2.0 * share.min(1.0 - share).ln()).sqrt();
    (t - (2.30753 + 0.27061 * t) / (1.0 + 0.99229 * t + 0.04481 * t * t)).copysign(share - 0.5)
}
