//! Micro-batches and accumulation, which torchtitan keeps apart: a step runs the whole schedule `accum` times.

use pipeplan_diagnostics::{Missing, Rule};
use pipeplan_job::numbers::{nearest_divisors, nearest_multiples, product};
use pipeplan_job::{Change, Edit, Key, Known, Origin, Proposal, Provenance, Setting};

use super::config::{Config, stated, supplied_by};
use super::grid::{REPLICATE, SHARD};
use super::keys::{V0_1, V0_4};
use crate::Review;
use crate::rules::layout::equation;

pub(super) const TOKENS: &str = "num_tokens_per_microbatch_per_dp_rank";
pub(super) const LOCAL: &str = "local_batch_size";
pub(super) const SIZE: &str = "pipeline_parallel_microbatch_size";
pub(super) const COUNT_2024: &str = "pipeline_parallel_microbatches";
pub(super) const COUNT: &str = "num_pp_microbatches";

pub(super) static STEP_DIVISIBLE: Rule = Rule::new("step-divisible");
pub(super) static LOCAL_BATCH: Rule = Rule::new("local-batch-microbatch");

/// One run of the schedule on one replica.
struct Pass {
    /// The settings whose product is its size, in samples up to 0.3 and in tokens after.
    factors: Vec<Setting<u64>>,
    /// The size of one sample in that unit.
    unit: Result<u64, Missing>,
}

