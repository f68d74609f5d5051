//! Runs a schedule: each cell starts when its rank is free and its inputs have arrived.

mod deadlock;
mod walk;

use crate::{
    CostError, Costs, Defects, Graph, MAX_TIMELINE_ACTIONS, Schedule, Sends, SizeError, StageCosts, Summary,
    Timeline,
};

/// Why a schedule was not simulated.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RunError {
    /// The schedule cannot run.
    #[error(transparent)]
    Defects(#[from] Defects),
    /// The costs do not suit it.
    #[error(transparent)]
    Costs(#[from] CostError),
    /// It is too large for what was asked.
    #[error(transparent)]
    Size(#[from] SizeError),
}

/// Validates and times schedules. It keeps its buffers, so reuse one for many runs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Executor {}

impl Executor {
    /// An executor with empty buffers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Finds whether `schedule` runs to its end, which does not depend on times. Only fails with
    /// [`RunError::Defects`], or with [`RunError::Size`] for a huge schedule under blocking sends.
    pub fn check(&mut self, schedule: &Schedule, sends: Sends) -> Result<(), RunError> {
        let costs = Costs { sends, ..Costs::new(vec![StageCosts::default(); schedule.stages() as usize]) };
        self.summary(schedule, &costs).map(drop)
    }

    /// Validates `schedule` and gives the figures of one step, without keeping start times.
    pub fn summary(&mut self, schedule: &Schedule, costs: &Costs) -> Result<Summary, RunError> {
        self.timeline(schedule, costs).map(|timeline| timeline.summary().clone())
    }

    /// Validates `schedule` and gives the start and end of every cell.
    pub fn timeline(&mut self, schedule: &Schedule, costs: &Costs) -> Result<Timeline, RunError> {
        let timeline = self.timeline_until_stall(schedule, costs)?;
        match timeline.deadlock() {
            Some(deadlock) => Err(Defects::from(deadlock.clone()).into()),
            None => Ok(timeline),
        }
    }

    /// Like [`timeline`](Self::timeline), but a deadlock gives what ran before it, with [`Timeline::deadlock`] set.
    pub fn timeline_until_stall(&mut self, schedule: &Schedule, costs: &Costs) -> Result<Timeline, RunError> {
        costs.check(schedule)?;
        SizeError::check_actions(schedule.action_count(), MAX_TIMELINE_ACTIONS)?;
        let graph = Graph::new(schedule, costs.sends)?;
        let lanes = walk::run(&graph, costs);
        let deadlock =
            deadlock::find(&graph, &lanes.iter().map(|lane| lane.len() as u32).collect::<Vec<_>>());
        Ok(Timeline::new(&graph, costs, lanes, deadlock))
    }
}
