//! A job whose time can be predicted again and again, under other constants.

use std::sync::Arc;

use pipeplan_core::{Executor, Schedule};

use crate::{Constants, Estimator, Factors, Partition, Prediction, Workload};

/// The step in a factor's logarithm over which its effect is taken.
const NUDGE: f64 = 0.05;

/// A workload with its schedule.
#[derive(Clone, Debug, PartialEq)]
pub struct Timed {
    /// What is trained, how and where.
    pub workload: Workload,
    /// The layers of each stage.
    pub partition: Partition,
    /// The order, which has been run to its end.
    pub schedule: Arc<Schedule>,
    /// Whether its time is that of the passes alone, as in a trace, without what follows the last one.
    pub passes_only: bool,
}

impl Timed {
    /// The prediction under these constants, and the ms of the passes alone.
    pub fn predict(&self, constants: &Constants) -> Option<(Prediction, f64)> {
        let estimator = Estimator::with_constants(&self.workload, constants);
        let pipeline = estimator.pipeline(&self.partition);
        let summary = Executor::new().summary(&self.schedule, &pipeline.costs());
        summary.ok().map(|summary| (pipeline.predict(&summary), summary.step_time.as_ms()))
    }

    /// Its time under these constants.
    pub fn ms_under(&self, constants: &Constants) -> f64 {
        // Only times beyond counting can stop a schedule that has run.
        let Some((prediction, passes)) = self.predict(constants) else { return f64::MAX };
        if self.passes_only { passes } else { prediction.step_time.as_ms() }
    }

    /// Its time on a cluster with these factors.
    pub fn ms(&self, factors: &Factors) -> f64 {
        self.ms_under(&Constants::fitted().slowed(factors))
    }

    /// That time, and the share of it that each factor multiplies.
    pub fn shares(&self, factors: &Factors) -> (f64, Factors) {
        let ms = self.ms(factors);
        let share = |index: usize| {
            let mut nudged = *factors;
            nudged[index] *= NUDGE.exp();
            (self.ms(&nudged) / ms).ln() / NUDGE
        };
        (ms, std::array::from_fn(share))
    }
}
