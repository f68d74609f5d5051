//! Many steps of one job, which differ in their samples or by chance.
//!
//! A [`Packer`] makes [`Step`]s of real sample lengths, a [`Simulator`] times them and finds the fullest, and
//! [`gains`] says what other ways to form the micro-batches would save.

mod gains;
mod packing;
mod simulator;

pub use gains::{Gain, Gains, gains};
pub use packing::{Batching, Packed, Packer, PackingError};
pub use simulator::{Percentiles, RunAt, Simulator, StepTime};

use pipeplan_core::Scale;

/// One optimizer step.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    /// For each run of the schedule, replica by replica, the size of each micro-batch. All have as many.
    /// Runs that are left out are like the last one, or else as the costs say.
    pub runs: Vec<Vec<Scale>>,
}

/// The mean of some sizes.
pub fn mean_scale<'a>(sizes: impl Iterator<Item = &'a Scale> + Clone) -> Scale {
    let count = sizes.clone().count() as f64;
    let mean = |of: fn(&Scale) -> f64| sizes.clone().map(of).sum::<f64>() / count;
    Scale {
        time: mean(|size| size.time),
        attention: mean(|size| size.attention),
        activations: mean(|size| size.activations),
    }
}
