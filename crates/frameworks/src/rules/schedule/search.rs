//! What is searched for, when a job names a searched schedule or is being optimised.

use pipeplan_core::{Builtin, Placement};
use pipeplan_diagnostics::words::list;
use pipeplan_diagnostics::{Missing, Refusal, Rule, Severity, Value};
use pipeplan_job::{Edit, Job, Key, Search, Searched, Setting};

use super::choice::{SCHEDULE_SHAPE, TOO_FEW_MICROBATCHES, narrow};
use super::name::{check_name, find_schedule};
use crate::Review;
use crate::rules::shape::check_stage_layers;

static ACTIVATION_LIMIT: Rule = Rule::new("activation-limit");
static SEARCHED_SCHEDULE: Rule = Rule::new("searched-schedule");

/// Sets `review.search` if the job's order is to be searched, and says whether it is.
pub(super) fn choose(review: &mut Review<'_>) -> Result<bool, Refusal> {
    let name = review.job.schedule.need().ok();
    let own = name.as_ref().filter(|name| name.origin.role.is_own());
    let named = own.and_then(|name| Searched::find(&name.value));
    if named.is_none() && !review.docs.optimizing {
        return Ok(false);
    }
    let pattern = match (named, &name) {
        (Some(named), _) => Some((named.placement, named.chunks)),
        (None, Some(name)) if own.is_some() => pattern_of(find_schedule(name)?),
        (None, Some(name)) => Builtin::find(&name.value).and_then(pattern_of),
        (None, None) => None,
    };
    let title = named.filter(|_| !review.docs.optimizing).map_or("optimized", |named| named.name);
    review.job.schedule.set(&Ok(Setting::derived("schedule", title.to_owned())));
    check_framework(review, own);
    let search = match sizes(&review.job) {
        Ok(sizes) if review.docs.optimizing => requested(review, title, sizes, pattern, named)?,
        Ok(sizes) => named.and_then(|named| by_name(review, named, sizes)),
        Err(missing) => {
            review.skip(&TOO_FEW_MICROBATCHES, &missing);
            review.order = Err(missing);
            return Ok(true);
        }
    };
    if let Some(search) = &search {
        check_stage_layers(review, u64::from(search.ranks) * u64::from(search.chunks));
        if review.job.chunks.get() != Some(u64::from(search.chunks)) {
            review.job.chunks.set(&Ok(Setting::derived("chunks", u64::from(search.chunks))));
        }
    }
    review.order = Err(Missing::after_error());
    review.search = search;
    Ok(true)
}

/// The placement and default chunks of a schedule, if the optimiser has that placement.
fn pattern_of(builtin: &Builtin) -> Option<(Placement, u32)> {
    (builtin.placement != Placement::Bidirectional)
        .then(|| (builtin.placement, builtin.chunks.default_count()))
}

/// The ranks and the micro-batches.
fn sizes(job: &Job) -> Result<[u32; 2], Missing> {
    job.chunks.or(1_u64)?;
    Ok([narrow(job.pp.need()?.value), narrow(job.microbatches.need()?.value)])
}

/// The chunks, unless they are a framework's default or follow from its schedule.
fn given_chunks(job: &Job) -> Option<Setting<u64>> {
    let chunks = job.chunks.need().ok();
    chunks.filter(|chunks| chunks.value > 1 || (chunks.origin.is_given() && chunks.origin.role.is_own()))
}

fn by_name(
    review: &mut Review<'_>,
    named: &'static Searched,
    [ranks, microbatches]: [u32; 2],
) -> Option<Search> {
    let Searched { name, placement, chunks, .. } = *named;
    if let Some(given) = given_chunks(&review.job).filter(|given| given.value != u64::from(chunks)) {
        let message =
            format!("{name} needs {}, but the job has {given}", pipeplan_core::Limit::Chunks(chunks));
        let finding = review.error(&SCHEDULE_SHAPE, message);
        finding.at(&given.origin, "").fix([Edit::at(&given.origin, u64::from(chunks))], "");
        return None;
    }
    let limit = holding(&review.job, named.max_activations(ranks));
    Some(Search { name, placement, ranks, chunks, microbatches, limits: vec![limit] })
}

