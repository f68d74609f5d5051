//! Batches that grow: the ramp-up of releases up to 0.17, and the step schedule after them.

use pipeplan_diagnostics::{Missing, Role, Rule, Severity};
use pipeplan_job::numbers::{divisors, product};
use pipeplan_job::{Edit, Finding, Known, Proposal, Setting};

use super::args::Args;
use super::flags::*;
use crate::{Documents, Reporter, Review};

static RAMPUP_IGNORED: Rule = Rule::new("rampup-ignored");
static RAMPUP_SAMPLES: Rule = Rule::new("rampup-needs-samples");
static RAMPUP_RANGE: Rule = Rule::new("rampup-range");
static RAMPUP_INCREMENT: Rule = Rule::new("rampup-increment");
static RAMPUP_DIVISIBLE: Rule = Rule::new("rampup-divisible");
static STEP_EXCLUSIVE: Rule = Rule::new("step-exclusive");
static STEP_FORMAT: Rule = Rule::new("step-format");
static STEP_DIVISIBLE: Rule = Rule::new("megatron-step-divisible");
static BATCH_GROWS: Rule = Rule::new("batch-grows");

/// Divisibility repeats with a period far below this, so later sizes of a longer ramp tell nothing new.
const MOST_SIZES: usize = 4096;

type Sizes = Result<Option<Vec<Setting<u64>>>, Missing>;

/// The batches in the order reached, if they change. `round` is one micro-batch on every replica.
pub(super) fn batches(
    review: &mut Review<'_>,
    args: &Args,
    global: &Known<u64>,
    round: &Result<u64, Missing>,
) -> Sizes {
    // Arguments that are not known are taken to hold neither flag, so that the plain batch is still checked.
    let sizes = match (args.is_written(STEP_SCHEDULE), args.is_written(RAMPUP)) {
        (true, _) => steps(review, args, round)?,
        (_, true) if args.release < 18 => rampup(review, args, global, round)?,
        (_, true) => {
            if let Ok(Some(origin)) = args.on(RAMPUP) {
                review
                    .report(
                        &RAMPUP_IGNORED,
                        Severity::Warning,
                        format!("{} has no effect from 0.18", RAMPUP.name),
                    )
                    .at(&origin, "")
                    .note(format!("{} replaces it", STEP_SCHEDULE.name))
                    .note("to check the ramp-up, name an older release: --framework megatron@0.17");
            }
            return Ok(None);
        }
        _ => return Ok(None),
    };
    if let ([first, .., last], Ok(round)) = (sizes.as_slice(), round) {
        let message = format!(
            "the batch goes from {} to {}; the layout and times are the first step's, and memory is the fullest step's",
            first.value, last.value
        );
        let finding = review.report(&BATCH_GROWS, Severity::Note, message);
        finding.note(format!("--microbatches {} gives those of the last", last.value / round));
    }
    Ok(Some(sizes))
}

