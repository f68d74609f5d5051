//! The model and its sequences against the degrees that split them.

use pipeplan_diagnostics::{Missing, Rule};
use pipeplan_job::numbers::{divisors, nearest_divisors, nearest_multiples, product};
use pipeplan_job::{Change, Edit, Job, Key, Known, Proposal, Provenance, Setting};

use super::batch;
use super::config::Config;
use super::keys::{V0_2, V0_3, V0_4};
use crate::Review;
use crate::rules::layout::equation;
use crate::rules::shape::{self, EXPERTS_EP, HEADS_TP};

static KV_HEADS_TP: Rule = Rule::new("kv-heads-tp");
static TIED_NO_PP: Rule = Rule::new("tied-no-pp");
static EP_AT_LEAST_TP: Rule = Rule::new("ep-at-least-tp");
static SEQ_DIVISIBLE: Rule = Rule::new("seq-divisible");
static TOKENS_SHARDING: Rule = Rule::new("tokens-sharding");

/// One of the model's sizes. Where nothing gives it, `--model` gives them all.
pub(super) fn size(job: &Job, key: Key) -> Known<u64> {
    match job.field(key).is_mentioned() {
        true => job.count(key).need(),
        false => Err(Missing::new("the model's layers and heads", Key::Model.flag())),
    }
}

/// Proposals that set a degree and keep the GPU count, first those that keep the global batch too.
pub(super) fn with_degree(job: &Job, degree: Key, value: u64, reason: &str) -> Vec<Proposal> {
    let changes = shape::with_degree(job, degree, value);
    let dp = match changes.get(1) {
        Some(Change::Set(_, dp)) => dp.to::<u64>(),
        _ => None,
    };
    let mut proposals = Vec::new();
    let global = job.global_batch.need().ok();
    if let (Some(dp), Some(global), Some(size), Some(count)) =
        (dp, global, job.micro_batch.get(), job.microbatches.get())
        && global.origin.provenance != Provenance::Derived
    {
        let count = if degree == Key::Pp && value == 1 { 1 } else { count };
        let smaller = divisors(size).into_iter().rev().map(|size| (size, count));
        let mut sizes = smaller.chain(divisors(count).into_iter().rev().map(|count| (size, count)));
        if let Some((size, count)) =
            sizes.find(|&(size, count)| global.value.is_multiple_of(product([size, count, dp])))
        {
            let batch =
                [(Key::MicroBatch, size), (Key::Microbatches, count), (Key::GlobalBatch, global.value)];
            let changes = changes.iter().cloned().chain(batch.map(|(key, value)| Change::set(key, value)));
            let and = if reason.is_empty() { "which" } else { " and" };
            proposals.push(Proposal::new(changes, format!("{reason}{and} keeps the global batch")));
        }
    }
    proposals.push(Proposal::new(changes, reason));
    proposals
}

pub(super) fn check(review: &mut Review<'_>, config: Config<'_>) {
    // From flags alone, a model that is not mentioned is not asked for.
    let native = review.docs.has_native();
    let splits = |job: &Job, degree: Key, whole: Key| {
        job.count(degree).or(1).map_or(native, |degree| degree.value > 1)
            && (native || job.field(whole).is_mentioned())
    };
    if splits(&review.job, Key::Tp, Key::Heads) {
        check_split(review, &HEADS_TP, Key::Heads, Key::Tp, "attention heads");
        // Latent attention has as many key/value heads as heads.
        let grouped = review.job.kv_heads.get() != review.job.heads.get();
        if grouped && review.job.kv_heads.is_mentioned() && !review.job.kv_lora_rank.is_mentioned() {
            check_split(review, &KV_HEADS_TP, Key::KvHeads, Key::Tp, "key/value heads");
        }
    }
    let experts = review.job.experts.get().is_some_and(|experts| experts > 0);
    if splits(&review.job, Key::Ep, Key::Experts) && (experts || !review.job.layers.is_mentioned()) {
        check_split(review, &EXPERTS_EP, Key::Experts, Key::Ep, "experts");
    }
    if experts && config.release >= V0_4 {
        check_ep_tp(review);
    }
    if review.job.tied_embeddings.get() == Some(true) {
        check_tied(review, config);
    }
    if native && config.release >= V0_2 {
        check_sequence(review, config);
    }
}

