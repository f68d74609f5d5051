//! Experts, which spread over the GPUs of one pipeline rank.

use pipeplan_diagnostics::words::count;
use pipeplan_diagnostics::{Missing, Rule};
use pipeplan_job::numbers::{nearest_divisors, nearest_multiples, product};
use pipeplan_job::{Change, Edit, Key, Proposal};

use crate::Review;

static EP_GPUS: Rule = Rule::new("ep-gpus");

pub(crate) fn check(review: &mut Review<'_>) {
    if review.docs.target.is_none_or(|target| !target.framework.checks_expert_groups) {
        check_experts(review);
    }
}

fn check_experts(review: &mut Review<'_>) {
    let Some(ep) = review.job.ep.need().ok().filter(|ep| ep.value > 1) else { return };
    let before = review.findings.len();
    review.check(&EP_GPUS, |report| {
        let (gpus, pp) = (report.job.gpus.need()?, report.job.pp.need()?);
        let each = gpus.value / pp.value;
        if !gpus.value.is_multiple_of(pp.value) || each.is_multiple_of(ep.value) {
            return Ok(());
        }
        let counts = nearest_multiples(gpus.value, product([pp.value, ep.value])).into_iter();
        let sizes = nearest_divisors(each, ep.value).into_iter();
        report
            .error(format!("{ep} does not divide the GPUs of a pipeline rank, which has {each}"))
            .at(&ep.origin, "")
            .at(&gpus.origin, format!("{} in all", gpus.value))
            .at(&pp.origin, count(pp.value, "pipeline rank"))
            .note("a layer's experts are spread over the GPUs that hold that layer")
            .fix_first_of(counts.map(|gpus| Proposal::new([Change::set(Key::Gpus, gpus)], "")))
            .fix_first_of(sizes.map(|size| Proposal::new([Edit::at(&ep.origin, size)], "")));
        Ok(())
    });
    // A layout that cannot exist gets no prediction.
    if review.findings.len() > before {
        review.job.ep.set(&Err(Missing::after_error()));
    }
}