pub(super) fn step_key(config: Config<'_>) -> &'static str {
    if config.release >= V0_4 { "num_tokens_per_train_step" } else { "global_batch_size" }
}

/// Checks the batch, and leaves its sizes in the facts. The chunk count must be there already.
pub(super) fn check(review: &mut Review<'_>, config: Config<'_>) {
    let pass = if config.release >= V0_4 { in_tokens(review, config) } else { in_samples(review, config) };
    let dp = review.job.dp.need();
    let step = match (stated(review, Key::GlobalBatch), stated(review, Key::Accum)) {
        (Some(global), _) => {
            pass.as_ref().map_err(Missing::from).and_then(|pass| Ok(Some(scaled(global, &pass.unit)?)))
        }
        (None, Some(_)) => Ok(None),
        (None, None) => {
            config.open_count(review, step_key(config)).optional().map_err(supplied_by(Key::GlobalBatch))
        }
    };
    let mut accum = step.clone().map(|_| review.job.accum.get().unwrap_or(1));
    if !matches!(step, Ok(None)) {
        accum = check_step(review, config, &pass, &step);
    }
    let global = || -> Known<u64> {
        let pass = pass.as_ref()?;
        let (size, origin) = match step.clone()? {
            Some(step) => (step.value, step.origin),
            None => {
                let sizes = pass.factors.iter().map(|factor| factor.value);
                // The user chose it through the local batch, so fixes try to keep it.
                let origin = Origin { key: "the global batch".into(), ..config.origin(step_key(config)) };
                (
                    product(sizes.chain([dp?.value, accum.clone()?])),
                    Origin { provenance: Provenance::Given, ..origin },
                )
            }
        };
        samples(&Setting { value: size, origin }, &pass.unit)
    };
    let global = global();
    review.job.global_batch.fill(&global);
    review.job.accum.fill(&accum.map(|accum| Setting::derived("accumulation", accum)));
}

fn scaled(samples: Setting<u64>, unit: &Result<u64, Missing>) -> Known<u64> {
    Ok(match unit.clone()? {
        1 => samples,
        unit => Setting::derived(format!("{samples} x {unit} tokens ="), product([samples.value, unit])),
    })
}

fn samples(size: &Setting<u64>, unit: &Result<u64, Missing>) -> Known<u64> {
    match unit.clone()? {
        unit if size.value.is_multiple_of(unit) => Ok(size.with(size.value / unit)),
        _ => Err(Missing::new("a batch of whole sequences", Key::Seq.flag())),
    }
}

/// The micro-batch size in tokens.
pub(super) fn tokens(review: &mut Review<'_>, config: Config<'_>) -> Known<u64> {
    match stated(review, Key::MicroBatch) {
        Some(size) => scaled(size, &review.job.seq.need().map(|seq| seq.value)),
        None => config.count(review, TOKENS).or(16384).map_err(supplied_by(Key::MicroBatch)),
    }
}

fn in_tokens(review: &mut Review<'_>, config: Config<'_>) -> Result<Pass, Missing> {
    let unit = review.job.seq.need().map(|seq| seq.value);
    let tokens = tokens(review, config);
    review.job.micro_batch.fill(&tokens.clone().and_then(|tokens| samples(&tokens, &unit)));
    let given = config.count_as(review, Key::Microbatches, COUNT, 1);
    let piped = review.job.pp.need().map(|pp| pp.value > 1);
    let count = if piped == Ok(false) { Ok(Setting::derived("micro-batch count", 1)) } else { given };
    review.job.microbatches.set(&count);
    let count = piped?.then_some(count).transpose()?;
    Ok(Pass { factors: [tokens?].into_iter().chain(count).collect(), unit })
}

fn in_samples(review: &mut Review<'_>, config: Config<'_>) -> Result<Pass, Missing> {
    let sizes = sample_sizes(review, config);
    let part = |index: usize| sizes.as_ref().map(|sizes| sizes[index].clone()).map_err(Missing::from);
    review.job.micro_batch.set(&part(1));
    review.job.microbatches.set(&part(2));
    Ok(Pass { factors: vec![part(0)?], unit: Ok(1) })
}

/// Before April 2025 the count was given and the size followed.
pub(super) fn counts_microbatches(config: Config<'_>) -> bool {
    config.release < V0_1 && !config.origin(SIZE).is_given()
}

/// The local batch, the micro-batch size and the micro-batch count.
fn sample_sizes(review: &mut Review<'_>, config: Config<'_>) -> Result<[Setting<u64>; 3], Missing> {
    let pp = review.job.pp.need()?.value;
    if pp == 1 {
        let local = config.count_as(review, Key::MicroBatch, LOCAL, 8)?;
        return Ok([local.clone(), local, Setting::derived("micro-batch count", 1)]);
    }
    if let Some(count) = stated(review, Key::Microbatches) {
        let size = config.count_as(review, Key::MicroBatch, SIZE, 1)?;
        let local = Setting::derived(format!("{count} x {size} ="), product([count.value, size.value]));
        return Ok([local, size, count]);
    }
    let local = config.count(review, LOCAL).or(8).map_err(supplied_by(Key::Microbatches));
    let by_count = counts_microbatches(config) && stated(review, Key::MicroBatch).is_none();
    let divisor = match by_count {
        true => review
            .job
            .chunks
            .or(1)
            .and_then(|chunks| config.count(review, COUNT_2024).or(product([pp, chunks.value]))),
        false => config.count_as(review, Key::MicroBatch, SIZE, 1),
    };
    review.check(&LOCAL_BATCH, |report| {
        let (local, divisor) = (local.clone()?, divisor.clone()?);
        if !local.value.is_multiple_of(divisor.value) {
            let divisors = nearest_divisors(local.value, divisor.value).into_iter();
            let multiples = nearest_multiples(local.value, divisor.value).into_iter();
            let keeps = "which keeps the global batch";
            report
                .error(format!("{divisor} does not divide {local}"))
                .at(&divisor.origin, "")
                .at(&local.origin, "cut into equal micro-batches")
                .fix_first_of(divisors.map(|value| Proposal::new([Edit::at(&divisor.origin, value)], keeps)))
                .fix_first_of(multiples.map(|value| Proposal::new([Edit::at(&local.origin, value)], "")));
        }
        Ok(())
    });
    let (local, divisor) = (local?, divisor?);
    if !local.value.is_multiple_of(divisor.value) {
        return Err(Missing::after_error());
    }
    let mut quotient = local.with(local.value / divisor.value);
    if by_count || divisor.value > 1 || divisor.origin.is_given() {
        quotient.origin.key = format!("{local} / {divisor} =");
        quotient.origin.provenance = Provenance::Derived;
    }
    Ok(if by_count { [local, quotient, divisor] } else { [local, divisor, quotient] })
}

/// Returns the accumulation count.
fn check_step(
    review: &mut Review<'_>,
    config: Config<'_>,
    pass: &Result<Pass, Missing>,
    step: &Result<Option<Setting<u64>>, Missing>,
) -> Result<u64, Missing> {
    let known = || -> Result<_, Missing> {
        let accum = stated(review, Key::Accum);
        let rest = [review.job.dp.need()?].into_iter().chain(accum.clone());
        let factors: Vec<_> = pass.as_ref()?.factors.iter().cloned().chain(rest).collect();
        Ok((step.clone()?.ok_or_else(Missing::after_error)?, factors, accum))
    };
    let (step, factors, stated_accum) =
        known().inspect_err(|missing| review.skip(&STEP_DIVISIBLE, missing))?;
    let round = product(factors.iter().map(|factor| factor.value));
    let whole = if stated_accum.is_some() { step.value == round } else { step.value.is_multiple_of(round) };
    let unit = pass.as_ref().ok().and_then(|pass| pass.unit.clone().ok()).unwrap_or(1);
    review.check(&STEP_DIVISIBLE, |report| {
        if whole {
            return Ok(());
        }
        let dp = report.job.dp.get().unwrap_or(1);
        let relation = if stated_accum.is_some() { "differs from" } else { "is not a multiple of" };
        let finding =
            report.error(format!("{step} {relation} {}", equation(&factors.iter().collect::<Vec<_>>())));
        finding.at(&step.origin, "").note("a step runs the whole schedule a whole number of times");
        for factor in &factors {
            finding.at(&factor.origin, format!("a factor of {}", factor.value));
        }
        for name in [REPLICATE, SHARD] {
            finding.at(&config.origin(name), format!("makes dp {dp}"));
        }
        let movable = factors.iter().rev().filter(|factor| factor.origin.provenance != Provenance::Derived);
        let resized =
            movable.filter(|factor| step.value.is_multiple_of(round / factor.value)).flat_map(|factor| {
                let values = nearest_divisors(step.value / (round / factor.value), factor.value).into_iter();
                values.map(|value| {
                    Proposal::new([Edit::at(&factor.origin, value)], "which keeps the global batch")
                })
            });
        finding.fix_first_of(resized);
        for size in nearest_multiples(step.value, round) {
            let change = match step.origin.provenance {
                Provenance::Derived => Change::set(Key::GlobalBatch, size / unit),
                _ => Edit::at(&step.origin, size).into(),
            };
            finding.fix([change], format!("for accumulation {}", size / round));
        }
        Ok(())
    });
    if whole { Ok(step.value / round) } else { Err(Missing::after_error()) }
}
