//! The GPU grid and the batch arithmetic, which every framework shares.

use pipeplan_diagnostics::words::{count, list};
use pipeplan_diagnostics::{Missing, Role, Rule};
use pipeplan_job::numbers::{nearest_divisors, nearest_multiples, product};
use pipeplan_job::{Change, Edit, Finding, Job, Key, MAX_COUNT, Proposal, Provenance, Setting};

use crate::Review;

pub(crate) static WORLD_PRODUCT: Rule = Rule::new("world-product");
pub(crate) static BATCH_DIVISIBLE: Rule = Rule::new("batch-divisible");
pub(crate) static ACCUM_MISMATCH: Rule = Rule::new("accum-mismatch");

/// In the order in which a degree that was left out takes the remaining GPUs.
const DEGREES: [Key; 4] = [Key::Dp, Key::Pp, Key::Tp, Key::Cp];

/// The settings among `keys` that something speaks of.
fn mentioned(job: &Job, keys: &[Key]) -> Result<Vec<(Key, Setting<u64>)>, Missing> {
    keys.iter()
        .filter(|&&key| job.field(key).is_mentioned())
        .map(|&key| Ok((key, job.count(key).need()?)))
        .collect()
}

fn product_of(factors: &[(Key, Setting<u64>)]) -> u64 {
    product(factors.iter().map(|(_, factor)| factor.value))
}

fn equation_of(factors: &[(Key, Setting<u64>)]) -> String {
    equation(&factors.iter().map(|(_, factor)| factor).collect::<Vec<_>>())
}

/// `--dp 2 x --tp 4 = 8`, or `--dp 2` alone.
pub(crate) fn equation(factors: &[&Setting<u64>]) -> String {
    let terms = factors.iter().map(ToString::to_string).collect::<Vec<_>>().join(" x ");
    match product(factors.iter().map(|factor| factor.value)) {
        _ if factors.len() == 1 => terms,
        _ if factors.is_empty() => "1".into(),
        u64::MAX => format!("{terms} (over 2^64)"),
        total => format!("{terms} = {total}"),
    }
}

fn underline(finding: &mut Finding, total: &Setting<u64>, factors: &[(Key, Setting<u64>)]) {
    finding.at(&total.origin, format!("{} in all", total.value));
    for (_, factor) in factors {
        finding.at(&factor.origin, format!("a factor of {}", factor.value));
    }
}

/// For each factor, the values nearest to its own with which the product equals or divides `total`.
fn refactor(finding: &mut Finding, total: u64, factors: &[(Key, Setting<u64>)], exact: bool, reason: &str) {
    for (key, factor) in factors {
        let others = product(factors.iter().filter(|(other, _)| other != key).map(|(_, other)| other.value));
        if total.is_multiple_of(others) {
            let values =
                if exact { vec![total / others] } else { nearest_divisors(total / others, factor.value) };
            finding.fix_first_of(
                values.into_iter().map(|value| Proposal::new([Change::set(*key, value)], reason)),
            );
        }
    }
}

/// Checks dp x tp x pp x cp against the GPU count.
pub(crate) fn check_world(review: &mut Review<'_>) {
    review.check(&WORLD_PRODUCT, |report| {
        let degrees = mentioned(report.job, &[Key::Dp, Key::Tp, Key::Pp, Key::Cp])?;
        let gpus = report.job.gpus.need();
        let grid = product_of(&degrees);
        if gpus.is_err() && grid > MAX_COUNT {
            report.error(format!(
                "{} is more GPUs than the {MAX_COUNT} that can be counted",
                equation_of(&degrees)
            ));
            return Ok(());
        }
        let gpus = gpus?;
        if degrees.is_empty() {
            return Err(Key::Pp.missing());
        }
        let exact = DEGREES[..3].iter().all(|&key| report.job.field(key).is_mentioned());
        if gpus.value.is_multiple_of(grid) && (!exact || grid == gpus.value) {
            return Ok(());
        }
        let available = count(gpus.value, "GPU");
        let finding = report.error(match exact {
            true => format!("{}, but the job has {available}", equation_of(&degrees)),
            false => format!("{} does not divide the job's {available}", equation_of(&degrees)),
        });
        underline(finding, &gpus, &degrees);
        finding.note("each GPU takes exactly one place in the dp x tp x pp x cp grid");
        refactor(finding, gpus.value, &degrees, exact, &format!("which keeps the {available}"));
        let counts = if exact { vec![grid] } else { nearest_multiples(gpus.value, grid) };
        let counts = counts.into_iter().filter(|&gpus| gpus <= MAX_COUNT);
        finding.fix_first_of(
            counts.map(|gpus| Proposal::new([Change::set(Key::Gpus, gpus)], "which keeps the layout")),
        );
        Ok(())
    });
    derive_grid(&mut review.job);
}

