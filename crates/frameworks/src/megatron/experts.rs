//! Mixtures of experts: their own grid over the same GPUs, and what their layers demand.

use pipeplan_diagnostics::{Missing, Rule};
use pipeplan_job::numbers::{nearest_divisors, product};
use pipeplan_job::{Change, FeedForward, Job, Key, Known, Proposal, Setting};

use super::args::Args;
use super::flags::*;
use super::grid::{Factor, explain, indivisible, shard_factor};
use super::pattern::expert_layers;
use crate::Review;
use crate::rules::shape::{EXPERTS_EP, check_split};

static EXPERT_WORLD: Rule = Rule::new("expert-world-divisible");
static EXPERT_FFN_TP: Rule = Rule::new("moe-ffn-etp");
static LAYER_PATTERN: Rule = Rule::new("moe-layer-pattern");

fn is_sparse(job: &Job) -> Result<bool, Missing> {
    Ok(job.experts.or(0)?.value > 0)
}

pub(super) fn has_dense_layers(job: &Job) -> bool {
    let exceeds = |key, bound: u64| job.count(key).get() > Some(bound);
    let listed = job.layer_mlps.get().map(|mlps| mlps.contains(&FeedForward::Dense));
    !exceeds(Key::Experts, 0) || listed.unwrap_or(exceeds(Key::DenseLayers, 0) || exceeds(Key::MoeEvery, 1))
}

/// The rules that pipeplan's own settings can show, where they ask for expert parallelism.
pub(super) fn check_neutral(review: &mut Review<'_>, release: u32) {
    if review.job.ep.get() > Some(1_u64) {
        let mut tp = review.job.tp.or(1);
        if release >= 10 {
            tp = tp.and_then(|tp| review.job.expert_tp.or(tp.value));
        }
        review.job.expert_tp.fill(&tp);
        _ = check_world(review, release, &tp, &Ok(Setting::derived("weight shards", 1)));
    }
}

/// Returns the experts' data-parallel size, and their weight shards beyond tp.
pub(super) fn check(review: &mut Review<'_>, args: &Args) -> [Known<u64>; 2] {
    let is_dense = is_sparse(&review.job) == Ok(false);
    let ep = if args.fork && !is_dense { args.either(EP, FORK_EP).or(1_u64) } else { args.or(EP, 1_u64) };
    review.job.ep.fill(&ep);
    let tp = review.job.tp.need();
    let expert_tp = tp.and_then(|tp| args.or(ETP, tp.value));
    review.job.expert_tp.fill(&expert_tp);
    if !is_dense {
        check_split(review, &EXPERTS_EP, Key::Experts, Key::Ep, "experts");
    }
    // DeepSpeed builds the fork's expert groups, and reduces a size that is too large.
    if args.fork {
        return [review.job.dp.need(), Ok(Setting::derived("weight shards", 1))];
    }
    if !is_dense {
        let size = if review.job.expert_ffn.is_mentioned() { Key::ExpertFfn } else { Key::Ffn };
        check_split(review, &EXPERT_FFN_TP, size, Key::ExpertTp, "columns of an expert");
    }
    if args.is_written(MOE_LAYERS) {
        check_pattern(review, args);
    }
    let shards = shard_factor(review, args, EXPERT_WEIGHT_SHARDS, Key::ExpertTp);
    let dp = check_world(review, args.release, &expert_tp, &shards);
    [dp.map(|dp| Setting::derived("the experts' dp", dp)), shards]
}

/// Returns the experts' data-parallel size.
fn check_world(
    review: &mut Review<'_>,
    release: u32,
    expert_tp: &Known<u64>,
    shards: &Known<u64>,
) -> Result<u64, Missing> {
    review.check_value(&EXPERT_WORLD, |report| {
        let job = report.job;
        let (ep, expert_tp) = (job.ep.need()?, expert_tp.clone()?);
        if release < 10 {
            let dp = job.dp.need()?;
            if dp.value.is_multiple_of(ep.value) {
                return Ok(dp.value / ep.value);
            }
            let sizes = nearest_divisors(dp.value, ep.value).into_iter();
            report
                .error(format!("{ep} does not divide {dp}"))
                .at(&ep.origin, "")
                .note("from Megatron 0.10 the experts have a grid of their own")
                .fix_first_of(sizes.map(|size| Proposal::new([Change::set(Key::Ep, size)], "")));
            return Err(Missing::after_error());
        }
        // With the default grid, the dense model's rule says it all.
        if ep.value == 1 && !expert_tp.origin.is_given() && shards.clone()?.value == 1 {
            return Ok(product([job.dp.need()?.value, job.cp.need()?.value]));
        }
        let gpus = job.gpus.need()?;
        let is_inherited = !expert_tp.origin.is_given() && expert_tp.value > 1;
        let factors: [Factor; 4] = [
            (Some(Key::ExpertTp), expert_tp),
            (Some(Key::Ep), ep),
            (Some(Key::Pp), job.pp.need()?),
            (None, shards.clone()?),
        ];
        let replica = product(factors.iter().map(|(_, factor)| factor.value));
        if gpus.value.is_multiple_of(replica) {
            return Ok(gpus.value / replica);
        }
        let finding = report.error(indivisible(&gpus, &factors));
        explain(finding, &gpus, &factors);
        if is_inherited {
            finding.note(format!("{} defaults to the tensor-parallel size", ETP.name));
        }
        Err(Missing::after_error())
    })
}

fn check_pattern(review: &mut Review<'_>, args: &Args) {
    review.check(&LAYER_PATTERN, |report| {
        let Some(text) = args.given::<String>(MOE_LAYERS)? else { return Ok(()) };
        let Some(listed) = expert_layers(&text.value) else {
            if text.value.parse::<u64>().is_err() {
                let mended: String = text.value.chars().filter(|c| !" \"'\\".contains(*c)).collect();
                let finding = report.error(format!("{text} is neither a number nor a list of layers"));
                finding.at(&text.origin, "").fix([MOE_LAYERS.set(mended)], "");
            }
            return Ok(());
        };
        let layers = report.job.layers.need()?;
        if listed.len() as u64 != layers.value && is_sparse(report.job)? {
            let dense = listed.iter().take_while(|&&has| !has).count();
            let finding = report.error(format!(
                "{} lists {} layers, but the model has {layers}",
                MOE_LAYERS.name,
                listed.len()
            ));
            finding.at(&text.origin, "").at(&layers.origin, "");
            if listed[dense..].iter().all(|&has| has) {
                finding.fix(
                    [MOE_LAYERS
                        .set(format!("[0]*{dense}+[1]*{}", layers.value.saturating_sub(dense as u64)))],
                    "",
                );
            }
        }
        Ok(())
    });
}
