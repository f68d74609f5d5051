//! What is searched for, when a job names a searched schedule or is being optimised.

use pipeplan_core::{Builtin, Placement};

use super::schedule::{SCHEDULE_SHAPE, TOO_FEW_MICROBATCHES, check_name, find_schedule};
use super::shape::check_stage_layers;
use crate::words::list;
use crate::{
    Edit, Facts, Framework, Gap, Key, Refusal, Review, Rule, Search, Searched, Setting, Severity, Value,
};

/// One micro-batch passes through all of a rank's stages before any of it is freed.
const LEAST_ACTIVATIONS: f64 = 1.0;

static ACTIVATION_LIMIT: Rule = Rule {
    id: "activation-limit",
    summary: "Some schedule keeps to the limit on activations.",
    why: "A micro-batch passes through all of a rank's stages before its backward frees any of them, so each rank \
          holds at least one, whatever the placement. A limit of 1 runs one micro-batch at a time.",
    example: "`pipeplan optimize` fails with --max-activations 0.5 and runs with 1.",
    upstream: "",
};

static SEARCHED_SCHEDULE: Rule = Rule {
    id: "searched-schedule",
    summary: "A searched schedule reaches its framework as a file.",
    why: "No framework has pipeplan's search built in. PyTorch and torchtitan run the result from a schedule CSV; \
          the others run only their own schedules.",
    example: "`pipeplan simulate --schedule zb-v --pp 4 --microbatches 8 -o schedule.csv` writes the file.",
    upstream: "PyTorch: torch/distributed/pipelining/schedules.py, _load_csv",
};

pub(super) static RULES: [&Rule; 2] = [&ACTIVATION_LIMIT, &SEARCHED_SCHEDULE];

/// Sets `review.search` if the job's order is to be searched, and says whether it is.
pub(super) fn choose(review: &mut Review<'_>) -> Result<bool, Refusal> {
    let name = review.facts.need::<String>(Key::Schedule).ok();
    let own = name.as_ref().filter(|name| name.origin.namespace.is_own());
    let named = own.and_then(|name| Searched::find(&name.value));
    if named.is_none() && !review.job.optimizing {
        return Ok(false);
    }
    let pattern = match (named, &name) {
        (Some(named), _) => Some((named.placement, named.chunks)),
        (None, Some(name)) if own.is_some() => pattern_of(find_schedule(name)?),
        (None, Some(name)) => Builtin::find(&name.value).and_then(pattern_of),
        (None, None) => None,
    };
    let title = named.filter(|_| !review.job.optimizing).map_or("optimized", |named| named.name);
    review.facts.set(Key::Schedule, &Ok(Setting::derived("schedule", title)));
    check_framework(review, own);
    let search = match sizes(&review.facts) {
        Ok(sizes) if review.job.optimizing => requested(review, title, sizes, pattern, named)?,
        Ok(sizes) => named.and_then(|named| by_name(review, named, sizes)),
        Err(gap) => {
            review.skip(&TOO_FEW_MICROBATCHES, &gap);
            review.order = Err(gap);
            return Ok(true);
        }
    };
    if let Some(search) = &search {
        check_stage_layers(review, u64::from(search.ranks) * u64::from(search.chunks));
        if review.facts.get(Key::Chunks) != Some(u64::from(search.chunks)) {
            review.facts.set(Key::Chunks, &Ok(Setting::derived("chunks", u64::from(search.chunks))));
        }
    }
    review.order = Err(Gap::blocked());
    review.search = search;
    Ok(true)
}

/// The placement and default chunks of a schedule, if the optimiser has that placement.
fn pattern_of(builtin: &Builtin) -> Option<(Placement, u32)> {
    (builtin.placement != Placement::Bidirectional)
        .then(|| (builtin.placement, builtin.chunks.default_count()))
}

