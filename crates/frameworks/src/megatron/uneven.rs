//! Ranks with layer counts of their own: the two ends of a pipeline, and an encoder's ranks.

use pipeplan_diagnostics::words::{count, list};
use pipeplan_diagnostics::{Missing, Rule, Severity};
use pipeplan_job::{Finding, Known, Setting};

use super::args::Args;
use super::flags::*;
use super::split::{self, Stages, stage_count};
use crate::Review;

static POSITIVE: Rule = Rule::new("uneven-positive");
static LEFTOVER: Rule = Rule::new("uneven-leftover");
static MIDDLE: Rule = Rule::new("uneven-middle");
static ENDS_VPP: Rule = Rule::new("uneven-vpp");
static TWO_RANKS: Rule = Rule::new("uneven-two-ranks");
static ENCODER_RANKS: Rule = Rule::new("encoder-ranks");

/// The layers of each stage, given those of the first or the last rank.
pub(super) fn ends(
    review: &mut Review<'_>,
    args: &Args,
    layers: &Known<u64>,
    chunks: &Setting<u64>,
) -> Result<Vec<u64>, Missing> {
    let given = review.check_value(&LEFTOVER, |report| {
        Ok(([args.given::<i64>(FIRST)?, args.given(LAST)?], layers.clone()?, report.job.pp.need()?))
    });
    let (ends, layers, pp) = given?;
    let given: Vec<&Setting<i64>> = ends.iter().flatten().collect();
    let left = given.iter().fold(layers.value as i64, |left, end| left.saturating_sub(end.value));
    let ranks = pp.value as i64 - given.len() as i64;
    let named = list(&given, "and");
    let leave = format!("{named} {}", if given.len() == 1 { "leaves" } else { "leave" });
    let other_ranks = count(ranks.unsigned_abs(), "other rank");
    let fault = |rule: &Rule, message: String| Finding::new(rule, Severity::Error, message);
    let unnoticed = |message: String, is_refused: bool| {
        let mut finding = fault(&LEFTOVER, message);
        if !is_refused {
            finding.note(
                "Megatron does not refuse this: it builds stages that are not the model that you asked for",
            );
        }
        finding
    };
    let mut faults = Vec::from_iter(match given.iter().find(|end| end.value < 1) {
        Some(end) => Some(fault(&POSITIVE, format!("{end} is not above 0"))),
        None if ranks < 0 => Some(unnoticed(format!("{named} both describe the only rank of {pp}"), false)),
        None if left < 0 => Some(unnoticed(
            format!("{named} would take {} more than {layers}", count(left.unsigned_abs(), "layer")),
            false,
        )),
        None if (left == 0) != (ranks == 0) => Some(unnoticed(
            format!("{leave} {left} of the {} layers for {other_ranks}", layers.value),
            args.release >= 16,
        )),
        None if ranks > 0 && left % ranks != 0 => Some(fault(
            &MIDDLE,
            format!("{leave} {left} layers, which do not divide evenly over {other_ranks}"),
        )),
        None if ranks == 0 && given.len() == 2 && chunks.value > 1 => {
            let mut finding = fault(&TWO_RANKS, format!("{named} cannot go with {chunks} on {pp}"));
            finding.note("Megatron divides by the number of ranks between the two, which is 0");
            let each = |stage: u64| given[stage as usize % 2].value.unsigned_abs() / chunks.value;
            finding.fix_first_of([split::proposal(
                (0..stage_count(2, chunks.value)? as u64).map(each).collect(),
            )]);
            Some(finding)
        }
        None => None,
    });
    let middle = left.checked_div(ranks).filter(|_| faults.is_empty()).unwrap_or(0);
    let counts = given.iter().map(|end| end.value).chain([middle]);
    if let Some(odd) = counts.into_iter().find(|&layers| layers > 0 && layers % chunks.value as i64 != 0) {
        faults.push(fault(
            &ENDS_VPP,
            format!("{chunks} does not divide a rank's {}", count(odd.unsigned_abs(), "layer")),
        ));
    }
    for finding in &mut faults {
        given.iter().for_each(|end| _ = finding.at(&end.origin, ""));
        finding.at(&chunks.origin, "").at(&layers.origin, "").at(&pp.origin, "");
        split::propose(finding, &review.job, layers.value, pp.value, chunks.value);
    }
    if !faults.is_empty() {
        review.findings.extend(faults);
        return Err(Missing::after_error());
    }
    let of_stage = |stage: u64| match (&ends, stage % pp.value) {
        ([Some(first), _], 0) => first.value,
        ([_, Some(last)], rank) if rank == pp.value - 1 => last.value,
        _ => middle,
    };
    let stages = 0..stage_count(pp.value, chunks.value)? as u64;
    Ok(stages.map(|stage| of_stage(stage).unsigned_abs() / chunks.value).collect())
}

/// The stages of a pipeline whose first ranks hold an encoder.
pub(super) fn encoder_decoder(review: &mut Review<'_>, args: &Args) -> Option<Stages> {
    let ranks = |flag: &Flag| args.given::<u64>(flag).ok().flatten().filter(|ranks| ranks.value > 0);
    let further = ranks(ENCODER_PP);
    let encoder = further.clone().or(ranks(SPLIT_RANK).filter(|_| review.job.pp.get() > Some(1_u64)))?;
    if let (Some(further), Ok(pp)) = (&further, review.job.pp.need()) {
        review.job.pp.set(&Ok(Setting::derived("pipeline ranks", pp.value + further.value)));
    }
    let split = review.check_value(&ENCODER_RANKS, |report| {
        let pp = report.job.pp.need()?;
        stage_count(pp.value, 1)?;
        let layers = match args.given::<u64>(DECODER_LAYERS)? {
            Some(decoder) => {
                [args.either(ENCODER_LAYERS, LAYERS).or_missing(Missing::after_error())?, decoder]
            }
            // A vision encoder has no transformer layers among these flags.
            None if further.is_some() => [Setting::derived("encoder layers", 0), report.job.layers.need()?],
            None => [report.job.layers.need()?, report.job.layers.need()?],
        };
        let mut split = vec![];
        for (layers, ranks) in layers.iter().zip([encoder.value, pp.value.saturating_sub(encoder.value)]) {
            if ranks == 0 || ranks > pp.value || !layers.value.is_multiple_of(ranks) {
                report
                    .error(format!(
                        "{layers} does not divide evenly over the {} that {encoder} gives it",
                        count(ranks, "rank")
                    ))
                    .at(&layers.origin, "")
                    .at(&encoder.origin, "");
                return Err(Missing::after_error());
            }
            split.extend((0..ranks).map(|_| layers.value / ranks));
        }
        Ok(split)
    });
    Some(Stages { chunks: Ok(Setting::derived("chunks", 1)), split })
}
