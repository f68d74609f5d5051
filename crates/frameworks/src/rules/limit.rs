//! A framework's limit on one of its schedules, as data.

use std::ops::Range;

use pipeplan_diagnostics::Rule;
use pipeplan_job::Version;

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
    /// The releases that enforce it.
    pub(crate) releases: Range<Version>,
    /// The limit in a few signs, for the list of schedules.
    pub(crate) short: &'static str,
    /// If the size breaks it: what the schedule needs, to follow the word "needs".
    pub(crate) unmet: fn(Size) -> Option<String>,
}

impl Limit {
    /// Its short form, with its releases unless it holds in all.
    pub(crate) fn in_short(&self) -> String {
        let (short, Range { start, end }) = (self.short, &self.releases);
        match (*start == ALWAYS.start, *end == ALWAYS.end) {
            (true, true) => short.into(),
            (true, false) => format!("{short} (before {end})"),
            (false, true) => format!("{short} (from {start})"),
            (false, false) => format!("{short} (from {start}, before {end})"),
        }
    }
}

pub(crate) const ALWAYS: Range<Version> = Version(0, 0, 0)..Version(u32::MAX, 0, 0);

pub(crate) const fn since(release: Version) -> Range<Version> {
    release..ALWAYS.end
}

pub(crate) const fn before(release: Version) -> Range<Version> {
    ALWAYS.start..release
}

/// Demands as many micro-batches as ranks.
pub(crate) fn one_microbatch_a_rank(size: Size) -> Option<String> {
    (size.microbatches < size.pp).then(|| format!("at least as many micro-batches as its {} stages", size.pp))
}

/// Demands whole groups of pp micro-batches.
pub(crate) fn multiple_of_pp(size: Size) -> Option<String> {
    (!size.microbatches.is_multiple_of(size.pp))
        .then(|| format!("a micro-batch count that is a multiple of pp = {}", size.pp))
}

/// Demands more than one stage on each rank.
pub(crate) fn several_chunks(size: Size) -> Option<String> {
    (size.chunks < 2).then(|| "at least 2 chunks per rank".into())
}
