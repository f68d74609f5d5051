//! The model's sizes against the degrees that split them: heads, feed-forward blocks and the sequence.

use super::args::Args;
use super::flags::*;
use super::{ARGUMENTS, CONFIG};
use crate::numbers::{nearest_divisors, nearest_multiples, product};
use crate::rules::shape::{self, HEADS_TP, check_split, with_degree};
use crate::{Change, Edit, Gap, Key, Proposal, Review, Setting};

rules! {
    HIDDEN_HEADS "hidden-heads" ARGUMENTS,
        "The number of heads divides the hidden size, unless --kv-channels sets the size of a head."
        "Megatron otherwise takes their quotient as that size."
        "A hidden size of 1000 fails with 16 heads, and runs with --kv-channels 64.";
    GROUPS_TP "groups-tp" CONFIG,
        "The number of query groups is a multiple of tp or, from 0.16, divides it."
        "Each GPU holds whole key/value heads, or several GPUs share one. --num-query-groups counts only \
         with --group-query-attention."
        "8 groups fail with tp 3; with tp 16 they fail in 0.15 and run in 0.16.";
    HEADS_GROUPS "heads-groups" "Megatron-LM: megatron/core/transformer/attention.py",
        "The number of query groups divides the number of heads."
        "Every key/value head serves the same number of query heads. Megatron-DeepSpeed tests this at start-up; \
         in Megatron-LM the attention code assumes it."
        "28 heads fail with 8 groups, and run with 4.";
    FFN_TP "ffn-tp" "Megatron-LM: megatron/core/tensor_parallel/layers.py",
        "The tensor-parallel size divides the feed-forward size of the dense layers."
        "Each GPU holds an equal slice of both matrices. The job dies as the model is built."
        "A size of 11008 fails with tp 6, and runs with tp 8.";
    SEQ_CP "megatron-seq-cp" ARGUMENTS,
        "With context parallelism, the sequence length is a multiple of 2 x cp."
        "Each GPU takes two pieces of a sequence, to balance causal attention. Before 0.8 the failure comes \
         in the first step."
        "A length of 4100 fails with cp 4, and 4096 runs.";
    SEQ_SP "megatron-seq-sp" "Megatron-LM: megatron/core/tensor_parallel/mappings.py",
        "With sequence parallelism, tp divides each GPU's part of the sequence."
        "Norms and dropout work on 1/tp of the tokens. The job dies in its first forward pass."
        "A length of 2050 fails with tp 4, and 2048 runs.";
    SEQ_POSITIONS "seq-max-position" ARGUMENTS,
        "The sequence is no longer than --max-position-embeddings."
        "Megatron tests this even with rotary positions."
        "--seq-length 8192 fails with 4096 positions, and runs with 8192.";
    CP_HIERARCHY "cp-hierarchy" ARGUMENTS,
        "The hierarchical context-parallel sizes multiply to cp, and are given for a2a+p2p."
        "They split the context-parallel group into levels."
        "With cp 8, sizes 2 2 fail and 4 2 run.";
    CP_COMM_LIST "cp-comm-list" CONFIG,
        "--cp-comm-type has one value, or one for each layer."
        "A single value stands for all layers."
        "For 24 layers, `p2p a2a` fails and `p2p` runs.";
    LINEAR_HEADS "linear-heads" CONFIG,
        "With gated delta net attention, tp x cp divides the key heads and the value heads."
        "Both degrees split those heads."
        "16 key heads fail with tp 8 and cp 4, and run with cp 2.";
    BF16_LAYERS "bf16-layers" CONFIG,
        "With FP8, the layers kept in bf16 at either end number at most layers / pp."
        "They have to lie on the first or the last rank."
        "With 16 layers on 8 ranks, 3 leading bf16 layers fail and 2 run.";
}

/// The rules that pipeplan's own settings can show, where they describe a model.
pub(super) fn check_neutral(review: &mut Review<'_>) {
    check_groups(review);
    if review.facts.mentions(Key::Ffn) && super::experts::has_dense_layers(&review.facts) {
        check_split(review, &FFN_TP, Key::Ffn, Key::Tp, "columns of the feed-forward block");
    }
    if review.facts.mentions(Key::Seq) {
        check_sequence(review);
    }
}

