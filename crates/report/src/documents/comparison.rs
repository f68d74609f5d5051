//! The result of `compare`.

use pipeplan_diagnostics::Value;
use pipeplan_evaluate::Verdict;
use pipeplan_job::Key;
use serde::Serialize;

use crate::{Simulation, Sources};

/// Schedules side by side.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The version of this document.
    pub format: u32,
    /// Whether any row is known to run.
    #[serde(skip)]
    pub valid: bool,
    /// That a row runs, that every row fails, or neither.
    #[serde(rename = "valid")]
    pub verdict: Verdict,
    /// Point by point, the fastest first, and those that do not run last.
    pub results: Vec<Simulation>,
    /// The values of the swept keys at each point.
    #[serde(skip)]
    #[doc(hidden)]
    pub points: Vec<Point>,
    /// The names of the user's own orders.
    #[serde(skip)]
    #[doc(hidden)]
    pub own: Vec<String>,
    #[serde(skip)]
    #[doc(hidden)]
    pub sources: Sources,
}

/// The swept settings that one ranking has in common.
pub type Point = Vec<(Key, Value)>;

impl Comparison {
    /// Each point with its rows, ranked.
    pub(crate) fn rankings(&self) -> impl Iterator<Item = (&Point, &[Simulation])> {
        self.points.iter().zip(self.results.chunks((self.results.len() / self.points.len()).max(1)))
    }
}
