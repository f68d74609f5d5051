//! A model's shape against the degrees that split it, as far as every framework needs.

use pipeplan_diagnostics::Rule;
use pipeplan_job::numbers::nearest_divisors;
use pipeplan_job::{Change, Edit, Job, Key, Proposal};

use crate::Review;

pub(crate) static HEADS_TP: Rule = Rule::new("heads-tp");
pub(crate) static EXPERTS_EP: Rule = Rule::new("experts-ep");
pub(crate) static STAGE_LAYERS: Rule = Rule::new("stage-layers");

/// The changes that set a degree and keep the GPU count and the global batch, where dp can make up for it.
pub(crate) fn with_degree(job: &Job, degree: Key, value: u64) -> Vec<Change> {
    let mut changes = vec![Change::set(degree, value)];
    if let (Some(dp), Some(now), false) = (job.dp.get(), job.count(degree).get(), degree == Key::Ep)
        && dp.saturating_mul(now).is_multiple_of(value)
    {
        changes.push(Change::set(Key::Dp, dp.saturating_mul(now) / value));
    }
    changes
}

/// Checks that `degree` divides `whole`, which counts `things`.
pub(crate) fn check_split(
    review: &mut Review<'_>,
    rule: &'static Rule,
    whole: Key,
    degree: Key,
    things: &str,
) {
    review.check(rule, |report| {
        let job = report.job;
        let parts = job.count(degree).or(1)?;
        let whole = job.count(whole).need()?;
        if !whole.value.is_multiple_of(parts.value) {
            let reason = format!("which divides {}", whole.value);
            let values = nearest_divisors(whole.value, parts.value).into_iter();
            report
                .error(format!("{parts} does not divide the {} {things}", whole.value))
                .at(&parts.origin, format!("splits them {} ways", parts.value))
                .at(&whole.origin, format!("{} {things}", whole.value))
                .fix_first_of(values.map(|value| Proposal::new(with_degree(job, degree, value), &reason)));
        }
        Ok(())
    });
}

/// Checks heads and experts, where a model is given.
pub(crate) fn check(review: &mut Review<'_>) {
    if review.job.heads.is_mentioned() {
        check_split(review, &HEADS_TP, Key::Heads, Key::Tp, "attention heads");
    }
    if review.job.experts.is_mentioned() {
        check_split(review, &EXPERTS_EP, Key::Experts, Key::Ep, "experts");
    }
}

/// Checks a stated list of layers against the model and the number of stages.
pub(crate) fn check_stage_layers(review: &mut Review<'_>, stages: u64) {
    if review.docs.stated(Key::LayersPerStage).is_none() {
        return;
    }
    review.check(&STAGE_LAYERS, |report| {
        let split = report.job.layers_per_stage.need()?;
        let (entries, held) = (split.value.len() as u64, split.value.iter().sum::<u64>());
        let name = split.origin.name();
        let message = match report.job.layers.get() {
            _ if entries != stages => {
                format!("{name} has {entries} entries, but the pipeline has {stages} stages")
            }
            Some(layers) if layers != held => {
                format!("{name} adds up to {held} layers, but the model has {layers}")
            }
            _ => return Ok(()),
        };
        report.error(message).at(&split.origin, "").fix([Edit::drop(&split.origin)], "for an even split");
        Ok(())
    });
}
