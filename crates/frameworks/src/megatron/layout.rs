//! Strings that lay out every stage: --pipeline-model-parallel-layout, and the pattern of a hybrid model.

use pipeplan_diagnostics::words::count;
use pipeplan_diagnostics::{Missing, Refusal, Rule};
use pipeplan_job::numbers::nearest_divisors;
use pipeplan_job::{Job, Key, Known, Origin, Proposal, Setting};

use super::args::Args;
use super::flags::*;
use super::pattern::{MOST_ITEMS, MTP_IN_LAYOUT, TooLong, expand_layout};
use super::split::{self, Stages};
use crate::Review;
use crate::rules::shape::with_degree;

/// The most layers that a fix moves into or out of a layout, keeping its shape.
const FEW_LAYERS: u64 = 16;

/// The series from which the multi-token-prediction layers may be in another stage than the loss.
const MTP_APART: u32 = 16;

static SYNTAX: Rule = Rule::new("layout-syntax");
static STAGES: Rule = Rule::new("layout-stages");
static ENDS: Rule = Rule::new("layout-ends");
static LAYER_COUNT: Rule = Rule::new("layout-layers");
static MTP: Rule = Rule::new("layout-mtp");

/// The stages, where a string lays them out and the job is not to have other `wanted` chunks.
pub(super) fn stages(
    review: &mut Review<'_>,
    args: &Args,
    wanted: Option<&Setting<u64>>,
) -> Result<Option<Stages>, Refusal> {
    if let Ok(Some(pattern)) = args.either::<String>(HYBRID_PATTERN, HYBRID_OVERRIDE).optional() {
        let split = hybrid_segments(&pattern.value);
        return Ok((split.len() > 1)
            .then(|| Stages { chunks: chunks(review, &pattern.origin, split.len()), split: Ok(split) }));
    }
    let layout = match args.given::<String>(LAYOUT) {
        Ok(Some(layout)) => layout,
        Ok(None) => return Ok(None),
        Err(missing) => {
            review.skip(&STAGES, &missing);
            return Ok(Some(Stages::unknown(missing)));
        }
    };
    let text = expand_layout(&layout.value).map_err(|TooLong| {
        Refusal::new(format!(
            "the layout expands to more than the {MOST_ITEMS} characters that pipeplan reads"
        ))
        .at(&layout.origin.span)
    })?;
    let split: Vec<u64> = text.split('|').map(|stage| stage.matches('t').count() as u64).collect();
    if let (Some(wanted), Some(pp)) = (wanted, review.job.pp.get())
        && wanted.value.saturating_mul(pp) != split.len() as u64
    {
        return Ok(None);
    }
    let origin = &layout.origin;
    if let Err(missing) = check_syntax(review, &layout, &text) {
        return Ok(Some(Stages::unknown(missing)));
    }
    let chunks = chunks(review, origin, split.len());
    let ends = fault(review, &ENDS, origin, &split, |_| {
        let is_right = text.trim_matches('|').strip_prefix('E').and_then(|rest| rest.strip_suffix('L'));
        let is_right = is_right.is_some_and(|inner| !inner.contains(['E', 'L']));
        Ok((!is_right).then(|| "does not start with its only E and end with its only L".to_owned()))
    });
    let mtp = fault(review, &MTP, origin, &split, |job| mtp_fault(job, args, &text));
    let layers = check_layers(review, origin, &split);
    Ok(Some(Stages { split: chunks.clone().and(ends).and(mtp).and(layers).map(|()| split), chunks }))
}

/// The layers of each segment of a hybrid pattern. What follows a `/` is multi-token prediction.
pub(super) fn hybrid_segments(pattern: &str) -> Vec<u64> {
    pattern.split('/').next().unwrap_or_default().split('|').map(|segment| segment.len() as u64).collect()
}

fn check_syntax(review: &mut Review<'_>, layout: &Setting<String>, text: &str) -> Result<(), Missing> {
    review.check_value(&SYNTAX, |report| {
        let Some(stray) = text.chars().find(|&c| !"EtmL|".contains(c)) else { return Ok(()) };
        let shown = if stray == ' ' { "a space".into() } else { format!("`{stray}`") };
        let finding =
            report.error(format!("{} holds {shown}, which is none of E, t, m, L and |", LAYOUT.name));
        finding.at(&layout.origin, "");
        if "\"'\\".contains(stray) {
            // The value is right as it is written, so a fix would only repeat it.
            finding.note("quotes inside a variable reach Megatron as characters; leave them out, or keep the flags in an array");
            return Err(Missing::after_error());
        }
        if "()*".contains(stray) {
            finding.note("(text)*n and x*n repeat, and groups do not nest");
        }
        let mend = |c: char| match c {
            'e' | 'l' => Some(c.to_ascii_uppercase()),
            'T' | 'M' => Some(c.to_ascii_lowercase()),
            _ => (!c.is_whitespace()).then_some(c),
        };
        finding.fix([LAYOUT.set(layout.value.chars().filter_map(mend).collect::<String>())], "");
        Err(Missing::after_error())
    })
}

