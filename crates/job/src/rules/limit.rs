//! A framework's limit on one of its schedules, as data.

use crate::{Rule, Version};

/// The size of a schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size {
    pub(crate) pp: u64,
    pub(crate) microbatches: u64,
    pub(crate) chunks: u64,
    pub(crate) group_size: u64,
}

pub(crate) struct Limit {
    pub(crate) rule: &'static Rule,
    /// The schedules that it holds for, by pipeplan's names.
    pub(crate) schedules: &'static [&'static str],
    /// The first release that enforces it.
    pub(crate) since: Version,
    /// The limit in a few signs, for the list of schedules.
    pub(crate) short: &'static str,
    /// If the size breaks it: what the schedule needs, to follow the word "needs".
    pub(crate) unmet: fn(Size) -> Option<String>,
}

pub(crate) const ALWAYS: Version = Version(0, 0, 0);