/// The search of `optimize`. A schedule that the job names supplies what its settings leave out.
fn requested(
    review: &mut Review<'_>,
    name: &'static str,
    [ranks, microbatches]: [u32; 2],
    pattern: Option<(Placement, u32)>,
    named: Option<&Searched>,
) -> Result<Option<Search>, Refusal> {
    let (placement, chunks) = lay_out(&review.job, ranks, pattern)?;
    let default = holding(&review.job, named.map_or(ranks.into(), |named| named.max_activations(ranks)));
    let limits = review.job.max_activations.need().map_or(vec![default], |given| feasible(review, &given));
    Ok((!limits.is_empty()).then_some(Search { name, placement, ranks, chunks, microbatches, limits }))
}

fn lay_out(job: &Job, ranks: u32, pattern: Option<(Placement, u32)>) -> Result<(Placement, u32), Refusal> {
    let stated = job.placement.need().ok();
    let placement = stated.as_ref().map(|word| Placement::from(word.value));
    let given = given_chunks(job);
    if let (Some(Placement::Linear), Some(word), Some(given)) = (placement, &stated, &given)
        && given.value > 1
        && given.origin.role.is_own()
    {
        let refusal = Refusal::new(format!("{word} puts one stage on each rank, but the job has {given}"));
        return Err(refusal.at(&word.origin.span).help("looped and v take several chunks".to_owned()));
    }
    let chunks = given.map(|given| narrow(given.value)).or_else(|| listed_chunks(job, ranks));
    let pattern = pattern.filter(|&(placement, _)| placement != Placement::Linear);
    Ok(match (placement, pattern, chunks) {
        (Some(Placement::Linear), ..) | (_, _, Some(1)) | (None, None, None) => (Placement::Linear, 1),
        (Some(placement), ..) => (placement, chunks.unwrap_or(2)),
        (None, Some((placement, default)), _) => (placement, chunks.unwrap_or(default)),
        (None, None, Some(chunks)) => (Placement::Looped, chunks),
    })
}

/// The chunks that a list with an entry for each stage implies, if it implies several.
fn listed_chunks(job: &Job, ranks: u32) -> Option<u32> {
    let lists = [Key::Forward, Key::Backward, Key::Weight, Key::LayersPerStage];
    let length = |key| Some(narrow(job.field(key).value().ok()??.items().len() as u64));
    let boundaries = length(Key::Comm).filter(|&count| count > 1);
    let mut lengths =
        lists.into_iter().filter_map(length).chain(boundaries.map(|count| count.saturating_add(1)));
    lengths.find(|&length| length > ranks && length.is_multiple_of(ranks)).map(|length| length / ranks)
}

/// The most activations that this many micro-batches in a row take.
fn holding(job: &Job, count: f64) -> f64 {
    let Some(sizes) = job.microbatch_scale.get() else { return count };
    let sums = sizes.windows((count as usize).clamp(1, sizes.len())).map(|sizes| sizes.iter().sum());
    // Sums of decimals should read as decimals.
    (sums.fold(0.0, f64::max) * 1e9).round() / 1e9
}

/// The limits that can be met, ascending. The others are reported.
fn feasible(review: &mut Review<'_>, given: &Setting<Vec<f64>>) -> Vec<f64> {
    let (mut limits, least) = (given.value.clone(), holding(&review.job, 1.0));
    limits.sort_by(f64::total_cmp);
    limits.dedup();
    let (low, enough): (Vec<f64>, Vec<f64>) = limits.iter().partition(|&&limit| limit < least);
    if !low.is_empty() {
        let message = format!(
            "no schedule keeps to {} {}; the least that can be met is {least}",
            given.origin.name(),
            list(&low, "or"),
        );
        let mut raised = [[least].as_slice(), &enough].concat();
        raised.dedup();
        let raised = if raised.len() == 1 { Value::from(least) } else { Value::from(raised) };
        review
            .error(&ACTIVATION_LIMIT, message)
            .at(&given.origin, "")
            .note("a micro-batch passes through all of a rank's stages before its backward frees any of them")
            .fix([Edit::at(&given.origin, raised)], "");
    }
    enough
}

fn check_framework(review: &mut Review<'_>, name: Option<&Setting<String>>) {
    let Some(framework) = review.docs.target.map(|target| target.framework) else { return };
    let (severity, message) = match (framework.schedule_files, name) {
        (Some(files), _) => (
            Severity::Note,
            format!(
                "{framework} runs this schedule from a file: write it with -o schedule.csv{}",
                files.advice
            ),
        ),
        (None, Some(name)) if !review.docs.optimizing => return check_name(review, framework, name, None),
        _ => (
            Severity::Warning,
            format!("{framework} runs only its own schedules; PyTorch and torchtitan can load this one"),
        ),
    };
    review.report(&SEARCHED_SCHEDULE, severity, message);
}
