//! Many steps of one job, which differ in their samples or by chance.
//!
//! A [`Packer`] makes [`Step`]s of real sample lengths, a [`Simulator`] times them and finds the fullest, and
//! [`gains`] says what other ways to form the micro-batches would save.

mod gains;
mod packing;
mod simulator;
mod step;

pub use gains::{Gain, Gains, gains};
pub use packing::{Batching, Packed, Packer, PackingError};
pub use simulator::{Percentiles, RunAt, Simulator, StepTime};

pub use step::{Step, mean_scale};
