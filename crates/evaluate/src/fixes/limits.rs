//! What holds for every fix.

use pipeplan_diagnostics::Obstacle;
use pipeplan_frameworks::{Documents, Review};
use pipeplan_job::{Edit, Finding, Fix};

use crate::{Editor, Rewritten};

/// The most fixes that a finding shows.
pub(super) const MOST_SHOWN: usize = 3;
/// A fix may multiply the GPUs by this much, or fill a node.
const MOST_GROWTH: u64 = 4;
const ONE_NODE: u64 = 8;

/// A fix as `judge` finds it in the edited text. Where no text can take it, it stays as it was `screened`.
pub(super) fn in_text(
    editor: &Editor<'_>,
    edits: &[Edit],
    screened: Option<Fix>,
    judge: impl FnOnce(&Documents) -> Option<Fix>,
) -> Option<Fix> {
    let Rewritten { rewrite, docs } = editor.rewrite(edits);
    let mut fix =
        docs.as_ref().map_or(screened, judge).filter(|_| rewrite.obstacle != Some(Obstacle::AnotherJob))?;
    fix.rewrite = rewrite;
    Some(fix)
}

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
