//! The model and its sequences against the degrees that split them.

use super::batch;
use super::config::Config;
use super::keys::{V0_2, V0_3, V0_4};
use crate::numbers::{divisors, nearest_divisors, nearest_multiples, product};
use crate::rules::layout::equation;
use crate::rules::shape::{self, EXPERTS_EP, HEADS_TP};
use crate::{Change, Edit, Facts, Gap, Key, Known, Proposal, Provenance, Review, Rule, Setting};

const VALIDATION: &str = "torchtitan 0.4.0: config/validation.py";

static KV_HEADS_TP: Rule = Rule {
    id: "kv-heads-tp",
    summary: "In torchtitan, the tensor-parallel degree divides the number of key/value heads.",
    why: "torchtitan does not copy key/value heads across GPUs. From 0.3 it says so; earlier releases fail on a reshape \
          in the first forward pass.",
    example: "Llama 3 has 8 key/value heads, so tp 16 fails and tp 8 runs.",
    upstream: VALIDATION,
};

static TIED_NO_PP: Rule = Rule {
    id: "tied-no-pp",
    summary: "A model with tied embeddings runs in torchtitan without a pipeline.",
    why: "The embedding and the head would lie on different ranks. From 0.3 that is refused; 0.2 does not check it, \
          but has no pipeline for Qwen3, its only tied model.",
    example: "Qwen3 0.6B fails with pp 2, and runs with pp 1.",
    upstream: VALIDATION,
};

static EP_AT_LEAST_TP: Rule = Rule {
    id: "ep-at-least-tp",
    summary: "In torchtitan 0.4, a model with experts has ep of at least tp.",
    why: "Experts are not split by tensor parallelism, so they must be spread over its GPUs.",
    example: "With tp 4, ep 1 fails and ep 4 runs.",
    upstream: VALIDATION,
};

static SEQ_DIVISIBLE: Rule = Rule {
    id: "seq-divisible",
    summary: "torchtitan's sequence length splits evenly over tp and cp.",
    why: "In 0.2 it must be a multiple of tp x 2 x cp, even when cp is 1. In 0.3 tp counts only with sequence \
          parallelism, and 2 x cp only when cp is above 1.",
    example: "With tp 8 in 0.2.2, seq_len 4098 fails and 4096 runs.",
    upstream: "torchtitan 0.2.2: models/llama3/infra/parallelize.py; 0.3.0: trainer.py",
};

static TOKENS_SHARDING: Rule = Rule {
    id: "tokens-sharding",
    summary: "In torchtitan 0.4, the tokens of a micro-batch are a multiple of cp x tp.",
    why: "Each GPU takes an equal share of them. Without sequence parallelism only cp counts.",
    example: "With tp 4, 8190 tokens fail and 8192 run.",
    upstream: "torchtitan 0.4.0: training_engine.py",
};

pub(super) static RULES: [&Rule; 5] =
    [&KV_HEADS_TP, &TIED_NO_PP, &EP_AT_LEAST_TP, &SEQ_DIVISIBLE, &TOKENS_SHARDING];

/// One of the model's sizes. Where nothing gives it, `--model` gives them all.
pub(super) fn size(facts: &Facts, key: Key) -> Known<u64> {
    match facts.mentions(key) {
        true => facts.need(key),
        false => Err(Gap::new("the model's layers and heads", Key::Model.flag())),
    }
}

