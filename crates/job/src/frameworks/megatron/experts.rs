//! Mixtures of experts: their own grid over the same GPUs, and what their layers demand.

use super::args::Args;
use super::flags::*;
use super::grid::{Factor, explain, indivisible, shard_factor};
use super::pattern::expert_layers;
use super::{ARGUMENTS, CONFIG, GROUPS, settle};
use crate::numbers::{nearest_divisors, product};
use crate::rules::shape::{EXPERTS_EP, check_split};
use crate::{Change, Edit, Facts, Gap, Key, Known, Proposal, Review, Setting};

rules! {
    EXPERT_WORLD "expert-world-divisible" GROUPS,
        "The GPU count is a multiple of expert tp x ep x pp."
        "The experts lay a grid of their own over the same GPUs, even in a dense model. cp is not in it, so ep \
         may exceed dp. Expert tp defaults to tp. Before 0.10, ep has to divide dp."
        "On 32 GPUs with pp 1, ep 32 fails with tp 2, and runs with --expert-tensor-parallel-size 1.";
    RANK_ORDER "rank-order-expert-dp" GROUPS,
        "With --use-tp-pp-dp-mapping and a pipeline, the experts have the same data-parallel size as the rest."
        "The two grids would otherwise put a GPU on different pipeline ranks."
        "With pp 4, ep 2 and the default expert tp fail; without the mapping they run.";
    NEEDS_EXPERTS "ep-needs-experts" ARGUMENTS,
        "Expert parallelism has experts."
        "A dense model has nothing to spread."
        "--expert-model-parallel-size 2 fails without --num-experts.";
    EXPERT_FFN_TP "moe-ffn-etp" "Megatron-LM: megatron/core/tensor_parallel/layers.py",
        "The experts' tensor-parallel size divides their feed-forward size."
        "Each GPU holds an equal slice of an expert."
        "--moe-ffn-hidden-size 1410 fails with expert tp 4, and 1408 runs.";
    NEEDS_SP "moe-tp-needs-sp" "Megatron-LM: megatron/core/transformer/moe/moe_layer.py, forward",
        "A model with experts and tp above 1 has sequence parallelism."
        "From 0.7 the first forward pass fails, whatever ep is. Up to 0.14, ep above 1 fails at start-up already."
        "8 experts with tp 2 fail, and run with --sequence-parallel.";
    BIAS_ETP "moe-bias-etp" CONFIG,
        "Experts that are split by tensor parallelism have no bias."
        "From 0.15 the configuration refuses the pair."
        "8 experts with expert tp 2 fail, and run with --disable-bias-linear.";
    LAYER_PATTERN "moe-layer-pattern" "Megatron-LM: megatron/core/models/gpt/gpt_layer_specs.py",
        "A list in --moe-layer-freq has one entry for each layer."
        "The value is a number, or a Python list expression of digits, brackets, commas, + and *."
        "For 61 layers, '[0]*3+[1]*57' fails and '[0]*3+[1]*58' runs.";
    GROUPED_ROUTER "router-groups" CONFIG,
        "Group-limited routing has a number of groups that divides the experts and is at least its top-k."
        "The router first picks --moe-router-group-topk of --moe-router-num-groups equal groups."
        "For 64 experts and a group top-k of 4, 2 and 6 groups fail and 8 run.";
}

fn is_sparse(facts: &Facts) -> Result<bool, Gap> {
    Ok(facts.or::<u64>(Key::Experts, 0)?.value > 0)
}

pub(super) fn has_dense_layers(facts: &Facts) -> bool {
    let exceeds = |key, bound: u64| facts.get(key) > Some(bound);
    !exceeds(Key::Experts, 0) || exceeds(Key::DenseLayers, 0) || exceeds(Key::MoeEvery, 1)
}

/// The rules that pipeplan's own settings can show, where they ask for expert parallelism.
pub(super) fn check_neutral(review: &mut Review<'_>) {
    if review.facts.get(Key::Ep) > Some(1_u64) {
        let mut tp = review.facts.or(Key::Tp, 1);
        if super::release(review) >= 10 {
            tp = tp.and_then(|tp| review.facts.or(Key::ExpertTp, tp.value));
        }
        review.facts.fill(Key::ExpertTp, &tp);
        _ = check_world(review, &tp, &Ok(Setting::derived("weight shards", 1)));
    }
}

pub(super) fn check(review: &mut Review<'_>, args: &Args) {
    let is_dense = is_sparse(&review.facts) == Ok(false);
    let ep = if args.fork && !is_dense { args.either(EP, FORK_EP).or(1_u64) } else { args.or(EP, 1_u64) };
    review.facts.fill(Key::Ep, &ep);
    let tp = review.facts.need::<u64>(Key::Tp);
    let expert_tp = tp.and_then(|tp| args.or(ETP, tp.value));
    review.facts.fill(Key::ExpertTp, &expert_tp);
    if !is_dense {
        check_split(review, &EXPERTS_EP, Key::Experts, Key::Ep, "experts");
    }
    // DeepSpeed builds the fork's expert groups, and reduces a size that is too large.
    if args.fork {
        return;
    }
    review.check(&NEEDS_EXPERTS, |report| {
        let ep = ep?;
        if ep.value > 1 && !is_sparse(report.facts)? {
            let finding = report.error(format!("{ep} needs {}", EXPERTS.name));
            finding.at(&ep.origin, "").fix([Edit::drop(&ep.origin)], "");
        }
        Ok(())
    });
    let shards = shard_factor(review, args, EXPERT_WEIGHT_SHARDS, Key::ExpertTp);
    let expert_dp = check_world(review, &expert_tp, &shards);
    check_rank_order(review, args, expert_dp);
    if !is_dense {
        check_layers(review, args);
        check_lists(review, args);
    }
}