fn rampup(
    review: &mut Review<'_>,
    args: &Args,
    global: &Known<u64>,
    round: &Result<u64, Missing>,
) -> Result<Vec<Setting<u64>>, Missing> {
    let ramp = args.or::<Vec<i64>>(RAMPUP, vec![]);
    review.check(&RAMPUP_SAMPLES, |report| {
        if let Some(iterations) = args.given::<u64>(TRAIN_ITERS)?.filter(|iterations| iterations.value > 0) {
            let finding =
                report.error(format!("{} needs {}, not {iterations}", RAMPUP.name, TRAIN_SAMPLES.name));
            finding.at(&iterations.origin, "").at(&ramp.clone()?.origin, "");
            if let Ok(global) = global {
                let samples = TRAIN_SAMPLES.set(product([iterations.value, global.value]));
                finding
                    .fix([TRAIN_ITERS.remove(), samples], "with the learning-rate schedule in samples too");
            }
            finding.fix([RAMPUP.remove()], "");
        }
        Ok(())
    });
    let (start, increment) = review.check_value(&RAMPUP_RANGE, |report| {
        let (ramp, global) = (ramp.clone()?, global.clone()?);
        let message = match ramp.value[..] {
            [start @ (1..), increment @ (1..), (0..)] if start.unsigned_abs() < global.value => {
                return Ok((start.unsigned_abs(), increment.unsigned_abs()));
            }
            [start @ (1..), (1..), (0..)] => {
                format!("the ramp-up starts at {start}, which is not below {global}")
            }
            _ => format!("{} takes a start and an increment above 0, and a number of samples", RAMPUP.name),
        };
        report.error(message).at(&ramp.origin, "").at(&global.origin, "").fix([RAMPUP.remove()], "");
        Err(Missing::after_error())
    })?;
    let (ramp, global) = (ramp?, global.clone()?);
    review.check_value(&RAMPUP_INCREMENT, |report| {
        let distance = global.value - start;
        if distance.is_multiple_of(increment) {
            return Ok(());
        }
        let finding = report.error(format!(
            "increments of {increment} do not add up to the {distance} from {start} to {global}"
        ));
        propose(finding.at(&ramp.origin, "").at(&global.origin, ""), args, round.clone().unwrap_or(1));
        Err(Missing::after_error())
    })?;
    review.check_value(&RAMPUP_DIVISIBLE, |report| {
        let round = round.clone()?;
        let rising = (start..global.value).step_by(usize::try_from(increment).unwrap_or(usize::MAX));
        let sizes: Vec<u64> = rising.take(MOST_SIZES).chain([global.value]).collect();
        let rounds_down = args.has(DECREASE_BATCH).unwrap_or(false);
        let rounded = |size: u64| if rounds_down && size >= round { size / round * round } else { size };
        runnable(report, args, &ramp.with(sizes.into_iter().map(rounded).collect()), round)
    })
}

/// Proposes the nearest ramp-up or step schedule whose batches are multiples of `unit`, or of several of them.
pub(super) fn propose(finding: &mut Finding, args: &Args, unit: u64) {
    let nearest = |size: u64, unit: u64| (size.saturating_add(unit / 2) / unit).max(1).saturating_mul(unit);
    let pp = args.or::<u64>(PP, 1).map_or(1, |pp| pp.value);
    let units = [unit, product([unit, pp])];
    if let Ok(Some(schedule)) = args.given::<String>(STEP_SCHEDULE) {
        finding.fix_first_of(units.map(|unit| {
            let entry = |(tokens, batch): (&str, &str)| {
                format!("{tokens}:{}", nearest(number(batch).unwrap_or(0).max(0).unsigned_abs(), unit))
            };
            let rounded: Vec<String> =
                entries(&schedule.value).filter_map(|text| text.split_once(':')).map(entry).collect();
            Proposal::new([STEP_SCHEDULE.set(rounded.join(" "))], "")
        }));
    } else if let (Ok(Some(ramp)), Ok(Some(global))) =
        (args.given::<Vec<u64>>(RAMPUP), args.given::<u64>(GLOBAL_BATCH))
        && let [start, increment, samples] = ramp.value[..]
    {
        finding.fix_first_of(units.into_iter().filter_map(|unit| {
            let start = nearest(start, unit);
            let steps = divisors(global.value.checked_sub(start)? / unit).into_iter();
            let increment = steps.map(|steps| steps * unit).min_by_key(|step| step.abs_diff(increment))?;
            Some(Proposal::new([RAMPUP.set(vec![start, increment, samples])], "which keeps the global batch"))
        }));
        finding.fix([RAMPUP.remove()], "");
    }
}

fn entries(schedule: &str) -> impl Iterator<Item = &str> {
    schedule.split(|c: char| c == ',' || c.is_whitespace()).filter(|entry| !entry.is_empty())
}

/// `1.5B` and the like, cut to a whole number.
fn number(text: &str) -> Option<i64> {
    let text = text.to_uppercase().replace('_', "");
    let scales = [('K', 1e3), ('M', 1e6), ('B', 1e9), ('T', 1e12)];
    let scaled = scales.into_iter().find_map(|(suffix, scale)| Some((text.strip_suffix(suffix)?, scale)));
    let (digits, scale) = scaled.unwrap_or((&text, 1.0));
    digits.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| (number * scale) as i64)
}

