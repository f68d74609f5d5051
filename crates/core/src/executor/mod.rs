//! Runs a schedule: each cell starts when its rank is free and its inputs have arrived.

mod cursor;
mod deadlock;
mod program;
mod progress;
mod recorder;
mod steady;
mod walk;

use crate::graph::needs::Route;
use crate::memory::Peaks;
use crate::{
    CostError, Costs, Defects, Graph, MAX_TIMELINE_ACTIONS, RankSummary, Schedule, Sends, SizeError,
    StageCosts, Summary, Timeline,
};
use cursor::Cursor;
use program::Program;
use progress::Buffers;
use recorder::Recorder;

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
pub struct Executor {
    program: Program,
    buffers: Buffers,
}

impl Executor {
    /// An executor with empty buffers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Finds whether `schedule` runs to its end, which does not depend on times. Only fails with
    /// [`RunError::Defects`], or with [`RunError::Size`] for a huge schedule with sends and receives.
    pub fn check(&mut self, schedule: &Schedule, sends: Sends) -> Result<(), RunError> {
        let costs = Costs { sends, ..Costs::new(vec![StageCosts::default(); schedule.stages() as usize]) };
        self.summary(schedule, &costs).map(drop)
    }

    /// Validates `schedule` and gives the figures of one step, without keeping start times.
    pub fn summary(&mut self, schedule: &Schedule, costs: &Costs) -> Result<Summary, RunError> {
        costs.check(schedule)?;
        if !schedule.only_computes() {
            // Sends and receives wait for times that only a timeline keeps.
            return self.timeline(schedule, costs).map(|timeline| timeline.summary().clone());
        }
        // With too few actions it cannot be whole, and the buffers would be larger than the schedule.
        let enough =
            schedule.action_count() >= u64::from(schedule.stages()) * u64::from(schedule.microbatches());
        let buffers = (&mut self.program, &mut self.buffers);
        let cursors = if enough { walk::run(schedule, costs, buffers, &mut ()) } else { Vec::new() };
        let worked = |cursor: &Cursor| cursor.finished() && !schedule.row(cursor.rank).is_empty();
        if !(enough && cursors.iter().all(worked) && self.buffers.is_complete(Route::of(schedule))) {
            return Err(explain(schedule, costs.sends, &cursors).into());
        }
        let peaks = Peaks::new(schedule, costs);
        let figures = |cursor: &Cursor| {
            let row = schedule.row(cursor.rank);
            let bytes = peaks.bytes(row, |action| self.buffers.rebuilt(action));
            RankSummary::new(cursor.readings, peaks.activations(row, schedule.outline(cursor.rank)), bytes)
        };
        Ok(Summary::new(cursors.iter().map(figures).collect()))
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
        let mut recorder = Recorder::new(&graph, costs);
        let cursors = walk::run(schedule, costs, (&mut self.program, &mut self.buffers), &mut recorder);
        Ok(Timeline::new(&graph, costs, recorder.rows, deadlock::find(&graph, &cursors)))
    }
}

/// The walk only finds that a schedule does not run. The graph, which costs more, finds why.
fn explain(schedule: &Schedule, sends: Sends, cursors: &[Cursor]) -> Defects {
    match Graph::new(schedule, sends) {
        Ok(graph) => deadlock::find(&graph, cursors).map(Defects::from).unwrap_or_default(),
        Err(defects) => defects,
    }
}
