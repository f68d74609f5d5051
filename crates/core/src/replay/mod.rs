//! One schedule under many costs: the order of execution is fixed once, and the costs run side by side.

mod batch;
mod jitter;
mod lanes;
mod order;
mod steps;

pub use batch::{Batch, RankSpan};
pub use jitter::Jitter;
pub use lanes::LANES;

use crate::{CostError, Costs, Executor, Graph, MAX_TIMELINE_ACTIONS, RunError, Schedule, Sends, SizeError};
pub use steps::Replay;

impl<'a> Replay<'a> {
    /// Validates `schedule`, and fixes its order of execution.
    pub fn new(schedule: &'a Schedule, sends: Sends) -> Result<Self, RunError> {
        SizeError::check_actions(schedule.action_count(), MAX_TIMELINE_ACTIONS)?;
        Executor::new().check(schedule, sends)?;
        Ok(order::fix(&Graph::index(schedule, sends).0))
    }

    /// The schedule that is replayed.
    pub fn schedule(&self) -> &'a Schedule {
        self.schedule
    }

    /// Up to [`LANES`] costs, ready to run. Their `sends` are not looked at.
    pub fn batch(&self, costs: &[&Costs]) -> Result<Batch<'_>, CostError> {
        Batch::new(self, costs)
    }
}