fn narrow(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

/// The ranks and the micro-batches.
fn sizes(facts: &Facts) -> Result<[u32; 2], Gap> {
    facts.or(Key::Chunks, 1_u64)?;
    Ok([narrow(facts.need(Key::Pp)?.value), narrow(facts.need(Key::Microbatches)?.value)])
}

/// The chunks, unless they are a framework's default or follow from its schedule.
fn given_chunks(facts: &Facts) -> Option<Setting<u64>> {
    let chunks = facts.need::<u64>(Key::Chunks).ok();
    chunks.filter(|chunks| chunks.value > 1 || (chunks.origin.is_given() && chunks.origin.namespace.is_own()))
}

fn by_name(
    review: &mut Review<'_>,
    named: &'static Searched,
    [ranks, microbatches]: [u32; 2],
) -> Option<Search> {
    let Searched { name, placement, chunks, .. } = *named;
    if let Some(given) = given_chunks(&review.facts).filter(|given| given.value != u64::from(chunks)) {
        let message =
            format!("{name} needs {}, but the job has {given}", pipeplan_core::Limit::Chunks(chunks));
        let finding = review.report(&SCHEDULE_SHAPE, Severity::Error, message);
        finding.at(&given.origin, "").fix([Edit::at(&given.origin, u64::from(chunks))], "");
        return None;
    }
    Some(Search { name, placement, ranks, chunks, microbatches, limits: vec![named.max_activations(ranks)] })
}

/// The search of `optimize`. A schedule that the job names supplies what its settings leave out.
fn requested(
    review: &mut Review<'_>,
    name: &'static str,
    [ranks, microbatches]: [u32; 2],
    pattern: Option<(Placement, u32)>,
    named: Option<&Searched>,
) -> Result<Option<Search>, Refusal> {
    let (placement, chunks) = lay_out(&review.facts, ranks, pattern)?;
    let default = named.map_or(ranks.into(), |named| named.max_activations(ranks));
    let limits =
        review.facts.need(Key::MaxActivations).map_or(vec![default], |given| feasible(review, &given));
    Ok((!limits.is_empty()).then_some(Search { name, placement, ranks, chunks, microbatches, limits }))
}

fn lay_out(
    facts: &Facts,
    ranks: u32,
    pattern: Option<(Placement, u32)>,
) -> Result<(Placement, u32), Refusal> {
    let stated = facts.need::<String>(Key::Placement).ok();
    let placements = [Placement::Linear, Placement::Looped, Placement::V];
    let placement =
        stated.as_ref().and_then(|word| placements.into_iter().find(|one| one.name() == word.value));
    let given = given_chunks(facts);
    if let (Some(Placement::Linear), Some(word), Some(given)) = (placement, &stated, &given)
        && given.value > 1
        && given.origin.namespace.is_own()
    {
        let refusal = Refusal::new(format!("{word} puts one stage on each rank, but the job has {given}"));
        return Err(refusal.at(&word.origin.span).help("looped and v take several chunks".to_owned()));
    }
    let chunks = given.map(|given| narrow(given.value)).or_else(|| listed_chunks(facts, ranks));
    let pattern = pattern.filter(|&(placement, _)| placement != Placement::Linear);
    Ok(match (placement, pattern, chunks) {
        (Some(Placement::Linear), ..) | (_, _, Some(1)) | (None, None, None) => (Placement::Linear, 1),
        (Some(placement), ..) => (placement, chunks.unwrap_or(2)),
        (None, Some((placement, default)), _) => (placement, chunks.unwrap_or(default)),
        (None, None, Some(chunks)) => (Placement::Looped, chunks),
    })
}

/// The chunks that a list with an entry for each stage implies, if it implies several.
fn listed_chunks(facts: &Facts, ranks: u32) -> Option<u32> {
    let lists = [Key::Forward, Key::Backward, Key::Weight, Key::LayersPerStage];
    let mut lengths =
        lists.into_iter().filter_map(|key| Some(narrow(facts.get::<Value>(key)?.items().len() as u64)));
    lengths.find(|&length| length > ranks && length.is_multiple_of(ranks)).map(|length| length / ranks)
}

/// The limits that can be met, ascending. The others are reported.
fn feasible(review: &mut Review<'_>, given: &Setting<Vec<f64>>) -> Vec<f64> {
    let mut limits = given.value.clone();
    limits.sort_by(f64::total_cmp);
    limits.dedup();
    let (low, enough): (Vec<f64>, Vec<f64>) = limits.iter().partition(|&&limit| limit < LEAST_ACTIVATIONS);
    if !low.is_empty() {
        let message = format!(
            "no schedule keeps to {} {}; the least that can be met is {LEAST_ACTIVATIONS}",
            given.origin.name(),
            list(&low, "or"),
        );
        let mut raised = [[LEAST_ACTIVATIONS].as_slice(), &enough].concat();
        raised.dedup();
        let raised = if raised.len() == 1 { Value::from(LEAST_ACTIVATIONS) } else { Value::from(raised) };
        review
            .report(&ACTIVATION_LIMIT, Severity::Error, message)
            .at(&given.origin, "")
            .note("a micro-batch passes through all of a rank's stages before its backward frees any of them")
            .fix([Edit::at(&given.origin, raised)], "");
    }
    enough
}

fn check_framework(review: &mut Review<'_>, name: Option<&Setting<String>>) {
    let Some(framework) = review.job.target.map(|target| target.framework) else { return };
    let (severity, message) = match (framework, name) {
        (Framework::PyTorch, _) => {
            (Severity::Note, "PyTorch runs this schedule from a file: write it with -o schedule.csv".into())
        }
        (Framework::Torchtitan, _) => (
            Severity::Note,
            "torchtitan runs this schedule from a file: write it with -o schedule.csv, and name that in \
             pipeline_parallel_schedule_csv"
                .into(),
        ),
        (_, Some(name)) if !review.job.optimizing => {
            return check_name(review, framework.dialect(), name, None);
        }
        _ => (
            Severity::Warning,
            format!("{framework} runs only its own schedules; PyTorch and torchtitan can load this one"),
        ),
    };
    review.report(&SEARCHED_SCHEDULE, severity, message);
}
