//! The GPU grid: which degrees divide the world, and the data-parallel size that is left.

use pipeplan_diagnostics::words::count;
use pipeplan_diagnostics::{Missing, Role, Rule, Severity};
use pipeplan_job::numbers::{nearest_divisors, nearest_multiples, product};
use pipeplan_job::{Change, Finding, Job, Key, Known, MAX_COUNT, Origin, Proposal, Setting};

use super::args::Args;
use super::flags::*;
use crate::Review;
use crate::rules::layout::check_world;

static WORLD_DIVISIBLE: Rule = Rule::new("world-divisible");
static SHARDS: Rule = Rule::new("weight-shards");

/// Fills the degrees. Returns the number of weight shards beyond tp.
pub(super) fn check(review: &mut Review<'_>, args: &Args) -> Known<u64> {
    let cp = if args.fork { args.either(CP, ULYSSES).or(1_u64) } else { args.or(CP, 1_u64) };
    for (key, degree) in [(Key::Tp, args.or(TP, 1_u64)), (Key::Pp, args.or(PP, 1_u64)), (Key::Cp, cp)] {
        review.job.count_mut(key).fill(&degree);
    }
    if args.release < 9 {
        shrink_to_fit(review);
    }
    let shards = shard_factor(review, args, WEIGHT_SHARDS, Key::Tp);
    if review.docs.stated(Key::Dp).is_some() {
        if review.docs.stated(Key::Gpus).is_none() {
            let degrees = [Key::Dp, Key::Tp, Key::Pp, Key::Cp].map(|key| review.job.count(key).need());
            let degrees: Result<Vec<u64>, Missing> =
                degrees.into_iter().map(|degree| Ok(degree?.value)).collect();
            let gpus = degrees.map(|degrees| Setting::derived("gpus", product(degrees).min(MAX_COUNT)));
            review.job.gpus.set(&gpus);
        }
        check_world(review);
    } else {
        let dp = data_parallel(review, args, &shards);
        review.job.dp.set(&dp);
    }
    shards
}

/// The number of replicas that share a batch: dp, times the weight shards beyond tp.
pub(super) fn replicas(job: &Job, shards: &Known<u64>) -> Known<u64> {
    let (dp, shards) = (job.dp.need()?, shards.as_ref()?.value);
    Ok(if shards == 1 { dp } else { Setting::derived("dp x weight shards", product([dp.value, shards])) })
}

fn shrink_to_fit(review: &mut Review<'_>) {
    let Some(mut left) = review.job.gpus.get() else { return };
    for key in [Key::Tp, Key::Pp] {
        let Ok(degree) = review.job.count(key).need() else { return };
        if degree.value > left {
            let message = format!("{degree} is silently reduced to {left}, to fit the job's GPUs");
            review.report(&WORLD_DIVISIBLE, Severity::Warning, message).at(&degree.origin, "");
            review.job.count_mut(key).set(&Ok(degree.with(left)));
        }
        left /= degree.value.min(left);
    }
}

/// How many further shards the weights of one tensor-parallel rank are cut into.
pub(super) fn shard_factor(review: &mut Review<'_>, args: &Args, flag: &Flag, degree: Key) -> Known<u64> {
    // Few jobs have the flag, so arguments that are not known are taken not to hold it.
    if !args.is_written(flag) {
        return Ok(Setting::derived("weight shards", 1));
    }
    review.check_value(&SHARDS, |report| {
        let (shards, tp) = (args.or::<i64>(flag, 1)?, report.job.count(degree).need()?);
        let number = shards.value.max(0).unsigned_abs();
        if number >= tp.value && number.is_multiple_of(tp.value) {
            let origin = Origin { key: "further weight shards".into(), ..shards.origin };
            return Ok(Setting { value: number / tp.value, origin });
        }
        let values = nearest_multiples(number, tp.value).into_iter().chain([tp.value]);
        report
            .error(format!("{shards} is not a positive multiple of {tp}"))
            .at(&shards.origin, "")
            .at(&tp.origin, "")
            .fix_first_of(values.map(|value| Proposal::new([flag.set(value)], "")));
        Err(Missing::after_error())
    })
}

