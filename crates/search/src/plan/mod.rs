//! Finds the fastest layouts of a model on a number of GPUs.
//!
//! A [`Space`] lists the values to combine, and a [`LayoutRules`] applies a framework's rules. The search is branch and
//! bound on three levels: a grid of degrees; a workload, which adds the micro-batch, recomputation, ZeRO and offload; and a
//! layout, which adds a [`Staging`]. Only layouts whose lower bounds leave them a chance are reviewed and simulated.

mod bounds;
mod levers;
mod ranking;
mod space;
mod split;
mod walk;

use std::sync::Arc;

use pipeplan_core::{Builtin, Bytes, Rank, Schedule, Time};
use pipeplan_cost::{Layout, Partition, Recompute, Workload};

pub use levers::OFFLOADS;
pub use space::{Margin, Space};

use crate::optimize::Watcher;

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

/// What a search is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// The fastest layout of each of this many grids, and the frontier of time against memory.
    Fastest(usize),
    /// The layout with the lowest peak, whether or not it fits.
    Smallest,
    /// Any layout that fits.
    Any,
}

/// A simulated layout.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trial {
    /// Its degrees, batch and training.
    pub workload: Arc<Workload>,
    /// Its schedule and split.
    pub cut: Arc<Staging>,
    /// One optimizer step.
    pub step_time: Time,
    /// The peak of its fullest rank, [in the bytes of the smallest GPU](pipeplan_cost::Cluster::fullest).
    pub peak_bytes: Bytes,
    /// That rank, and its own peak.
    pub fullest: (Rank, Bytes),
    /// Its place in the space, which breaks ties: plainer layouts come first.
    place: (usize, usize),
}

/// What a search found, and what became of each layout. A layout counts under the first test that it fails.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// What the goal asks for, the best first.
    pub best: Vec<Trial>,
    /// The layouts that none beats in both time and memory, the fastest first, up to [`FRONTIER_REACH`].
    pub frontier: Vec<Trial>,
    /// Every layout that was simulated and fits.
    pub fitting: Vec<Trial>,
    /// The layouts of the space.
    pub searched: u64,
    /// For each rule, the first message and the layouts that fell to it, the most first.
    pub broken: Vec<(BrokenRule, u64)>,
    /// Those that do not fit.
    pub too_large: u64,
    /// Those whose lower bounds left them no chance.
    pub pruned: u64,
    /// Those that went through the executor.
    pub simulated: u64,
    /// Whether it ended before it had accounted for every layout: it was interrupted, or both the most
    /// promising layouts and the plainest broke a rule.
    pub unfinished: bool,
}

/// The frontier ends at this multiple of the best step time.
pub const FRONTIER_REACH: f64 = 1.5;

/// A space with more combinations than a search takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "this plan has more than {} combinations of degrees, micro-batch, recomputation and ZeRO",
    space::MAX_WORKLOADS
)]
pub struct TooMany;

/// Searches a space. The outcome is the same at any thread count.
pub fn plan(
    space: &Space,
    rules: &dyn LayoutRules,
    goal: Goal,
    watcher: &dyn Watcher,
) -> Result<Outcome, TooMany> {
    walk::run(space, rules, goal, watcher)
}
