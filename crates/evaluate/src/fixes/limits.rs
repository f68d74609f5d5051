//! What holds for every fix.

use pipeplan_frameworks::Review;
use pipeplan_job::Finding;

/// The most fixes that a finding shows.
pub(super) const MOST_SHOWN: usize = 3;
/// A fix may multiply the GPUs by this much, or fill a node.
const MOST_GROWTH: u64 = 4;
const ONE_NODE: u64 = 8;

/// The errors that `after` has and `before` did not.
pub(super) fn raised_errors<'a>(
    before: &'a Review<'_>,
    after: &'a Review<'_>,
) -> impl Iterator<Item = &'a Finding> {
    after.findings.iter().filter(|error| error.is_error() && tally(after, error) > tally(before, error))
}

/// The most GPUs that a fix may ask for, of a job that has this many.
pub(super) fn most_gpus(now: u64) -> u64 {
    now.saturating_mul(MOST_GROWTH).max(ONE_NODE)
}

pub(super) fn tally(review: &Review<'_>, like: &Finding) -> usize {
    review.findings.iter().filter(|held| held.rule == like.rule && held.severity <= like.severity).count()
}
