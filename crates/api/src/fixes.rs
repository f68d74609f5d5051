//! Applies each proposed fix and checks the job again. Only those that pass are shown.

use pipeplan_core::Executor;
use pipeplan_job::{Finding, Fix, Proposal, Review};

use crate::evaluate::{Evaluation, evaluate};
use crate::predict;

pub(crate) const MOST_SHOWN: usize = 3;

/// Each try is a whole evaluation, so a job with very many findings or actions gets fewer.
const MOST_TRIES: u64 = 400;
const MOST_ACTIONS_TRIED: u64 = 200_000_000;

/// The findings of a review, errors first, with their fixes.
pub(crate) fn checked(evaluation: &Evaluation<'_>, executor: &mut Executor) -> Vec<Finding> {
    let Evaluation { review, run, forecast } = evaluation;
    let actions = run.as_ref().map_or(0, |run| run.schedule.action_count());
    let mut findings = review.findings.clone();
    findings.sort_by_key(|finding| finding.severity);
    let mut tries = 0..(MOST_ACTIONS_TRIED / actions.max(1)).min(MOST_TRIES);
    for finding in &mut findings {
        for alternatives in std::mem::take(&mut finding.proposals) {
            if finding.fixes.len() == MOST_SHOWN {
                break;
            }
            let mut attempts = alternatives.iter().zip(&mut tries);
            let fix = attempts
                .find_map(|(proposal, _)| attempt(review, forecast.is_ok(), finding, proposal, executor));
            finding
                .fixes
                .extend(fix.filter(|fix| finding.fixes.iter().all(|shown| shown.edits != fix.edits)));
        }
        if let (true, Ok(forecast)) = (predict::is_about_room(finding), forecast) {
            finding.fixes.extend(predict::remedies(review, forecast, run.as_ref(), &mut tries, executor));
            finding.fixes.truncate(MOST_SHOWN);
        }
    }
    findings
}

/// A fix passes if it removes its finding, raises no error and hides no check.
fn attempt(
    before: &Review<'_>,
    had_forecast: bool,
    finding: &Finding,
    proposal: &Proposal,
    executor: &mut Executor,
) -> Option<Fix> {
    let edits = before.spell(&proposal.changes);
    if edits.is_empty() {
        return None;
    }
    let job = before.job.edited(&edits);
    let after = evaluate(&job, executor).ok()?;
    let removed = tally(&after.review, finding) < tally(before, finding);
    // Memory cannot be predicted for a broken layout, so a fix may be the first to bring it to light.
    let raised = raises_error(before, &after.review, had_forecast);
    let hidden = after.review.skipped.iter().any(|skipped| skipped.rule == finding.rule);
    let valid = after.review.passes();
    let pipeline = after.run.and_then(|run| run.summary).filter(|summary| valid && summary.ranks.len() > 1);
    // A search is cut short to check a fix, so its bubble is not the one that the user will get.
    let bubble =
        pipeline.filter(|_| finding.is_error() && !job.optimizing).map(|summary| summary.bubble_ratio());
    (removed && !raised && !hidden).then(|| Fix::new(edits, &proposal.reason, valid, bubble))
}

/// Whether `after` has an error that `before` did not. A lack of memory counts only with `on_room`.
pub(crate) fn raises_error(before: &Review<'_>, after: &Review<'_>, on_room: bool) -> bool {
    let counts = |held: &&Finding| held.is_error() && (on_room || !predict::is_about_room(held));
    after.findings.iter().filter(counts).any(|error| tally(after, error) > tally(before, error))
}

fn tally(review: &Review<'_>, like: &Finding) -> usize {
    review.findings.iter().filter(|held| held.rule == like.rule && held.severity <= like.severity).count()
}
