//! Runs a schedule: each cell starts when its rank is free and its inputs have arrived.

mod deadlock;
mod lane;
mod ledger;
mod program;
mod recorder;
mod walk;

use crate::graph::needs::Route;
use crate::memory::Gauge;
use crate::{
    CostError, Costs, Defects, Graph, MAX_TIMELINE_ACTIONS, RankSummary, Schedule, Sends, SizeError,
    StageCosts, Summary, Timeline,
};
use lane::Lane;
use ledger::Books;
use program::Program;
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
    books: Books,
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
        // With too few actions it cannot be whole, and the books would be larger than the schedule.
        let enough =
            schedule.action_count() >= u64::from(schedule.stages()) * u64::from(schedule.microbatches());
        let buffers = (&mut self.program, &mut self.books);
        let lanes = if enough { walk::run(schedule, costs, buffers, &mut ()) } else { Vec::new() };
        let worked = |lane: &Lane| lane.finished() && !schedule.row(lane.rank).is_empty();
        if !(enough && lanes.iter().all(worked) && self.books.balance(Route::of(schedule))) {
            return Err(explain(schedule, costs.sends, &lanes).into());
        }
        let gauge = Gauge::new(schedule, costs);
        let figures = |lane: &Lane| {
            let bytes = gauge.peak_bytes(schedule.row(lane.rank), |action| self.books.rebuilt(action));
            RankSummary::new(lane.readings, gauge.peak_activations(schedule.outline(lane.rank)), bytes)
        };
        Ok(Summary::new(lanes.iter().map(figures).collect()))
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
        let lanes = walk::run(schedule, costs, (&mut self.program, &mut self.books), &mut recorder);
        Ok(Timeline::new(&graph, costs, recorder.lanes, deadlock::find(&graph, &lanes)))
    }
}

/// The walk only finds that a schedule does not run. The graph, which costs more, finds why.
fn explain(schedule: &Schedule, sends: Sends, lanes: &[Lane]) -> Defects {
    match Graph::new(schedule, sends) {
        Ok(graph) => deadlock::find(&graph, lanes).map(Defects::from).unwrap_or_default(),
        Err(defects) => defects,
    }
}
