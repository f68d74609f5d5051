//! Applies each proposed fix and checks the job again. Only those that pass are shown.

use pipeplan_core::Executor;
use pipeplan_job::{Finding, Fix, Proposal, Review};

use crate::evaluate::evaluate;

const MOST_SHOWN: usize = 3;

/// Each try is a whole evaluation, so a job with very many findings or actions gets fewer.
const MOST_TRIES: u64 = 400;
const MOST_ACTIONS_TRIED: u64 = 200_000_000;

/// The findings of a review, errors first, with their fixes.
pub(crate) fn checked(review: &Review<'_>, actions: u64, executor: &mut Executor) -> Vec<Finding> {
    let mut findings = review.findings.clone();
    findings.sort_by_key(|finding| finding.severity);
    let mut tries = 0..(MOST_ACTIONS_TRIED / actions.max(1)).min(MOST_TRIES);
    for finding in &mut findings {
        for alternatives in std::mem::take(&mut finding.proposals) {
            if finding.fixes.len() == MOST_SHOWN {
                break;
            }
            let mut attempts = alternatives.iter().zip(&mut tries);
            let fix = attempts.find_map(|(proposal, _)| attempt(review, finding, proposal, executor));
            finding
                .fixes
                .extend(fix.filter(|fix| finding.fixes.iter().all(|shown| shown.edits != fix.edits)));
        }
    }
    findings
}

/// A fix passes if it removes its finding, raises no error and hides no check.
fn attempt(
    before: &Review<'_>,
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
    let tally = |review: &Review<'_>, like: &Finding| {
        review.findings.iter().filter(|held| held.rule == like.rule && held.severity <= like.severity).count()
    };
    let removed = tally(&after.review, finding) < tally(before, finding);
    let mut errors = after.review.findings.iter().filter(|held| held.is_error());
    let raised = errors.any(|error| tally(&after.review, error) > tally(before, error));
    let hidden = after.review.skipped.iter().any(|skipped| skipped.rule == finding.rule);
    let valid = after.review.passes();
    let pipeline = after.run.and_then(|run| run.summary).filter(|summary| valid && summary.ranks.len() > 1);
    let bubble = pipeline.filter(|_| finding.is_error()).map(|summary| summary.bubble_ratio());
    (removed && !raised && !hidden).then(|| Fix::new(edits, &proposal.reason, valid, bubble))
}
