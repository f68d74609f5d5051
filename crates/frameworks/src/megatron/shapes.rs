//! The model's sizes against the degrees that split them: heads, feed-forward blocks and the sequence.

use pipeplan_diagnostics::{Missing, Rule};
use pipeplan_job::numbers::{nearest_divisors, nearest_multiples, product};
use pipeplan_job::{Change, Edit, Key, Proposal, Setting};

use super::args::Args;
use super::flags::*;
use crate::Review;
use crate::rules::shape::{self, HEADS_TP, check_split, with_degree};

pub(super) static HIDDEN_HEADS: Rule = Rule::new("hidden-heads");
pub(super) static GROUPS_TP: Rule = Rule::new("groups-tp");
pub(super) static HEADS_GROUPS: Rule = Rule::new("heads-groups");
pub(super) static FFN_TP: Rule = Rule::new("ffn-tp");
pub(super) static SEQ_CP: Rule = Rule::new("megatron-seq-cp");
pub(super) static SEQ_SP: Rule = Rule::new("megatron-seq-sp");
pub(super) static SEQ_POSITIONS: Rule = Rule::new("seq-max-position");
pub(super) static CP_HIERARCHY: Rule = Rule::new("cp-hierarchy");
pub(super) static CP_COMM_LIST: Rule = Rule::new("cp-comm-list");
pub(super) static LINEAR_HEADS: Rule = Rule::new("linear-heads");
pub(super) static BF16_LAYERS: Rule = Rule::new("bf16-layers");

/// The rules that pipeplan's own settings can show, where they describe a model.
pub(super) fn check_neutral(review: &mut Review<'_>) {
    check_groups(review);
    if review.job.ffn.is_mentioned() && super::experts::has_dense_layers(&review.job) {
        check_split(review, &FFN_TP, Key::Ffn, Key::Tp, "columns of the feed-forward block");
    }
    if review.job.seq.is_mentioned() {
        check_sequence(review);
    }
}

pub(super) fn check(review: &mut Review<'_>, args: &Args) {
    shape::check_split(review, &HEADS_TP, Key::Heads, Key::Tp, "attention heads");
    check_neutral(review);
    review.check(&HIDDEN_HEADS, |report| {
        let (hidden, heads) = (report.job.hidden.need()?, report.job.heads.need()?);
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
        let lengths = [report.job.seq.need()?].into_iter().chain(args.given(DECODER_SEQ)?);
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
    if !review.job.kv_heads.is_mentioned() {
        return;
    }
    let may_share = super::release(review) >= 16;
    review.check(&GROUPS_TP, |report| {
        let job = report.job;
        let (groups, tp) = (job.kv_heads.need()?, job.tp.or(1)?);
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
        finding.fix_first_of(values.map(|value| Proposal::new(with_degree(job, Key::Tp, value), "")));
        if is_shared {
            finding.note("from Megatron 0.16, several GPUs can share a query group");
        }
        Ok(())
    });
    review.check(&HEADS_GROUPS, |report| {
        let (groups, heads) = (report.job.kv_heads.need()?, report.job.heads.need()?);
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
        let job = report.job;
        let cp = job.cp.or(1)?;
        let (seq, step) = (if cp.value > 1 { job.seq.need()? } else { return Ok(()) }, pieces * cp.value);
        if !seq.value.is_multiple_of(step) {
            let sizes = nearest_divisors(seq.value / pieces, cp.value).into_iter();
            report
                .error(format!("{seq} is not a multiple of {pieces} x {cp} = {step}"))
                .at(&seq.origin, "")
                .at(&cp.origin, "")
                .fix_first_of(sizes.map(|size| Proposal::new(with_degree(job, Key::Cp, size), "")))
                .fix_first_of(lengths(&seq, product([step, job.tp.get().unwrap_or(1)])));
        }
        Ok(())
    });
    review.check(&SEQ_SP, |report| {
        let job = report.job;
        let switch = job.sequence_parallel.or(false)?;
        if !switch.value {
            return Ok(());
        }
        let (seq, tp, cp) = (job.seq.need()?, job.tp.or(1)?, job.cp.or(1)?);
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
                let (cp, total) = (report.job.cp.need()?, product(sizes.value.iter().copied()));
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
            let layers = report.job.layers.need()?;
            if report.job.cp.need()?.value > 1 && kinds.value.len() as u64 != layers.value {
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
        let (tp, cp) = (report.job.tp.need()?, report.job.cp.need()?);
        for heads in [args.or::<u64>(LINEAR_KEY_HEADS, 16)?, args.or(LINEAR_VALUE_HEADS, 32)?] {
            if !heads.value.is_multiple_of(product([tp.value, cp.value])) {
                let finding = report.error(format!("{tp} x {cp} does not divide {heads}"));
                finding.at(&heads.origin, "").at(&tp.origin, "").at(&cp.origin, "");
            }
        }
        Ok::<(), Missing>(())
    });
    review.check(&BF16_LAYERS, |report| {
        if !(args.has(FP8)? && args.has(BF16_ENDS)?) {
            return Ok(());
        }
        let most = report.job.layers.need()?.value / report.job.pp.need()?.value;
        for kept in [args.or::<u64>(BF16_FIRST, 1)?, args.or(BF16_LAST, 1)?] {
            if kept.value > most {
                let finding = report.error(format!("{kept} is more than the {most} layers of a rank"));
                finding.at(&kept.origin, "").fix([Edit::at(&kept.origin, most)], "");
            }
        }
        Ok(())
    });
}