/// The edits that take a batch that grows straight to its last size.
pub(super) fn at_full_batch(docs: &Documents) -> Vec<Edit> {
    let schedule = docs.entry(Role::Args, STEP_SCHEDULE.name).map(|entry| entry.value.to_string());
    match schedule.and_then(|schedule| parse_steps(&schedule, 1).ok()?.pop()) {
        Some(last) => vec![STEP_SCHEDULE.remove(), GLOBAL_BATCH.set(last)],
        None => docs.entry(Role::Args, RAMPUP.name).map(|_| RAMPUP.remove()).into_iter().collect(),
    }
}

/// The batches in order, or what is wrong with the text.
fn parse_steps(schedule: &str, seq: u64) -> Result<Vec<u64>, String> {
    let mut steps = vec![];
    for entry in entries(schedule) {
        let numbers = entry.split_once(':').and_then(|(tokens, batch)| number(tokens).zip(number(batch)));
        match numbers {
            Some((tokens, batch @ 1..)) => {
                steps.push((tokens.div_euclid(seq as i64), batch.unsigned_abs(), entry))
            }
            Some(_) => return Err(format!("has a batch below 1 in `{entry}`")),
            None => return Err(format!("has `{entry}`, which is not tokens:batch")),
        }
    }
    steps.sort_by_key(|&(sample, ..)| sample);
    if steps.first().is_none_or(|&(sample, ..)| sample != 0) {
        return Err("does not start at 0 tokens".into());
    }
    match steps.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(format!(
            "has `{}` and `{}` at the same sample, with sequences of {seq}",
            pair[0].2, pair[1].2
        )),
        None => Ok(steps.into_iter().map(|(_, batch, _)| batch).collect()),
    }
}

fn steps(
    review: &mut Review<'_>,
    args: &Args,
    round: &Result<u64, Missing>,
) -> Result<Vec<Setting<u64>>, Missing> {
    let schedule = args.or(STEP_SCHEDULE, String::new());
    review.check(&STEP_EXCLUSIVE, |report| {
        for flag in [GLOBAL_BATCH, DECREASE_BATCH] {
            let Some(origin) = args.on(flag)? else { continue };
            report
                .error(format!("{} cannot go with {}", STEP_SCHEDULE.name, origin.name()))
                .at(&origin, "")
                .at(&schedule.clone()?.origin, "sets the batch")
                .fix([Edit::drop(&origin)], "")
                .fix([STEP_SCHEDULE.remove()], "");
        }
        Ok(())
    });
    let sizes = review.check_value(&STEP_FORMAT, |report| {
        let schedule = schedule.clone()?;
        parse_steps(&schedule.value, report.job.seq.need()?.value).map_err(|fault| {
            let finding = report.error(format!("{} {fault}", STEP_SCHEDULE.name));
            finding.at(&schedule.origin, "").note("a schedule looks like '0:768 250B:1536 500B:3072'");
            Missing::after_error()
        })
    });
    review.check_value(&STEP_DIVISIBLE, |report| {
        let (sizes, round) = (sizes?, round.clone()?);
        runnable(report, args, &schedule?.with(sizes), round)
    })
}

/// Reports the first batch that is not a multiple of `round`. A job that resumes may be past it.
fn runnable(
    report: &mut Reporter<'_>,
    args: &Args,
    sizes: &Setting<Vec<u64>>,
    round: u64,
) -> Result<Vec<Setting<u64>>, Missing> {
    let is_bad = |size: &u64| !size.is_multiple_of(round);
    let after = sizes.value.rsplit(is_bad).next().unwrap_or_default();
    if let Some(position) = sizes.value.iter().position(is_bad) {
        let (verb, size) = (if position == 0 { "starts at" } else { "reaches" }, sizes.value[position]);
        let message =
            format!("the batch {verb} {size}, which is not a multiple of micro-batch size x dp = {round}");
        let may_resume = !after.is_empty() && args.has(LOAD) != Ok(false);
        let finding = if may_resume { report.warning(message) } else { report.error(message) };
        finding.at(&sizes.origin, "").note(match after.first().filter(|_| may_resume) {
            Some(safe) => {
                format!("the job dies there, unless the checkpoint of --load has reached a batch of {safe}")
            }
            None => "Megatron tests each batch only when training reaches it".into(),
        });
        propose(finding, args, round);
        if !may_resume {
            return Err(Missing::after_error());
        }
    }
    Ok(after.iter().map(|&size| sizes.with(size)).collect())
}