fn chunks(review: &mut Review<'_>, origin: &Origin, stages: usize) -> Known<u64> {
    review.check_value(&STAGES, |report| {
        let (job, stages) = (report.job, stages as u64);
        let pp = job.pp.need()?;
        if stages.is_multiple_of(pp.value) {
            return Ok(Setting {
                value: stages / pp.value,
                origin: Origin { key: "chunks".into(), ..origin.clone() },
            });
        }
        let finding = report.error(format!(
            "{} has {}, which is not a multiple of {pp}",
            origin.key,
            count(stages, "stage")
        ));
        finding.at(origin, count(stages, "stage")).at(&pp.origin, "");
        let sizes = nearest_divisors(stages, pp.value).into_iter().filter(|&size| size > 1);
        finding.fix_first_of(
            sizes.map(|size| Proposal::new(with_degree(job, Key::Pp, size), "which keeps the stages")),
        );
        if let Some(layers) = job.layers.get() {
            split::propose(finding, job, layers, pp.value, ((stages + pp.value / 2) / pp.value).max(1));
        }
        Err(Missing::after_error())
    })
}

/// Reports what `find` says of the layout, with the same stages written anew as the fix.
fn fault(
    review: &mut Review<'_>,
    rule: &'static Rule,
    origin: &Origin,
    split: &[u64],
    find: impl FnOnce(&Job) -> Result<Option<String>, Missing>,
) -> Result<(), Missing> {
    let rewritten = LAYOUT.set(super::spell::layout(review, split));
    review.check_value(rule, |report| {
        let Some(clause) = find(report.job)? else { return Ok(()) };
        report.error(format!("{} {clause}", LAYOUT.name)).at(origin, "").fix([rewritten], "");
        Err(Missing::after_error())
    })
}

fn mtp_fault(job: &Job, args: &Args, text: &str) -> Result<Option<String>, Missing> {
    let (wanted, held) = (args.or::<u64>(MTP_LAYERS, 0)?, text.matches('m').count() as u64);
    if args.release < MTP_IN_LAYOUT {
        return Ok(
            (held > 0).then(|| format!("holds an m, which Megatron takes only from 0.{MTP_IN_LAYOUT}"))
        );
    }
    if held != wanted.value {
        return Ok(Some(format!("holds {held} m, but the job has {wanted}")));
    }
    let Some((before, after)) = text.split_once('m') else { return Ok(None) };
    let later_stages = after.matches('|').count() as u64;
    let clause = if after.contains('t') {
        "has a t after an m".into()
    } else if after.split('|').skip(1).any(|stage| stage.contains('m')) {
        "spreads its m over several stages".into()
    } else if args.release < MTP_APART
        && after.split_once('L').is_some_and(|(between, _)| between.contains('|'))
    {
        format!("has m in another stage than L, which Megatron takes only from 0.{MTP_APART}")
    } else if later_stages >= job.pp.need()?.value {
        format!("has m in stage {}, which is not its rank's last", before.matches('|').count())
    } else {
        return Ok(None);
    };
    Ok(Some(clause))
}

fn check_layers(review: &mut Review<'_>, origin: &Origin, split: &[u64]) -> Result<(), Missing> {
    review.check_value(&LAYER_COUNT, |report| {
        let (job, held) = (report.job, split.iter().sum::<u64>());
        let layers = job.layers.need()?;
        if held == layers.value {
            return Ok(());
        }
        let finding = report.error(format!(
            "{} holds {}, but the model has {layers}",
            LAYOUT.name,
            count(held, "layer")
        ));
        finding
            .at(origin, format!("{held} t in {}", count(split.len() as u64, "stage")))
            .at(&layers.origin, "");
        if held.abs_diff(layers.value) <= FEW_LAYERS {
            finding.fix_first_of([split::proposal(adjusted(split, layers.value))]);
        } else if let Some(pp) = job.pp.get() {
            split::propose(finding, job, layers.value, pp, (split.len() as u64 / pp).max(1));
        }
        Err(Missing::after_error())
    })
}

/// Adds a few layers to the lightest stages, or takes them from the heaviest. An end counts as one layer more.
fn adjusted(split: &[u64], layers: u64) -> Vec<u64> {
    let (mut split, held) = (split.to_vec(), split.iter().sum::<u64>());
    for _ in 0..held.abs_diff(layers) {
        let load = |&stage: &usize| {
            let is_end = stage == 0 || stage == split.len() - 1;
            (split[stage] + u64::from(is_end), is_end)
        };
        let stages = 0..split.len();
        let stage = match held < layers {
            true => stages.min_by_key(load),
            false => stages.filter(|&stage| split[stage] > 0).max_by_key(load),
        };
        let stage = stage.unwrap_or(0);
        split[stage] = if held < layers { split[stage] + 1 } else { split[stage] - 1 };
    }
    split
}