/// Returns the experts' data-parallel size.
fn check_world(review: &mut Review<'_>, expert_tp: &Known<u64>, shards: &Known<u64>) -> Result<u64, Gap> {
    let release = super::release(review);
    settle(review, &EXPERT_WORLD, |report| {
        let facts = report.facts;
        let (ep, expert_tp) = (facts.need::<u64>(Key::Ep)?, expert_tp.clone()?);
        if release < 10 {
            let dp = facts.need::<u64>(Key::Dp)?;
            if dp.value.is_multiple_of(ep.value) {
                return Ok(dp.value / ep.value);
            }
            let sizes = nearest_divisors(dp.value, ep.value).into_iter();
            report
                .error(format!("{ep} does not divide {dp}"))
                .at(&ep.origin, "")
                .note("from Megatron 0.10 the experts have a grid of their own")
                .fix_first_of(sizes.map(|size| Proposal::new([Change::set(Key::Ep, size)], "")));
            return Err(Gap::blocked());
        }
        // With the default grid, the dense model's rule says it all.
        if ep.value == 1 && !expert_tp.origin.is_given() && shards.clone()?.value == 1 {
            return Ok(product([facts.need(Key::Dp)?.value, facts.need(Key::Cp)?.value]));
        }
        let gpus = facts.need::<u64>(Key::Gpus)?;
        let is_inherited = !expert_tp.origin.is_given() && expert_tp.value > 1;
        let factors: [Factor; 4] = [
            (Some(Key::ExpertTp), expert_tp),
            (Some(Key::Ep), ep),
            (Some(Key::Pp), facts.need(Key::Pp)?),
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
        Err(Gap::blocked())
    })
}

fn check_rank_order(review: &mut Review<'_>, args: &Args, expert_dp: Result<u64, Gap>) {
    review.check(&RANK_ORDER, |report| {
        let Some(origin) = args.on(TP_PP_DP)?.filter(|_| args.release >= 10) else { return Ok(()) };
        if report.facts.need::<u64>(Key::Pp)?.value > 1 {
            let (expert_dp, dp) = (expert_dp?, report.facts.need::<u64>(Key::Dp)?);
            if expert_dp != dp.value {
                let message =
                    format!("{} needs the experts' dp, which is {expert_dp}, to equal {dp}", TP_PP_DP.name);
                report.error(message).at(&origin, "").fix([TP_PP_DP.remove()], "");
            }
        }
        Ok(())
    });
}

fn check_layers(review: &mut Review<'_>, args: &Args) {
    let size = if review.facts.mentions(Key::ExpertFfn) { Key::ExpertFfn } else { Key::Ffn };
    check_split(review, &EXPERT_FFN_TP, size, Key::ExpertTp, "columns of an expert");
    review.check(&NEEDS_SP, |report| {
        let facts = report.facts;
        let (tp, experts) = (facts.need::<u64>(Key::Tp)?, facts.need::<u64>(Key::Experts)?);
        let is_refused = args.release >= 7 || facts.need::<u64>(Key::Ep)?.value > 1;
        if tp.value > 1 && is_refused && !facts.need::<bool>(Key::SequenceParallel)?.value {
            report
                .error(format!("{experts} with {tp} needs {}", SEQUENCE_PARALLEL.name))
                .at(&tp.origin, "")
                .at(&experts.origin, "")
                .fix([Change::set(Key::SequenceParallel, true)], "");
        }
        Ok(())
    });
    review.check(&BIAS_ETP, |report| {
        let facts = report.facts;
        let (tp, experts) = (facts.need::<u64>(Key::ExpertTp)?, facts.need::<u64>(Key::Experts)?);
        if args.release >= 15 && tp.value > 1 && facts.or(Key::Bias, false)?.value {
            report
                .error(format!("{experts} with {tp} needs {}", NO_BIAS.name))
                .at(&tp.origin, "")
                .at(&experts.origin, "")
                .fix([Change::set(Key::ExpertTp, 1_u64)], "which keeps the model")
                .fix([NO_BIAS.set(true)], "");
        }
        Ok(())
    });
}

fn check_lists(review: &mut Review<'_>, args: &Args) {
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
        let layers = report.facts.need::<u64>(Key::Layers)?;
        if listed.len() as u64 != layers.value {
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
    review.check(&GROUPED_ROUTER, |report| {
        let Some(topk) = args.given::<u64>(ROUTER_GROUP_TOPK)?.filter(|topk| topk.value > 0) else {
            return Ok(());
        };
        let (groups, experts) = (args.or::<u64>(ROUTER_GROUPS, 0)?, report.facts.need::<u64>(Key::Experts)?);
        let message = match groups.value {
            0 => format!("{topk} needs {}", ROUTER_GROUPS.name),
            count if !experts.value.is_multiple_of(count) => format!("{groups} does not divide {experts}"),
            count if count < topk.value => format!("{topk} is more than {groups}"),
            _ => return Ok(()),
        };
        let counts = nearest_divisors(experts.value, groups.value).into_iter();
        let finding = report.error(message).at(&groups.origin, "").at(&topk.origin, "");
        finding.fix_first_of(counts.map(|count| Proposal::new([ROUTER_GROUPS.set(count)], "")));
        Ok(())
    });
}
