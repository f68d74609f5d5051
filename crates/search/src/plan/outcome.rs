//! What a search is for, and what it finds.

use super::rules::{BrokenRule, Staging};
use pipeplan_core::{Bytes, Rank, Time};
use pipeplan_cost::Workload;
use std::sync::Arc;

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
    pub(super) place: (usize, usize),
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
