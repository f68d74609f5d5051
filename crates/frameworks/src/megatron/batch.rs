//! The batch: its sizes, the micro-batch count that follows, and the evaluation batch.

use pipeplan_diagnostics::words::count;
use pipeplan_diagnostics::{Missing, Rule, Severity};
use pipeplan_job::numbers::{nearest_divisors, nearest_multiples, product};
use pipeplan_job::{Change, Edit, Job, Key, Known, Lookup, Origin, Proposal, Setting};

use super::args::Args;
use super::flags::*;
use super::limits::group_limits;
use super::{ramp, usage};
use crate::Review;
use crate::rules::layout::{BATCH_DIVISIBLE, check_accum, check_batch};
use crate::rules::limit::Size;

static BATCH_POSITIVE: Rule = Rule::new("batch-positive");
static MICROBATCHES_MIN: Rule = Rule::new("microbatches-min");
static EVAL_BATCH: Rule = Rule::new("eval-batch-divisible");
static EVAL_INTERLEAVED: Rule = Rule::new("eval-vpp-microbatches");

/// A global batch that the job trains with at some time, after any rounding.
pub(super) type Batches = Result<Vec<Setting<u64>>, Missing>;

/// Fills the batch sizes of the first step. Returns the batches of all steps.
pub(super) fn check(review: &mut Review<'_>, args: &Args, replicas: &Known<u64>) -> Batches {
    if matches!(args.lookup::<i64>(MICRO_BATCH), Lookup::Absent(_)) {
        usage::report_missing(review, args, &BATCH_POSITIVE, &[MICRO_BATCH.name]);
    }
    let micro = usage::required(review, args, Key::MicroBatch, args.lookup(MICRO_BATCH));
    let micro = micro.and_then(|size| positive(review, &size));
    review.job.micro_batch.fill(&micro);
    let global =
        args.given(GLOBAL_BATCH).and_then(|size| size.map(|size| positive(review, &size)).transpose());
    let round = micro.clone().and_then(|micro| Ok(product([micro.value, replicas.clone()?.value])));
    if [Key::Microbatches, Key::Accum].iter().any(|&key| review.docs.stated(key).is_some()) {
        // A stated count overrides the batch that the arguments give.
        check_accum(review);
        if review.docs.stated(Key::GlobalBatch).is_some() {
            check_batch(review, false);
        }
        return Ok(vec![]);
    }
    let global = global.and_then(|given| given.map_or_else(|| args.or(GLOBAL_BATCH, round.clone()?), Ok));
    let batches = match ramp::batches(review, args, &global, &round) {
        Ok(Some(batches)) => Ok(batches),
        Ok(None) => constant(review, args, &global, replicas).map(|batch| vec![batch]),
        Err(missing) => Err(missing),
    };
    check_evaluation(review, args, replicas);
    let first =
        batches.clone().and_then(|batches| batches.into_iter().next().ok_or_else(Missing::after_error));
    let microbatches =
        first.clone().and_then(|first| Ok(Setting::derived("microbatches", first.value / round.clone()?)));
    if let (Ok([_, later @ ..]), Ok(round)) = (batches.as_deref(), round)
        && !later.is_empty()
    {
        let counts: Vec<u64> = later.iter().map(|batch| batch.value / round).collect();
        review.job.later_microbatches.derive(counts);
    }
    review.job.global_batch.set(&first.or(global));
    review.job.microbatches.set(&microbatches);
    batches
}

fn positive(review: &mut Review<'_>, size: &Setting<i64>) -> Known<u64> {
    if size.value > 0 {
        return Ok(size.with(size.value.unsigned_abs()));
    }
    let finding = review.report(&BATCH_POSITIVE, Severity::Error, format!("{size} is not above 0"));
    finding.at(&size.origin, "").fix_first_of([
        Proposal::new([Edit::drop(&size.origin)], "for one micro-batch on each replica"),
        Proposal::new([Edit::at(&size.origin, 1_u64)], ""),
    ]);
    Err(Missing::after_error())
}

