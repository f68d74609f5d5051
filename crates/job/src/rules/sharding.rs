//! Experts and ZeRO, which spread over the GPUs of one pipeline rank.

use crate::numbers::{nearest_divisors, nearest_multiples, product};
use crate::words::count;
use crate::{Affects, Change, Direction, Edit, Framework, Gap, Key, Proposal, Review, Rule, Severity};

static EP_GPUS: Rule = Rule {
    id: "ep-gpus",
    summary: "The expert-parallel size divides the number of GPUs on one pipeline rank.",
    why: "A layer's experts are spread over the GPUs that hold that layer, in equal groups. Megatron and torchtitan \
          have stricter rules of their own.",
    example: "With pp 4, ep 8 fails on 4 GPUs and runs on 32.",
    upstream: "",
};

static ZERO_STAGE_PP: Rule = Rule {
    id: "zero-stage-pp",
    summary: "With a pipeline, --zero-stage is at most 1.",
    why: "Weights and gradients stay whole from one micro-batch to the next, so only the optimizer's state is sharded. \
          pipeplan counts a higher stage as 1.",
    example: "With pp 4, --zero-stage 3 takes the same memory as --zero-stage 1.",
    upstream: "",
};

pub(super) static RULES: [&Rule; 2] = [&EP_GPUS, &ZERO_STAGE_PP];

pub(crate) fn check(review: &mut Review<'_>) {
    let framework = review.job.target.map(|target| target.framework);
    if !matches!(framework, Some(Framework::Megatron | Framework::Torchtitan)) {
        check_experts(review);
    }
    check_zero(review);
}

fn check_experts(review: &mut Review<'_>) {
    let Some(ep) = review.facts.need::<u64>(Key::Ep).ok().filter(|ep| ep.value > 1) else { return };
    let before = review.findings.len();
    review.check(&EP_GPUS, |report| {
        let (gpus, pp) = (report.facts.need::<u64>(Key::Gpus)?, report.facts.need::<u64>(Key::Pp)?);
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
        review.facts.set::<u64>(Key::Ep, &Err(Gap::blocked()));
    }
}

fn check_zero(review: &mut Review<'_>) {
    let Ok(stage) = review.facts.need::<u64>(Key::ZeroStage) else { return };
    let Ok(pp) = review.facts.need::<u64>(Key::Pp) else { return };
    if stage.value > 1 && pp.value > 1 {
        review.not_modelled(
            &stage.origin,
            Affects { time: Some(Direction::Either), memory: Some(Direction::Lowers) },
        );
    }
    // DeepSpeed refuses the pair, and has said so.
    let is_reported = review.findings.iter().any(|finding| finding.rule.contains("zero"));
    if stage.value > 1 && pp.value > 1 && review.job.stated(Key::ZeroStage).is_some() && !is_reported {
        review
            .report(
                &ZERO_STAGE_PP,
                Severity::Warning,
                format!("{stage} counts as stage 1, since the job has {pp}"),
            )
            .at(&stage.origin, "")
            .at(&pp.origin, "")
            .note("in a pipeline, weights and gradients stay whole from one micro-batch to the next");
    }
}