/// Proposals that set a degree and keep the GPU count, first those that keep the global batch too.
pub(super) fn with_degree(facts: &Facts, degree: Key, value: u64, reason: &str) -> Vec<Proposal> {
    let changes = shape::with_degree(facts, degree, value);
    let dp = match changes.get(1) {
        Some(Change::Set(_, dp)) => dp.to::<u64>(),
        _ => None,
    };
    let mut proposals = Vec::new();
    let global = facts.need::<u64>(Key::GlobalBatch).ok();
    if let (Some(dp), Some(global), Some(size), Some(count)) =
        (dp, global, facts.get::<u64>(Key::MicroBatch), facts.get::<u64>(Key::Microbatches))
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
    let native = review.job.has_native();
    let splits = |facts: &Facts, degree: Key, whole: Key| {
        facts.or::<u64>(degree, 1).map_or(native, |degree| degree.value > 1)
            && (native || facts.mentions(whole))
    };
    if splits(&review.facts, Key::Tp, Key::Heads) {
        check_split(review, &HEADS_TP, Key::Heads, Key::Tp, "attention heads");
        // Latent attention has as many key/value heads as heads.
        let grouped = review.facts.get::<u64>(Key::KvHeads) != review.facts.get(Key::Heads);
        if grouped && review.facts.mentions(Key::KvHeads) && !review.facts.mentions(Key::KvLoraRank) {
            check_split(review, &KV_HEADS_TP, Key::KvHeads, Key::Tp, "key/value heads");
        }
    }
    let experts = review.facts.get::<u64>(Key::Experts).is_some_and(|experts| experts > 0);
    if splits(&review.facts, Key::Ep, Key::Experts) && (experts || !review.facts.mentions(Key::Layers)) {
        check_split(review, &EXPERTS_EP, Key::Experts, Key::Ep, "experts");
    }
    if experts && config.release >= V0_4 {
        check_ep_tp(review);
    }
    if review.facts.get(Key::TiedEmbeddings) == Some(true) {
        check_tied(review, config);
    }
    if native && config.release >= V0_2 {
        check_sequence(review, config);
    }
}

fn check_split(review: &mut Review<'_>, rule: &'static Rule, whole: Key, degree: Key, things: &str) {
    review.check(rule, |report| {
        let facts = report.facts;
        let (parts, whole) = (facts.need::<u64>(degree)?, size(facts, whole)?);
        if !whole.value.is_multiple_of(parts.value) {
            let values = nearest_divisors(whole.value, parts.value).into_iter();
            let reason = format!("which divides {}", whole.value);
            report
                .error(format!("{parts} does not divide the model's {} {things}", whole.value))
                .at(&parts.origin, format!("splits them {} ways", parts.value))
                .at(&whole.origin, format!("has {} {things}", whole.value))
                .fix_first_of(values.flat_map(|value| with_degree(facts, degree, value, &reason)));
        }
        Ok(())
    });
}

fn check_ep_tp(review: &mut Review<'_>) {
    review.check(&EP_AT_LEAST_TP, |report| {
        let facts = report.facts;
        let (ep, tp) = (facts.or::<u64>(Key::Ep, 1)?, facts.or::<u64>(Key::Tp, 1)?);
        if ep.value < tp.value {
            report
                .error(format!("{ep} is less than {tp}, in a model with experts"))
                .at(&ep.origin, "")
                .at(&tp.origin, "")
                .note("from torchtitan 0.4, experts are not split by tensor parallelism")
                .fix([Change::set(Key::Ep, tp.value)], "")
                .fix_first_of(with_degree(facts, Key::Tp, ep.value, ""));
        }
        Ok(())
    });
}

fn check_tied(review: &mut Review<'_>, config: Config<'_>) {
    review.check(&TIED_NO_PP, |report| {
        let facts = report.facts;
        let (pp, tied) = (facts.need::<u64>(Key::Pp)?, facts.need::<bool>(Key::TiedEmbeddings)?);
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
            finding.fix_first_of(with_degree(facts, Key::Pp, 1, ""));
        }
        Ok(())
    });
}

fn check_sequence(review: &mut Review<'_>, config: Config<'_>) {
    let release = config.release;
    let (rule, length) = match release >= V0_4 {
        true => (&TOKENS_SHARDING, batch::tokens(review, config)),
        false => (&SEQ_DIVISIBLE, review.facts.need::<u64>(Key::Seq)),
    };
    // Flux has no sequence of tokens.
    if config.peek::<String>("model.name").is_some_and(|name| name.value == "flux") {
        return;
    }
    review.check(rule, |report| {
        let (tp, cp) = (report.facts.need::<u64>(Key::Tp)?, report.facts.need::<u64>(Key::Cp)?);
        let by_tp =
            release < V0_3 || (tp.value > 1 && report.facts.need::<bool>(Key::SequenceParallel)?.value);
        let halves = Setting::derived("load-balanced halves", 2);
        let halved = release < V0_3 || (release < V0_4 && cp.value > 1);
        let factors = [(&tp, by_tp), (&cp, true), (&halves, halved)];
        let factors: Vec<_> =
            factors.iter().filter(|(held, counts)| *counts && held.value > 1).map(|held| held.0).collect();
        let divisor = product(factors.iter().map(|factor| factor.value));
        if divisor == 1 {
            return Err(Gap::blocked());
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
