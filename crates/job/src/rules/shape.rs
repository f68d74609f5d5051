//! A model's shape against the degrees that split it, as far as every framework needs.

use crate::numbers::nearest_divisors;
use crate::{Change, Edit, Facts, Key, Proposal, Review, Rule};

pub(crate) static HEADS_TP: Rule = Rule {
    id: "heads-tp",
    summary: "The tensor-parallel size divides the number of attention heads.",
    why: "Tensor parallelism gives each GPU whole heads.",
    example: "40 heads fail with tp 16, and run with tp 8.",
    upstream: "Megatron-LM: megatron/core/transformer/transformer_config.py; torchtitan: config/validation.py",
};

pub(crate) static EXPERTS_EP: Rule = Rule {
    id: "experts-ep",
    summary: "The expert-parallel size divides the number of experts.",
    why: "Expert parallelism gives each GPU the same number of whole experts.",
    example: "8 experts fail with ep 3, and run with ep 4.",
    upstream: "Megatron-LM: megatron/training/arguments.py; torchtitan: config/validation.py",
};

pub(crate) static STAGE_LAYERS: Rule = Rule {
    id: "stage-layers",
    summary: "A list of layers by stage has one entry for each stage, and adds up to the model's layers.",
    why: "Any other list describes a different model or a different pipeline.",
    example: "For 32 layers on 4 stages, 8,9,8,7 holds; 8,8,8 does not.",
    upstream: "",
};

/// The changes that set a degree and keep the GPU count and the global batch, where dp can make up for it.
pub(crate) fn with_degree(facts: &Facts, degree: Key, value: u64) -> Vec<Change> {
    let mut changes = vec![Change::set(degree, value)];
    if let (Some(dp), Some(now), false) =
        (facts.get::<u64>(Key::Dp), facts.get::<u64>(degree), degree == Key::Ep)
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
        let facts = report.facts;
        let parts = facts.or::<u64>(degree, 1)?;
        let whole = facts.need::<u64>(whole)?;
        if !whole.value.is_multiple_of(parts.value) {
            let reason = format!("which divides {}", whole.value);
            let values = nearest_divisors(whole.value, parts.value).into_iter();
            report
                .error(format!("{parts} does not divide the {} {things}", whole.value))
                .at(&parts.origin, format!("splits them {} ways", parts.value))
                .at(&whole.origin, format!("{} {things}", whole.value))
                .fix_first_of(values.map(|value| Proposal::new(with_degree(facts, degree, value), &reason)));
        }
        Ok(())
    });
}

/// Checks heads and experts, where a model is given.
pub(crate) fn check(review: &mut Review<'_>) {
    if review.facts.mentions(Key::Heads) {
        check_split(review, &HEADS_TP, Key::Heads, Key::Tp, "attention heads");
    }
    if review.facts.mentions(Key::Experts) {
        check_split(review, &EXPERTS_EP, Key::Experts, Key::Ep, "experts");
    }
}

/// Checks a stated list of layers against the model and the number of stages.
pub(crate) fn check_stage_layers(review: &mut Review<'_>, stages: u64) {
    if review.job.stated(Key::LayersPerStage).is_none() {
        return;
    }
    review.check(&STAGE_LAYERS, |report| {
        let split = report.facts.need::<Vec<u64>>(Key::LayersPerStage)?;
        let (entries, held) = (split.value.len() as u64, split.value.iter().sum::<u64>());
        let name = split.origin.name();
        let message = match report.facts.get::<u64>(Key::Layers) {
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