fn check_split(review: &mut Review<'_>, rule: &'static Rule, whole: Key, degree: Key, things: &str) {
    review.check(rule, |report| {
        let job = report.job;
        let (parts, whole) = (job.count(degree).need()?, size(job, whole)?);
        if !whole.value.is_multiple_of(parts.value) {
            let values = nearest_divisors(whole.value, parts.value).into_iter();
            let reason = format!("which divides {}", whole.value);
            report
                .error(format!("{parts} does not divide the model's {} {things}", whole.value))
                .at(&parts.origin, format!("splits them {} ways", parts.value))
                .at(&whole.origin, format!("has {} {things}", whole.value))
                .fix_first_of(values.flat_map(|value| with_degree(job, degree, value, &reason)));
        }
        Ok(())
    });
}

fn check_ep_tp(review: &mut Review<'_>) {
    review.check(&EP_AT_LEAST_TP, |report| {
        let job = report.job;
        let (ep, tp) = (job.ep.or(1)?, job.tp.or(1)?);
        if ep.value < tp.value {
            report
                .error(format!("{ep} is less than {tp}, in a model with experts"))
                .at(&ep.origin, "")
                .at(&tp.origin, "")
                .note("from torchtitan 0.4, experts are not split by tensor parallelism")
                .fix([Change::set(Key::Ep, tp.value)], "")
                .fix_first_of(with_degree(job, Key::Tp, ep.value, ""));
        }
        Ok(())
    });
}

fn check_tied(review: &mut Review<'_>, config: Config<'_>) {
    review.check(&TIED_NO_PP, |report| {
        let job = report.job;
        let (pp, tied) = (job.pp.need()?, job.tied_embeddings.need()?);
        if pp.value > 1 {
            let message = format!("{pp} would part the model's tied embedding and head");
            let is_qwen = config.peek::<String>("model.name").is_some_and(|name| name.value == "qwen3");
            let finding = if config.release >= V0_3 || is_qwen {
                report.error(message)
            } else {
                report.warning(message)
            };
            finding.at(&pp.origin, "").at(&tied.origin, "ties them");
            finding.note(match is_qwen {
                true => "torchtitan refuses this from 0.3, and 0.2 has no pipeline for Qwen3",
                false => {
                    "torchtitan refuses this from 0.3; earlier releases do not check, and cannot keep the tie"
                }
            });
            finding.fix_first_of(with_degree(job, Key::Pp, 1, ""));
        }
        Ok(())
    });
}

fn check_sequence(review: &mut Review<'_>, config: Config<'_>) {
    let release = config.release;
    let (rule, length) = match release >= V0_4 {
        true => (&TOKENS_SHARDING, batch::tokens(review, config)),
        false => (&SEQ_DIVISIBLE, review.job.seq.need()),
    };
    // Flux has no sequence of tokens.
    if config.peek::<String>("model.name").is_some_and(|name| name.value == "flux") {
        return;
    }
    review.check(rule, |report| {
        let (tp, cp) = (report.job.tp.need()?, report.job.cp.need()?);
        let by_tp = release < V0_3 || (tp.value > 1 && report.job.sequence_parallel.need()?.value);
        let halves = Setting::derived("load-balanced halves", 2);
        let halved = release < V0_3 || (release < V0_4 && cp.value > 1);
        let factors = [(&tp, by_tp), (&cp, true), (&halves, halved)];
        let factors: Vec<_> =
            factors.iter().filter(|(held, counts)| *counts && held.value > 1).map(|held| held.0).collect();
        let divisor = product(factors.iter().map(|factor| factor.value));
        if divisor == 1 {
            return Err(Missing::after_error());
        }
        let length = length?;
        if !length.value.is_multiple_of(divisor) {
            let finding = report.error(format!("{length} is not a multiple of {}", equation(&factors)));
            finding.at(&length.origin, "");
            for factor in &factors {
                finding.at(&factor.origin, format!("a factor of {}", factor.value));
            }
            if release < V0_3 && cp.value == 1 {
                finding.note(
                    "torchtitan 0.2 asks for the factor 2 even without context parallelism; 0.3 does not",
                );
            }
            let step = config
                .peek::<u64>("num_tokens_per_train_step")
                .filter(|step| step.value.is_multiple_of(length.value));
            for value in nearest_multiples(length.value, divisor) {
                let step = step
                    .iter()
                    .map(|step| Edit::at(&step.origin, product([step.value / length.value, value])));
                finding.fix([Edit::at(&length.origin, value)].into_iter().chain(step), "");
            }
        }
        Ok(())
    });
}