/// Makes accumulation and the micro-batch count one number.
pub(crate) fn check_accum(review: &mut Review<'_>) {
    let (Ok(accum), microbatches) = (review.job.accum.need(), review.job.microbatches.need()) else {
        return;
    };
    match microbatches {
        // A flag overrides a file, under either name.
        Ok(microbatches) if microbatches.origin.role != accum.origin.role => {
            if accum.origin.role == Role::Flags {
                review.job.microbatches.set(&Ok(accum));
            } else {
                review.job.accum.set(&Ok(microbatches));
            }
        }
        Ok(microbatches) => review.check(&ACCUM_MISMATCH, |report| {
            if accum.value != microbatches.value {
                report
                    .error(format!(
                        "{} name the same number, and differ",
                        list([&accum, &microbatches], "and")
                    ))
                    .at(&accum.origin, "")
                    .at(&microbatches.origin, "")
                    .fix([Edit::drop(&accum.origin)], "")
                    .fix([Edit::drop(&microbatches.origin)], "");
            }
            Ok(())
        }),
        Err(_) => review.job.microbatches.set(&Ok(accum)),
    }
}

/// Checks global batch = micro-batch size x micro-batches x dp, with `Key::Accum` as a further factor if it `repeats` the schedule.
pub(crate) fn check_batch(review: &mut Review<'_>, repeats: bool) {
    let keys = &[Key::MicroBatch, Key::Microbatches, Key::Dp, Key::Accum][..if repeats { 4 } else { 3 }];
    review.check(&BATCH_DIVISIBLE, |report| {
        let global = report.job.global_batch.need()?;
        let factors = mentioned(report.job, keys)?;
        let (step, exact) = (product_of(&factors), factors.len() == keys.len());
        if global.value.is_multiple_of(step) && (!exact || step == global.value) {
            // With two factors open, nothing was settled.
            let mut open = keys[..3].iter().filter(|&&key| !report.job.field(key).is_mentioned());
            return match (open.next(), open.next()) {
                (Some(first), Some(_)) => Err(first.missing()),
                _ => Ok(()),
            };
        }
        let relation = if exact { "differs from" } else { "is not a multiple of" };
        let finding = report.error(format!("{global} {relation} {}", equation_of(&factors)));
        underline(finding, &global, &factors);
        finding.note("each data-parallel replica runs the same whole number of equal micro-batches");
        let movable = |(key, _): &&(Key, Setting<u64>)| *key != Key::Dp;
        let dp =
            product_of(&factors) / product(factors.iter().filter(movable).map(|(_, factor)| factor.value));
        if global.value.is_multiple_of(dp) {
            let movable: Vec<_> = factors.iter().filter(movable).cloned().collect();
            refactor(finding, global.value / dp, &movable, exact, "which keeps the global batch");
        }
        let batches = if exact { vec![step] } else { nearest_multiples(global.value, step) };
        for batch in batches.into_iter().filter(|&batch| batch <= MAX_COUNT) {
            finding.fix([Change::set(Key::GlobalBatch, batch)], "");
        }
        Ok(())
    });
    derive_batch(&mut review.job, repeats);
}

/// Fills in whatever of the grid and the batch follows from the rest.
pub(crate) fn derive(job: &mut Job) {
    let repeats = job.accum.get().zip(job.microbatches.get()).is_some_and(|(a, m)| a != m);
    derive_grid(job);
    if !job.global_batch.is_mentioned() || !job.microbatches.is_mentioned() {
        derive_batch(job, repeats);
    }
    derive_grid(job);
    if let Some(microbatches) = job.microbatches.get() {
        job.accum.derive(microbatches);
    }
}

