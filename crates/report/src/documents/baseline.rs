//! Other schedules beside the result of a search, to say what a search has gained.

use pipeplan_core::{Placement, Schedule, Summary, Time};
use pipeplan_search::optimize::Problem;
use serde::Serialize;

/// Another schedule beside the result of a search.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Baseline {
    /// Its name.
    pub schedule: String,
    /// Where its stages lie.
    pub placement: &'static str,
    /// Its step time, or its longest span if that is the objective.
    pub time_ms: f64,
    /// The highest peak of any rank.
    pub peak_activations: f64,
    /// The share of its time that the result saves; negative if the result is slower.
    pub gain: f64,
}

/// Why a schedule is set beside the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// The job runs it today.
    Current,
    /// It is built in, and its stages lie where the search's do.
    SamePlacement,
    /// It is built in, and its stages lie elsewhere.
    OtherPlacement,
}

/// A schedule that runs.
#[derive(Clone, Debug)]
pub struct Alternative {
    pub(crate) name: String,
    pub(crate) relation: Relation,
    placement: Placement,
    /// The value of the search's objective.
    pub time: Time,
    /// The highest peak of activations.
    pub peak: f64,
}

impl Alternative {
    /// A schedule with its figures.
    pub fn new(
        name: &str,
        relation: Relation,
        schedule: &Schedule,
        summary: &Summary,
        problem: &Problem,
    ) -> Self {
        let (time, peak) = (problem.objective.of(summary), summary.peak_activations());
        Self { name: name.to_owned(), relation, placement: schedule.placement(), time, peak }
    }

    pub(crate) fn fits(&self, limit: f64) -> bool {
        self.peak <= limit + 1e-7
    }

    pub(crate) fn beside(&self, result: Time) -> Baseline {
        Baseline {
            schedule: self.name.clone(),
            placement: self.placement.name(),
            time_ms: self.time.as_ms(),
            peak_activations: self.peak,
            gain: 1.0 - result.as_ms() / self.time.as_ms(),
        }
    }
}
