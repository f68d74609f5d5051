//! Turns what the executor found in an order into findings.

use pipeplan_core::{Defect, Defects};
use pipeplan_diagnostics::Severity;
use pipeplan_job::{Finding, Order};

use super::given;
use super::schedule::{TOO_FEW_MICROBATCHES, explain_unsound};
use crate::Review;

/// Reports what the executor made of `review.order`: these defects, or none.
pub fn record_run(review: &mut Review<'_>, defects: Option<&Defects>) {
    review.checked += 1;
    if let Some((order, schedule)) = given::running(review) {
        return given::record_run(review, order, schedule, defects);
    }
    let Some(defects) = defects else { return note_sound_order(review) };
    let built_in = matches!(review.order, Ok(Order::Builtin(..)));
    // A generator makes one mistake many times.
    for defect in defects.list.iter().take(if built_in { 1 } else { usize::MAX }) {
        let mut finding = describe(review, defect, built_in);
        explain_unsound(review, &mut finding);
        // The executor shows the cause behind the framework's own limit.
        match review.findings.iter_mut().find(|held| built_in && held.rule == finding.rule) {
            Some(limit) => limit.message = finding.message,
            None => review.findings.push(finding),
        }
    }
}

fn note_sound_order(review: &mut Review<'_>) {
    let Some(target) = review.docs.target else { return };
    let limits = target.framework.limits;
    for finding in
        review.findings.iter_mut().filter(|finding| limits.iter().any(|limit| limit.rule.id == finding.rule))
    {
        finding.note(format!(
            "the order itself is sound at this size; it is {} that refuses it",
            target.framework
        ));
    }
}

fn describe(review: &Review<'_>, defect: &Defect, built_in: bool) -> Finding {
    match defect {
        Defect::OutOfRange { action, microbatches, .. } if built_in => {
            let origin = review.job.microbatches.origin();
            let count = match origin.map(|origin| origin.key.as_str()) {
                Some("accum") => "accumulation".to_owned(),
                Some(key) if key.contains("accum") => key.to_owned(),
                _ => "a count of".to_owned(),
            };
            let made = match microbatches {
                1 => "0".to_owned(),
                2 => "0 and 1".to_owned(),
                more => format!("0 to {}", more - 1),
            };
            let (stage, batch) = (action.stage, action.microbatch);
            let message = format!(
                "stage {stage} would run micro-batch {batch}, but {count} {microbatches} only makes {made}"
            );
            Finding::new(&TOO_FEW_MICROBATCHES, Severity::Error, message)
        }
        Defect::Deadlock(deadlock) => given::describe_deadlock(deadlock),
        other => Finding::new(given::rule_of(other), Severity::Error, other.to_string()),
    }
}