fn derive_grid(job: &mut Job) {
    let Ok(degrees) = mentioned(job, &DEGREES) else { return };
    let grid = product_of(&degrees);
    let open: Vec<Key> = DEGREES.into_iter().filter(|&key| !job.field(key).is_mentioned()).collect();
    match job.gpus.get() {
        Some(gpus) if gpus.is_multiple_of(grid) => {
            if let Some(&first) = open.first().filter(|&&key| key != Key::Cp) {
                job.count_mut(first).derive(gpus / grid);
            }
        }
        Some(_) => open.iter().take(1).for_each(|&key| job.count_mut(key).set(&Err(Missing::after_error()))),
        None if open.contains(&Key::Dp) || open.contains(&Key::Pp) || grid > MAX_COUNT => {}
        None => job.gpus.derive(grid),
    }
    let settled = job.gpus.get().is_some();
    for key in open.into_iter().filter(|&key| key != Key::Dp && (key != Key::Pp || settled)) {
        job.count_mut(key).assume(1);
    }
}

fn derive_batch(job: &mut Job, repeats: bool) {
    const FACTORS: [Key; 3] = [Key::MicroBatch, Key::Microbatches, Key::Dp];
    let Ok(factors) = mentioned(job, &FACTORS) else { return };
    let open: Vec<Key> = FACTORS.into_iter().filter(|&key| !job.field(key).is_mentioned()).collect();
    let accum = if repeats { job.accum.get() } else { None };
    let step = product([product_of(&factors), accum.unwrap_or(1)]);
    match (job.global_batch.get(), open.as_slice()) {
        (None, []) if step < i64::MAX as u64 && !job.global_batch.is_mentioned() => {
            job.global_batch.derive(step)
        }
        (Some(global), []) if repeats && global.is_multiple_of(step) => job.accum.derive(global / step),
        (Some(global), &[key]) if global.is_multiple_of(step) => job.count_mut(key).derive(global / step),
        (Some(_), &[key]) => job.count_mut(key).set(&Err(Missing::after_error())),
        _ => {}
    }
    if repeats {
        job.accum.derive(1_u64);
    }
}

/// The changes that give a job `wanted` micro-batches: by the micro-batch size where that keeps a stated global batch,
/// else by the global batch.
pub(crate) fn with_microbatches(job: &Job, wanted: u64, reason: &str) -> Vec<Proposal> {
    let target = Change::set(Key::Microbatches, wanted);
    let global = job.global_batch.need().ok();
    let (Some(global), Some(now)) = (global, job.microbatches.get()) else {
        return vec![Proposal::new([target], reason)];
    };
    let mut proposals = Vec::new();
    let samples = product([job.micro_batch.get().unwrap_or(0), now]);
    let consistent = samples > 0 && global.value.is_multiple_of(samples);
    // Where accumulation repeats the schedule, it can give way.
    let [accum, dp] = [Key::Accum, Key::Dp].map(|key| job.count(key).get().unwrap_or(1));
    let repeats = accum > 1 && product([samples, accum, dp]) == global.value;
    if global.origin.is_given() && repeats && product([now, accum]).is_multiple_of(wanted) {
        let changes = [target.clone(), Change::set(Key::Accum, now * accum / wanted)];
        let reason = format!("which keeps the global batch and makes {wanted} micro-batches");
        proposals.push(Proposal::new(changes, reason));
    }
    if global.origin.is_given() && consistent && samples.is_multiple_of(wanted) {
        let changes = [Change::set(Key::MicroBatch, samples / wanted), target.clone()];
        proposals.push(Proposal::new(
            changes,
            format!("which keeps the global batch and makes {wanted} micro-batches"),
        ));
    }
    if samples > 0 && !consistent {
        return vec![Proposal::new([target], reason)];
    }
    let batch = Change::set(Key::GlobalBatch, product([global.value / now, wanted]));
    let indirect = job.microbatches.origin().is_some_and(|origin| origin.provenance == Provenance::Derived);
    let reason =
        if indirect { format!("for {}, {reason}", count(wanted, "micro-batch")) } else { reason.into() };
    proposals.push(Proposal::new([target, batch], reason));
    proposals
}