/// `--micro-batch-size 2 x dp 4 = 8`.
fn one_round(micro: &Setting<u64>, replicas: &Setting<u64>) -> String {
    format!("{micro} x {replicas} = {}", product([micro.value, replicas.value]))
}

fn constant(review: &mut Review<'_>, args: &Args, global: &Known<u64>, replicas: &Known<u64>) -> Known<u64> {
    let rounds_down = args.has(DECREASE_BATCH);
    let rule = if rounds_down == Ok(true) { &MICROBATCHES_MIN } else { &BATCH_DIVISIBLE };
    review.check_value(rule, |report| {
        let (global, replicas) = (global.clone()?, replicas.clone()?);
        let micro = report.job.micro_batch.need()?;
        let round = product([micro.value, replicas.value]);
        let whole = global.value / round * round;
        if whole == global.value || (rounds_down.clone()? && whole > 0) {
            return Ok(global.with(whole));
        }
        let relation =
            if rounds_down? { "rounds down to 0, being less than" } else { "is not a multiple of" };
        let pp = report.job.pp.get().unwrap_or(1);
        let finding = report.error(format!("{global} {relation} {}", one_round(&micro, &replicas)));
        finding
            .at(&global.origin, "")
            .at(&micro.origin, format!("on each of {}", count(replicas.value, "replica")));
        if args.release >= 18 && !args.is_translated && args.has(EVAL_GLOBAL_BATCH) == Ok(false) {
            finding
                .note("Megatron's own message names the evaluation batch size, which defaults to this one");
        }
        if global.value.is_multiple_of(replicas.value) {
            let sizes = nearest_divisors(global.value / replicas.value, micro.value).into_iter();
            finding.fix_first_of(sizes.map(|size| {
                Proposal::new([Change::set(Key::MicroBatch, size)], "which keeps the global batch")
            }));
        }
        // Interleaving may want whole groups of pp micro-batches.
        let grouped = nearest_multiples(global.value, product([round, pp]));
        for batch in nearest_multiples(global.value, round) {
            let same_side = grouped.iter().filter(|&&other| (other > global.value) == (batch > global.value));
            let sizes = [&batch].into_iter().chain(same_side);
            finding.fix_first_of(sizes.map(|&size| Proposal::new([Change::set(Key::GlobalBatch, size)], "")));
        }
        Err(Missing::after_error())
    })
}

/// The evaluation's global batch and micro-batch size.
fn evaluation(job: &Job, args: &Args, replicas: &Setting<u64>) -> Result<[Setting<u64>; 2], Missing> {
    let micro = job.micro_batch.need()?;
    let default = args.or(EVAL_GLOBAL_BATCH, product([micro.value, replicas.value]))?;
    let global = args.either(EVAL_GLOBAL_BATCH, GLOBAL_BATCH).optional()?.unwrap_or(default);
    Ok([global, args.given(EVAL_MICRO_BATCH)?.unwrap_or(micro)])
}

fn check_evaluation(review: &mut Review<'_>, args: &Args, replicas: &Known<u64>) {
    if args.release < 18 || args.is_translated {
        return;
    }
    review.check(&EVAL_BATCH, |report| {
        // Otherwise it is the training batch, which has its own rule.
        if !args.any(&[EVAL_GLOBAL_BATCH, EVAL_MICRO_BATCH, DECREASE_BATCH])?.value {
            return Ok(());
        }
        let replicas = replicas.clone()?;
        let [global, micro] = evaluation(report.job, args, &replicas)?;
        let round = product([micro.value, replicas.value]);
        if !global.value.is_multiple_of(round) {
            let pp = report.job.pp.get().unwrap_or(1);
            let sizes =
                [round, product([round, pp])].map(|step| nearest_multiples(global.value, step)).concat();
            let finding = report
                .error(format!(
                    "the evaluation batch, {global}, is not a multiple of {}",
                    one_round(&micro, &replicas)
                ))
                .at(&global.origin, "")
                .at(&micro.origin, "")
                .fix_first_of(sizes.into_iter().map(|size| Proposal::new([EVAL_GLOBAL_BATCH.set(size)], "")));
            if args.is_written(DECREASE_BATCH) {
                finding.note(format!("{} rounds only the training batch", DECREASE_BATCH.name));
            }
        }
        Ok(())
    });
}