pub(super) fn check(review: &mut Review<'_>, args: &Args) {
    shape::check_split(review, &HEADS_TP, Key::Heads, Key::Tp, "attention heads");
    check_neutral(review);
    review.check(&HIDDEN_HEADS, |report| {
        let (hidden, heads) = (report.facts.need::<u64>(Key::Hidden)?, report.facts.need::<u64>(Key::Heads)?);
        if !hidden.value.is_multiple_of(heads.value) && !args.has(HEAD_DIM)? {
            let counts = nearest_divisors(hidden.value, heads.value).into_iter();
            report
                .error(format!("{heads} does not divide {hidden}"))
                .at(&heads.origin, "")
                .at(&hidden.origin, "")
                .fix_first_of(counts.map(|count| Proposal::new([Edit::at(&heads.origin, count)], "")))
                .fix(
                    [HEAD_DIM.set(hidden.value.div_ceil(heads.value).next_multiple_of(8))],
                    "which keeps both",
                );
        }
        Ok(())
    });
    review.check(&SEQ_POSITIONS, |report| {
        let Some(positions) = args.given::<u64>(MAX_POSITIONS)? else { return Ok(()) };
        let lengths = [report.facts.need::<u64>(Key::Seq)?].into_iter().chain(args.given(DECODER_SEQ)?);
        if let Some(seq) = lengths.max_by_key(|seq| seq.value).filter(|seq| seq.value > positions.value) {
            let finding = report.error(format!("{seq} is more than {positions}"));
            finding.at(&seq.origin, "").at(&positions.origin, "").fix([MAX_POSITIONS.set(seq.value)], "");
        }
        Ok(())
    });
    check_context_lists(review, args);
    check_special_layers(review, args);
}

fn check_groups(review: &mut Review<'_>) {
    if !review.facts.mentions(Key::KvHeads) {
        return;
    }
    let may_share = super::release(review) >= 16;
    review.check(&GROUPS_TP, |report| {
        let facts = report.facts;
        let (groups, tp) = (facts.need::<u64>(Key::KvHeads)?, facts.or::<u64>(Key::Tp, 1)?);
        let is_shared = tp.value.is_multiple_of(groups.value);
        if groups.value.is_multiple_of(tp.value) || (may_share && is_shared) {
            return Ok(());
        }
        let finding = report.error(match may_share {
            true => format!("neither of {groups} and {tp} divides the other"),
            false => format!("{tp} does not divide {groups}"),
        });
        let values = nearest_divisors(groups.value, tp.value).into_iter();
        finding.at(&tp.origin, "").at(&groups.origin, "");
        finding.fix_first_of(values.map(|value| Proposal::new(with_degree(facts, Key::Tp, value), "")));
        if is_shared {
            finding.note("from Megatron 0.16, several GPUs can share a query group");
        }
        Ok(())
    });
    review.check(&HEADS_GROUPS, |report| {
        let (groups, heads) =
            (report.facts.need::<u64>(Key::KvHeads)?, report.facts.need::<u64>(Key::Heads)?);
        if !heads.value.is_multiple_of(groups.value) {
            let values = nearest_divisors(heads.value, groups.value).into_iter();
            report
                .error(format!("{groups} does not divide {heads}"))
                .at(&groups.origin, "")
                .at(&heads.origin, "")
                .fix_first_of(values.map(|value| Proposal::new([Edit::at(&groups.origin, value)], "")));
        }
        Ok(())
    });
}

/// Proposes the nearest length that is a multiple of `step`.
fn lengths(seq: &Setting<u64>, step: u64) -> impl Iterator<Item = Proposal> {
    nearest_multiples(seq.value, step)
        .into_iter()
        .map(|length| Proposal::new([Edit::at(&seq.origin, length)], ""))
}

fn check_sequence(review: &mut Review<'_>) {
    // Megatron-DeepSpeed's own sequence parallelism gives each GPU one piece.
    let pieces = if super::fork::is_meant(review) { 1 } else { 2 };
    review.check(&SEQ_CP, |report| {
        let facts = report.facts;
        let cp = facts.or::<u64>(Key::Cp, 1)?;
        let (seq, step) =
            (if cp.value > 1 { facts.need::<u64>(Key::Seq)? } else { return Ok(()) }, pieces * cp.value);
        if !seq.value.is_multiple_of(step) {
            let sizes = nearest_divisors(seq.value / pieces, cp.value).into_iter();
            report
                .error(format!("{seq} is not a multiple of {pieces} x {cp} = {step}"))
                .at(&seq.origin, "")
                .at(&cp.origin, "")
                .fix_first_of(sizes.map(|size| Proposal::new(with_degree(facts, Key::Cp, size), "")))
                .fix_first_of(lengths(&seq, product([step, facts.get(Key::Tp).unwrap_or(1)])));
        }
        Ok(())
    });
    review.check(&SEQ_SP, |report| {
        let facts = report.facts;
        let switch = facts.or(Key::SequenceParallel, false)?;
        if !switch.value {
            return Ok(());
        }
        let (seq, tp, cp) =
            (facts.need::<u64>(Key::Seq)?, facts.or::<u64>(Key::Tp, 1)?, facts.or::<u64>(Key::Cp, 1)?);
        if seq.value.is_multiple_of(cp.value) && !(seq.value / cp.value).is_multiple_of(tp.value) {
            let part = if cp.value > 1 {
                format!("{seq} / {cp} = {}", seq.value / cp.value)
            } else {
                seq.to_string()
            };
            report
                .error(format!("with sequence parallelism, {tp} has to divide {part}"))
                .at(&seq.origin, "")
                .at(&tp.origin, "")
                .at(&switch.origin, "")
                .fix([Change::set(Key::SequenceParallel, false)], "")
                .fix_first_of(lengths(&seq, product([2, tp.value, cp.value])));
        }
        Ok(())
    });
}

