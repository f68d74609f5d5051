//! What a framework decides in a search.

use pipeplan_core::{Builtin, Schedule};
use pipeplan_cost::{Layout, Partition, Recompute, Workload};
use std::sync::Arc;

/// A framework's say in a search.
pub trait LayoutRules: Sync {
    /// What it trains under these settings; none if it does not offer them together.
    fn workload(&self, layout: Layout, recompute: Recompute, zero_stage: u32) -> Option<Workload>;

    /// The only ways in which it splits the layers for this pipeline; none if it takes any split.
    fn splits(&self, schedule: &'static Builtin, pp: u32, chunks: u32) -> Option<Vec<Vec<u32>>>;

    /// Fails only if the workload's degrees break a rule whatever else is chosen.
    fn screen(&self, workload: &Workload) -> Result<(), BrokenRule>;

    /// The order that would run if no rule were broken, where that is known without applying the rules.
    fn order(&self, layout: &Layout, cut: &Staging) -> Option<Schedule>;

    /// Applies every rule, and says what would run.
    fn admit(
        &self,
        workload: &Workload,
        cut: &Staging,
    ) -> Result<(Workload, Partition, Arc<Schedule>), BrokenRule>;
}

/// A schedule, with the layers of each of its stages.
#[derive(Clone, Debug, PartialEq)]
pub struct Staging {
    /// The schedule.
    pub schedule: &'static Builtin,
    /// The stages on each rank.
    pub chunks: u32,
    /// The layers of each stage.
    pub layers: Vec<u32>,
}

/// A rule that a layout breaks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BrokenRule {
    /// The rule's id.
    pub rule: &'static str,
    /// What is wrong.
    pub message: String,
}
