//! Judges a job again under other settings: to complete a fix or a plan, and to tell which releases would run it.

use pipeplan_diagnostics::{Role, Severity};
use pipeplan_job::{Change, Edit, Finding, Version};

use crate::registry::engine_of;
use crate::requirements::Releases;
use crate::{Review, apply_rules, spell};

/// The edits that make these changes, and those that then have to go with them: a setting that another needs, or the removal of one that
/// no longer works. What the job has wrong already is left as it is.
pub fn spell_fully(review: &Review<'_>, changes: &[Change]) -> Vec<Edit> {
    complete(review, spell(review, changes), |finding| {
        review.findings.iter().all(|held| held.companions != finding.companions)
    })
}

/// Completes the edits of a plan in the same way, and also sets every variable of the environment that its layout needs.
pub fn complete_plan(review: &Review<'_>, edits: Vec<Edit>) -> Vec<Edit> {
    complete(review, edits, |finding| {
        finding.companions.first().is_some_and(|first| first.iter().all(|edit| edit.role == Role::Env))
            || review.findings.iter().all(|held| held.companions != finding.companions)
    })
}

fn complete(review: &Review<'_>, mut edits: Vec<Edit>, is_wanted: impl Fn(&Finding) -> bool) -> Vec<Edit> {
    // No key is edited twice, so this ends.
    loop {
        let (docs, count) = (review.docs.edited(&edits), edits.len());
        for finding in
            apply_rules(&docs).iter().flat_map(|after| &after.findings).filter(|finding| is_wanted(finding))
        {
            let is_free =
                |new: &Edit| edits.iter().all(|edit| (edit.role, &edit.key) != (new.role, &new.key));
            // One that another finding has just brought settles this one too.
            let suits = |way: &&Vec<Edit>| way.iter().all(|new| is_free(new) || edits[count..].contains(new));
            let way = finding.companions.iter().find(suits).into_iter().flatten();
            edits.extend(way.filter(|new| is_free(new)).cloned().collect::<Vec<_>>());
        }
        if edits.len() == count {
            return edits;
        }
    }
}

/// Notes on each error the other releases that do not have it, nor any new one.
pub fn note_other_releases(review: &Review<'_>, findings: &mut [Finding]) {
    let Some(target) = review
        .docs
        .named_target()
        .filter(|_| !review.passes() && engine_of(review.docs).variant(review).is_none())
    else {
        return;
    };
    let tally = |findings: &[Finding], rule: &str| {
        findings.iter().filter(|found| found.rule == rule && found.severity != Severity::Note).count()
    };
    // Only the rules are applied again, so nothing is learnt of an error that a simulation found.
    let Ok(Review { findings: own, .. }) = apply_rules(review.docs) else { return };
    let under = |&version: &Version| {
        let mut docs = review.docs.clone();
        docs.set_release(version);
        let found = apply_rules(&docs).ok()?.findings;
        found.iter().all(|new| tally(&found, new.rule) <= tally(&own, new.rule)).then_some((version, found))
    };
    let others: Vec<_> = target.framework.releases.iter().filter_map(under).collect();
    for error in findings.iter_mut().filter(|finding| finding.is_error() && tally(&own, finding.rule) > 0) {
        let series: Vec<Version> = others
            .iter()
            .filter(|(_, found)| tally(found, error.rule) == 0)
            .map(|(version, _)| *version)
            .collect();
        if let Some(Version(major, minor, _)) = series.last() {
            let (title, name) = (target.framework.title, target.framework.name);
            error.note(format!("this is no error in {title} {}; to check against one of them, give --framework {name}@{major}.{minor}", Releases::of(&series)));
        }
    }
}
