//! The figures of one search.

use pipeplan_evaluate::{Evaluation, fits};
use pipeplan_job::Search;
use pipeplan_search::optimize::{Objective, Optimized};
use serde::Serialize;

use super::baseline::{Alternative, Baseline, Relation};

/// What was searched for, and how the result compares.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SearchFigures {
    /// The field that was minimised: `step_time_ms`, or `longest_span_ms` where steps overlap.
    pub objective: &'static str,
    /// Its value. With a model and a GPU, this and the times below are the schedule's alone, without the
    /// gradient reduction and the optimizer step.
    pub objective_ms: f64,
    /// Where the stages lie.
    pub placement: &'static str,
    /// The limit on each rank's activations.
    pub max_activations: f64,
    /// No schedule with this placement and limit has a lower objective.
    pub lower_bound_ms: f64,
    /// Objective / lower bound - 1. At 0 the schedule is optimal.
    pub gap: f64,
    /// If `--reorder` found a better order of the micro-batches, the place in `--microbatch-scale` of each one that
    /// the schedule runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub microbatch_order: Option<Vec<usize>>,
    /// The schedule that the job names or spells out, if it does and that runs.
    pub current: Option<Baseline>,
    /// 1F1B on the same model, whether or not it keeps to the limit.
    pub one_f_one_b: Option<Baseline>,
    /// The fastest built-in schedule with this placement and limit.
    pub best_builtin: Option<Baseline>,
    /// A built-in schedule within the limit that another placement makes faster than the result.
    pub faster_placement: Option<Baseline>,
}

/// The result under one limit of a list.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FrontierPoint {
    /// When the last action ends. With a model and a GPU, the whole optimizer step.
    pub step_time_ms: f64,
    /// The longest first start to last end of any rank.
    pub longest_span_ms: f64,
    /// Idle time / (pp x step time).
    pub bubble_ratio: f64,
    /// The highest peak of any rank.
    pub peak_activations: f64,
    /// With a model and a GPU, the most that any GPU has allocated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_memory_bytes: Option<u64>,
    /// Whether that fits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fits: Option<bool>,
    /// The limit, the bound and the gains.
    #[serde(flatten)]
    pub search: SearchFigures,
}

impl FrontierPoint {
    /// The figures of a schedule that was found under `limit`.
    #[doc(hidden)]
    pub fn new(
        found: &Optimized,
        evaluation: &Evaluation<'_>,
        search: &Search,
        limit: f64,
        objective: Objective,
        alternatives: &[Alternative],
    ) -> Self {
        let forecast = evaluation.forecast.as_deref();
        let time = objective.of(&found.summary);
        let first = |wanted: &dyn Fn(&Alternative) -> bool| {
            alternatives
                .iter()
                .find(|alternative| wanted(alternative))
                .map(|alternative| alternative.beside(time))
        };
        let search = SearchFigures {
            objective: if objective == Objective::StepTime { STEP_TIME } else { "longest_span_ms" },
            objective_ms: time.as_ms(),
            placement: search.placement.name(),
            max_activations: limit,
            lower_bound_ms: found.lower_bound.as_ms(),
            gap: (time - found.lower_bound).0 as f64 / found.lower_bound.0.max(1) as f64,
            microbatch_order: found.microbatch_order.clone(),
            current: first(&|alternative| alternative.relation == Relation::Current),
            one_f_one_b: first(&|alternative| alternative.name == "1f1b"),
            best_builtin: first(&|alternative| {
                alternative.relation == Relation::SamePlacement && alternative.fits(limit)
            }),
            faster_placement: first(&|alternative| {
                alternative.relation == Relation::OtherPlacement
                    && alternative.fits(limit)
                    && alternative.time < time
            }),
        };
        let predicted =
            forecast.ok().filter(|forecast| forecast.timed).map(|forecast| forecast.prediction.step_time);
        Self {
            step_time_ms: predicted.unwrap_or(found.summary.step_time).as_ms(),
            peak_memory_bytes: forecast.ok().map(|forecast| forecast.prediction.peak_bytes().0),
            fits: fits(&evaluation.review, forecast).unwrap_or_default(),
            longest_span_ms: found.summary.longest_span().as_ms(),
            bubble_ratio: found.summary.bubble_ratio(),
            peak_activations: found.summary.peak_activations(),
            search,
        }
    }
}

pub(crate) const STEP_TIME: &str = "step_time_ms";