/// The size of the interleaved schedule with this many micro-batches; none without interleaving.
fn interleaved(job: &Job, microbatches: u64) -> Result<Option<Size>, Missing> {
    let (pp, chunks) = (job.pp.need()?.value, job.chunks.or(1_u64)?.value);
    let group_size = job.group_size.or(pp)?.value;
    Ok((chunks > 1 && pp > 1).then_some(Size { pp, microbatches, chunks, group_size }))
}

/// Holds the later batches and the evaluation batch to the limits of the interleaved schedule.
pub(super) fn check_interleaving(
    review: &mut Review<'_>,
    args: &Args,
    replicas: &Known<u64>,
    batches: &Batches,
) {
    if review.job.chunks.get().is_none_or(|chunks| chunks == 1) {
        return;
    }
    let later = batches.as_ref().ok().and_then(|batches| batches.get(1..)).unwrap_or_default();
    for limit in group_limits().filter(|_| !later.is_empty()) {
        review.check(limit.rule, |report| {
            let round = product([report.job.micro_batch.need()?.value, replicas.clone()?.value]);
            for batch in later {
                let Some(size) = interleaved(report.job, batch.value / round)? else { break };
                let Some(needs) = (limit.unmet)(size) else { continue };
                let makes = count(size.microbatches, "micro-batch");
                let finding = report.error(format!(
                    "interleaving needs {needs}, but the batch grows to {}, which makes {makes}",
                    batch.value
                ));
                finding.at(&batch.origin, "").note("the job dies when it reaches that batch");
                ramp::propose(finding, args, product([round, size.group_size]));
                break;
            }
            Ok(())
        });
    }
    if args.release >= 18 && !args.is_translated {
        check_evaluation_groups(review, args, replicas);
    }
}

fn check_evaluation_groups(review: &mut Review<'_>, args: &Args, replicas: &Known<u64>) {
    review.check(&EVAL_INTERLEAVED, |report| {
        let differs = args.any(&[EVAL_GLOBAL_BATCH, EVAL_MICRO_BATCH, STEP_SCHEDULE])?;
        if !differs.value || args.or::<i64>(EVAL_ITERS, 100)?.value <= 0 {
            return Ok(());
        }
        let replicas = replicas.clone()?;
        let [global, micro] = evaluation(report.job, args, &replicas)?;
        let round = product([micro.value, replicas.value]);
        let size =
            interleaved(report.job, global.value / round)?.filter(|_| global.value.is_multiple_of(round));
        let Some(size) = size else { return Ok(()) };
        let Some(needs) = group_limits().find_map(|limit| (limit.unmet)(size)) else { return Ok(()) };
        let makes = count(size.microbatches, "micro-batch");
        let blamed: &Origin = if global.origin.is_given() { &global.origin } else { &differs.origin };
        let sizes = nearest_multiples(global.value, product([round, size.group_size])).into_iter();
        report
            .error(format!(
                "interleaving needs {needs}, but the evaluation batch of {} makes {makes}",
                global.value
            ))
            .at(blamed, "")
            .at(&micro.origin, "")
            .note("the job trains until its first evaluation")
            .fix_first_of(sizes.map(|size| Proposal::new([EVAL_GLOBAL_BATCH.set(size)], "")))
            .fix([EVAL_ITERS.set(0_u64)], "which turns evaluation off");
        Ok(())
    });
}
