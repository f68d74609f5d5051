//! Applies each proposed fix and checks the job again: first to its keys, which is fast, and then to the user's text.
//! Only those that pass are shown.

mod adjustments;
mod limits;
mod memory;

use pipeplan_core::Executor;
use pipeplan_cost::Fit;
use pipeplan_diagnostics::Role;
use pipeplan_frameworks::{Documents, Review, note_other_releases, spell_fully};
use pipeplan_job::{Edit, Finding, Fix, Key, Proposal};

use self::limits::{MOST_SHOWN, in_text, most_gpus, raised_errors, tally};
use self::memory::remedies;
use crate::least_memory::least_peak;
use crate::{Editor, Evaluation, check_floor, evaluate, gib, is_about_memory};

/// Each try is a whole evaluation, so a job with very many findings or actions gets fewer.
const MOST_TRIES: u64 = 400;
const MOST_ACTIONS_TRIED: u64 = 200_000_000;

/// The findings of a review, errors first, with their fixes.
pub fn with_fixes(evaluation: &Evaluation<'_>, executor: &mut Executor) -> Vec<Finding> {
    let Evaluation { review, run, forecast } = evaluation;
    let actions = run.as_ref().map_or(0, |run| run.schedule.action_count());
    let mut findings = review.findings.clone();
    findings.sort_by_key(|finding| finding.severity);
    note_other_releases(review, &mut findings);
    let mut tries = 0..(MOST_ACTIONS_TRIED / actions.max(1)).min(MOST_TRIES);
    let editor = Editor::new(review.docs);
    for finding in &mut findings {
        let mut is_too_large = false;
        for alternatives in std::mem::take(&mut finding.proposals) {
            if finding.fixes.len() == MOST_SHOWN {
                break;
            }
            let attempts = alternatives
                .iter()
                .zip(&mut tries)
                .map(|(proposal, _)| attempt(review, finding, proposal, &editor, executor));
            let fix =
                attempts.inspect(|fix| is_too_large |= *fix == Err(Dropped::TooLarge)).find_map(Result::ok);
            finding
                .fixes
                .extend(fix.filter(|fix| finding.fixes.iter().all(|shown| shown.edits != fix.edits)));
        }
        if let (true, Ok(forecast)) = (is_about_memory(finding), forecast) {
            finding.fixes.extend(remedies(review, forecast, run.as_ref(), &mut tries, &editor, executor));
            finding.fixes.truncate(MOST_SHOWN);
            is_too_large = finding.is_error();
        }
        if is_too_large && finding.fixes.is_empty() {
            finding.note("no small change gives a job that fits in memory; `pipeplan plan` searches every layout and GPU count");
        }
    }
    findings
}

fn attempt(
    before: &Review<'_>,
    finding: &Finding,
    proposal: &Proposal,
    editor: &Editor<'_>,
    executor: &mut Executor,
) -> Result<Fix, Dropped> {
    let edits = spell_fully(before, &proposal.changes);
    let mut judge = |docs: &Documents| judge(before, finding, (&edits, &proposal.reason), docs, executor);
    // Launchers are judged only as a script is read.
    let is_launchers = edits.iter().any(|edit| edit.role == Role::Launcher)
        || before.docs.launcher_findings().iter().any(|held| held.rule == finding.rule);
    match judge(&before.docs.edited(&edits)) {
        Err(dropped) if !is_launchers => Err(dropped),
        screened => in_text(editor, &edits, screened.ok(), |docs| judge(docs).ok()).ok_or(Dropped::Fails),
    }
}

/// A fix passes if it removes its finding, raises no error, hides no check and leaves the job of a sane size.
fn judge(
    before: &Review<'_>,
    finding: &Finding,
    (edits, reason): (&[Edit], &str),
    docs: &Documents,
    executor: &mut Executor,
) -> Result<Fix, Dropped> {
    let mut after = evaluate(docs, executor).ok().filter(|_| !edits.is_empty()).ok_or(Dropped::Fails)?;
    check_floor(&mut after.review, executor);
    let removed = tally(&after.review, finding) < tally(before, finding);
    let hidden = after.review.skipped.iter().any(|skipped| skipped.rule == finding.rule);
    let raised: Vec<&Finding> = raised_errors(before, &after.review).collect();
    if !removed
        || hidden
        || takes_too_many_gpus(before, &after.review)
        || !raised.iter().all(|error| is_about_memory(error))
    {
        return Err(Dropped::Fails);
    }
    let is_over = after.forecast.as_ref().is_ok_and(|forecast| forecast.prediction.fit == Fit::Borderline);
    if !raised.is_empty() || (is_over && finding.is_error()) {
        return Err(Dropped::TooLarge);
    }
    let mut reason = reason.to_owned();
    if after.forecast.is_err()
        && loads_gpus_more(before, &after.review)
        && let Some(peak) = least_peak(&after.review, executor)
    {
        if peak.is_beyond_every_gpu {
            return Err(Dropped::TooLarge);
        }
        let comma = if reason.is_empty() { "" } else { ", " };
        reason += &format!("{comma}at {} or more a GPU", gib(peak.bytes));
    }
    let valid = after.review.passes();
    let pipeline = after.run.and_then(|run| run.summary).filter(|summary| valid && summary.ranks.len() > 1);
    // A search is cut short to check a fix, so its bubble is not the one that the user will get.
    let bubble =
        pipeline.filter(|_| finding.is_error() && !docs.optimizing).map(|summary| summary.bubble_ratio());
    Ok(Fix::new(edits.to_vec(), &reason, valid, bubble))
}

/// Why a proposal is not shown.
#[derive(PartialEq)]
enum Dropped {
    Fails,
    /// It mends the error, and the job then does not fit in memory.
    TooLarge,
}

fn takes_too_many_gpus(before: &Review<'_>, after: &Review<'_>) -> bool {
    let [before, after] = [before, after].map(|review| review.job.gpus.get());
    before.zip(after).is_some_and(|(before, after)| after > most_gpus(before))
}

/// Whether each GPU gets a larger part of the model or of the batch.
fn loads_gpus_more(before: &Review<'_>, after: &Review<'_>) -> bool {
    let load = |review: &Review<'_>| {
        let value = |key| review.job.count(key).get().unwrap_or(1) as f64;
        [
            1.0 / (value(Key::Tp) * value(Key::Pp)),
            1.0 / value(Key::Ep),
            value(Key::MicroBatch) / value(Key::Cp),
        ]
    };
    load(before).into_iter().zip(load(after)).any(|(before, after)| after > before)
}