fn data_parallel(review: &mut Review<'_>, args: &Args, shards: &Known<u64>) -> Known<u64> {
    let encoder = |flag: &Flag| args.given::<u64>(flag).ok().flatten().filter(|size| size.value > 0);
    review.check_value(&WORLD_DIVISIBLE, |report| {
        let gpus = report.job.gpus.need()?;
        let mut factors = vec![];
        for key in [Key::Tp, Key::Pp, Key::Cp] {
            factors.push((Some(key), report.job.count(key).need()?));
        }
        if let Some(ranks) = encoder(ENCODER_PP) {
            let (tp, pp) = (factors[0].1.value, factors[1].1.value);
            let extra = product([ranks.value, encoder(ENCODER_TP).map_or(tp, |size| size.value)]);
            let both = Setting::derived("encoder and decoder GPUs", product([tp, pp]).saturating_add(extra));
            factors.splice(..2, [(None, both)]);
        }
        factors.push((None, shards.clone()?));
        let replica = product(factors.iter().map(|(_, factor)| factor.value));
        if gpus.value.is_multiple_of(replica) {
            return Ok(Setting::derived("dp", gpus.value / replica));
        }
        let finding = report.error(indivisible(&gpus, &factors));
        explain(finding, &gpus, &factors);
        finding.note("the GPUs form whole replicas of the model; their number is the data-parallel size");
        Err(Missing::after_error())
    })
}

/// A factor of the GPU count, with the setting that a fix may change.
pub(super) type Factor = (Option<Key>, Setting<u64>);

pub(super) fn indivisible(gpus: &Setting<u64>, factors: &[Factor]) -> String {
    let terms: Vec<String> =
        factors.iter().filter(|(_, factor)| factor.value > 1).map(|(_, factor)| factor.to_string()).collect();
    let total = match product(factors.iter().map(|(_, factor)| factor.value)) {
        total if terms.len() > 1 && total < u64::MAX => format!(" = {total}"),
        _ => String::new(),
    };
    format!("{}{total} does not divide the job's {}", terms.join(" x "), count(gpus.value, "GPU"))
}

/// Underlines the factors, and proposes a nearby value of each and then of the GPU count.
pub(super) fn explain(finding: &mut Finding, gpus: &Setting<u64>, factors: &[Factor]) {
    let total = product(factors.iter().map(|(_, factor)| factor.value));
    let keeps = format!("which keeps the {}", count(gpus.value, "GPU"));
    let mut proposals = vec![];
    for (key, factor) in factors.iter().filter(|(_, factor)| factor.value > 1) {
        finding.at(&factor.origin, format!("a factor of {}", factor.value));
        let others = total / factor.value;
        if let (Some(key), true) = (key, gpus.value.is_multiple_of(others)) {
            let values = nearest_divisors(gpus.value / others, factor.value).into_iter();
            proposals.push(values.map(|value| Proposal::new([Change::set(*key, value)], &keeps)).collect());
        }
    }
    finding.at(&gpus.origin, format!("{} in all", count(gpus.value, "GPU")));
    // The last place among the fixes that are shown is kept for the GPU count.
    let rest: Vec<Proposal> = proposals.drain(proposals.len().min(1)..).flat_map(Vec::into_iter).collect();
    finding.proposals.extend(proposals);
    finding.fix_first_of(rest);
    let counts = nearest_multiples(gpus.value, total).into_iter().filter(|&gpus| gpus <= MAX_COUNT);
    finding.fix_first_of(counts.map(|count| {
        Proposal::new(
            [Change::set(Key::Gpus, count)],
            match gpus.origin.span {
                Some(_) if gpus.origin.role == Role::Implied && gpus.origin.is_given() => {
                    "set in the launcher's options, which keeps the layout"
                }
                _ => "which keeps the layout",
            },
        )
    }));
}