fn check_context_lists(review: &mut Review<'_>, args: &Args) {
    review.check(&CP_HIERARCHY, |report| {
        let kinds = args.or::<Vec<String>>(CP_COMM, vec![])?;
        match args.given::<Vec<u64>>(CP_SIZES)? {
            Some(sizes) => {
                let (cp, total) = (report.facts.need::<u64>(Key::Cp)?, product(sizes.value.iter().copied()));
                if total != cp.value {
                    let inner = sizes
                        .value
                        .first()
                        .copied()
                        .filter(|&inner| inner > 0 && cp.value.is_multiple_of(inner));
                    let inner = inner.unwrap_or(1);
                    report
                        .error(format!("{} multiply to {total}, not to {cp}", CP_SIZES.name))
                        .at(&sizes.origin, "")
                        .at(&cp.origin, "")
                        .fix([CP_SIZES.set(vec![inner, cp.value / inner])], "");
                }
            }
            None if kinds.value.iter().any(|kind| kind == "a2a+p2p") => {
                let finding = report.error(format!("{} a2a+p2p needs {}", CP_COMM.name, CP_SIZES.name));
                finding.at(&kinds.origin, "").fix([CP_COMM.set("p2p")], "");
            }
            None => {}
        }
        Ok(())
    });
    review.check(&CP_COMM_LIST, |report| {
        let kinds = args.or::<Vec<String>>(CP_COMM, vec![])?;
        if let [first, _, ..] = &kinds.value[..] {
            let layers = report.facts.need::<u64>(Key::Layers)?;
            if report.facts.need::<u64>(Key::Cp)?.value > 1 && kinds.value.len() as u64 != layers.value {
                report
                    .error(format!(
                        "{} has {} values, but the model has {layers}",
                        CP_COMM.name,
                        kinds.value.len()
                    ))
                    .at(&kinds.origin, "")
                    .at(&layers.origin, "")
                    .fix([CP_COMM.set(first.as_str())], "for every layer");
            }
        }
        Ok(())
    });
}

fn check_special_layers(review: &mut Review<'_>, args: &Args) {
    review.check(&LINEAR_HEADS, |report| {
        if !args.is(ATTENTION_VARIANT, &["gdn", "gated_delta_net"])? {
            return Ok(());
        }
        let (tp, cp) = (report.facts.need::<u64>(Key::Tp)?, report.facts.need::<u64>(Key::Cp)?);
        for heads in [args.or::<u64>(LINEAR_KEY_HEADS, 16)?, args.or(LINEAR_VALUE_HEADS, 32)?] {
            if !heads.value.is_multiple_of(product([tp.value, cp.value])) {
                let finding = report.error(format!("{tp} x {cp} does not divide {heads}"));
                finding.at(&heads.origin, "").at(&tp.origin, "").at(&cp.origin, "");
            }
        }
        Ok::<(), Gap>(())
    });
    review.check(&BF16_LAYERS, |report| {
        if !(args.has(FP8)? && args.has(BF16_ENDS)?) {
            return Ok(());
        }
        let most = report.facts.need::<u64>(Key::Layers)?.value / report.facts.need::<u64>(Key::Pp)?.value;
        for kept in [args.or::<u64>(BF16_FIRST, 1)?, args.or(BF16_LAST, 1)?] {
            if kept.value > most {
                let finding = report.error(format!("{kept} is more than the {most} layers of a rank"));
                finding.at(&kept.origin, "").fix([Edit::at(&kept.origin, most)], "");
            }
        }
        Ok(())
    });
}
