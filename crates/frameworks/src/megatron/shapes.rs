//! The model's sizes against the degrees that split them: heads, feed-forward blocks and the sequence.

use pipeplan_diagnostics::Rule;
use pipeplan_job::numbers::{nearest_divisors, nearest_multiples, product};
use pipeplan_job::{Change, Edit, Key, Proposal, Setting};

use crate::Review;
use crate::rules::shape::{check_split, with_degree};

static GROUPS_TP: Rule = Rule::new("groups-tp");
static HEADS_GROUPS: Rule = Rule::new("heads-groups");
static FFN_TP: Rule = Rule::new("ffn-tp");
static SEQ_CP: Rule = Rule::new("megatron-seq-cp");
static SEQ_SP: Rule = Rule::new("megatron-seq-sp");

/// Checks the sizes that the job speaks of.
pub(super) fn check(review: &mut Review<'_>, release: u32, is_fork: bool) {
    check_groups(review, release >= 16);
    if review.job.ffn.is_mentioned() && super::experts::has_dense_layers(&review.job) {
        check_split(review, &FFN_TP, Key::Ffn, Key::Tp, "columns of the feed-forward block");
    }
    if review.job.seq.is_mentioned() {
        // Megatron-DeepSpeed's own sequence parallelism gives each GPU one piece.
        check_sequence(review, if is_fork { 1 } else { 2 });
    }
}

fn check_groups(review: &mut Review<'_>, may_share: bool) {
    if !review.job.kv_heads.is_mentioned() {
        return;
    }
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

fn check_sequence(review: &mut Review<'_>, pieces: u64) {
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
