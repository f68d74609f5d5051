//! The result of `optimize`.

use serde::Serialize;

use crate::{Alternative, FrontierPoint, SearchFigures, Simulation};
use pipeplan_core::Recompute;

/// The best schedule found, simulated. Of several limits, it is that of the highest that fits the GPU.
#[derive(Clone, Debug, Serialize)]
pub struct Optimization {
    /// The schedule's step, with the verdict on its job.
    #[serde(flatten)]
    pub simulation: Simulation,
    /// How good it is; none if no limit can be met or the job has no size.
    #[serde(flatten)]
    pub search: Option<SearchFigures>,
    /// With a list of limits, the result under each, ascending.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub frontier: Vec<FrontierPoint>,
    /// Whether the default limit was lowered to what the GPU has room for.
    pub limited_by_gpu: bool,
    /// Whether a request to cancel ended the search.
    pub interrupted: bool,
    /// Whether micro-batches differ in size and the search kept their order.
    #[serde(skip)]
    #[doc(hidden)]
    pub order_is_given: bool,
    #[serde(skip)]
    #[doc(hidden)]
    pub alternatives: Vec<Alternative>,
}

impl Optimization {
    pub(crate) fn recomputes_in_its_own_way(&self) -> bool {
        self.simulation.check.run.as_ref().is_some_and(|run| run.schedule.recompute() != Recompute::OnRequest)
    }
}
