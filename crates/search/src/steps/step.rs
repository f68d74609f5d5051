//! The sizes of the micro-batches of one step.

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
