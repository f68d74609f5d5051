//! The cheapest changes that make a job fit. The cost model's bounds screen them, and a whole evaluation of the
//! edited job decides.

use pipeplan_core::{Executor, Placement, Rank};
use pipeplan_cost::{Backwards, Estimator, Fit, Partition, Workload};
use pipeplan_diagnostics::Role;
use pipeplan_diagnostics::words::count;
use pipeplan_frameworks::{Documents, Review, freedom, spell_fully};
use pipeplan_job::{Edit, Fix, Key};

use super::adjustments::{Adjustment, adjusted, changes, gpus, options};
use super::limits::{MOST_SHOWN, in_text, raised_errors};
use crate::{Editor, Forecast, Run, evaluate, fits, gib};

/// Up to this many settings change together; one more only if nothing else fits.
const USUAL_ADJUSTMENTS: usize = 3;
/// Whole evaluations for each number of settings.
const MOST_TRIES: usize = 24;
/// The same where each must search for its schedule.
const MOST_SEARCHES: usize = 4;
/// Stages costed in all, which bounds the time on a very deep pipeline.
const MOST_STAGES_SCREENED: u64 = 300_000;
/// What one more changed setting, a close call and each doubling of the GPUs count as, in GPU time.
const ADJUSTMENT_COST: f64 = 1.03;
const CLOSE_COST: f64 = 1.25;
const DOUBLING_COST: f64 = 2.0;

struct Search<'s> {
    review: &'s Review<'s>,
    forecast: &'s Forecast,
    /// The activations that each rank holds now.
    held: Vec<f64>,
    stages_left: u64,
}

struct Remedy {
    cost: f64,
    adjustments: Vec<Adjustment>,
    fit: Fit,
    fix: Fix,
}

/// Checked fixes, cheapest first. Each try takes one of `tries`.
pub(super) fn remedies(
    review: &Review<'_>,
    forecast: &Forecast,
    run: Option<&Run>,
    tries: &mut impl Iterator,
    editor: &Editor<'_>,
    executor: &mut Executor,
) -> Vec<Fix> {
    let ranks = run.and_then(|run| run.summary.as_ref()).map(|summary| summary.ranks.as_slice());
    let held = ranks.unwrap_or_default().iter().map(|rank| rank.peak_activations).collect();
    let mut search = Search { review, forecast, held, stages_left: MOST_STAGES_SCREENED };
    let options = options(
        &forecast.workload,
        freedom(review).splits_layers,
        review.order.as_ref().ok().is_none_or(|order| order.name() == "1f1b"),
    );
    let mut found: Vec<Remedy> = Vec::new();
    for size in 1..=USUAL_ADJUSTMENTS + 1 {
        if size > USUAL_ADJUSTMENTS && !found.is_empty() {
            break;
        }
        let is_new = |found: &[Remedy], adjustments: &[Adjustment]| {
            !found.iter().any(|remedy| remedy.covers(adjustments))
        };
        let mut screened = Vec::new();
        combine(&options, size, &mut Vec::new(), &mut |adjustments| {
            screened.extend(is_new(&found, adjustments).then(|| search.screen(adjustments)).flatten());
        });
        screened.sort_by(|one, other| one.0.total_cmp(&other.0));
        let mut budget =
            (0..if review.search.is_some() { MOST_SEARCHES } else { MOST_TRIES }).zip(tries.by_ref());
        for (least_cost, adjustments, after) in screened {
            if found.get(MOST_SHOWN - 1).is_some_and(|last| last.cost <= least_cost) {
                break;
            }
            let Some(edits) = search.spell(&adjustments, &after).filter(|_| is_new(&found, &adjustments))
            else {
                continue;
            };
            if budget.next().is_none() {
                break;
            }
            found.extend(search.attempt(adjustments, &edits, &review.docs.edited(&edits), executor));
            found.sort_by(|one, other| one.cost.total_cmp(&other.cost));
        }
    }
    let written = |Remedy { adjustments, fix, .. }| {
        let edits = fix.edits.clone();
        in_text(editor, &edits, Some(fix), |docs| {
            Some(search.attempt(adjustments, &edits, docs, executor)?.fix)
        })
    };
    found.into_iter().filter_map(written).take(MOST_SHOWN).collect()
}

/// Visits every way to add `size` adjustments of different settings.
fn combine(
    options: &[Vec<Adjustment>],
    size: usize,
    adjustments: &mut Vec<Adjustment>,
    visit: &mut impl FnMut(&[Adjustment]),
) {
    if size == 0 {
        return visit(adjustments);
    }
    for (index, option) in options.iter().enumerate() {
        for &adjustment in option {
            adjustments.push(adjustment);
            combine(&options[index + 1..], size - 1, adjustments, visit);
            adjustments.pop();
        }
    }
}

impl Remedy {
    /// Whether `adjustments` would only be more of the same.
    fn covers(&self, adjustments: &[Adjustment]) -> bool {
        let has = |(key, _): &Adjustment| adjustments.iter().any(|(other, _)| other == key);
        self.fit == Fit::Comfortable && self.adjustments.iter().all(has)
    }
}

impl Search<'_> {
    /// The workload after these adjustments with the least that it can cost, unless it clearly does not fit.
    fn screen(&mut self, adjustments: &[Adjustment]) -> Option<(f64, Vec<Adjustment>, Workload)> {
        let after = adjusted(&self.forecast.workload, adjustments)?;
        let (pp, microbatches) = (after.layout.pp, f64::from(after.layout.microbatches));
        self.stages_left = self.stages_left.checked_sub(pp.into())?;
        let layers = Partition::even_layers(after.model.layers, pp, false);
        let adjusts = |wanted| adjustments.iter().any(|&(key, _)| key == wanted);
        let reshaped = adjusts(Key::Pp) || adjusts(Key::Schedule);
        let even = reshaped.then(|| Partition::new(&layers, Placement::Linear, pp));
        let estimator = Estimator::new(&after);
        let pipeline = estimator.pipeline(even.as_ref().unwrap_or(&self.forecast.partition));
        let before = f64::from(self.forecast.workload.layout.microbatches);
        let holds_all = before > 1.0 && self.held.last() == Some(&before) && !adjusts(Key::Schedule);
        let holding = |rank: Rank| match self.held.get(rank.index()) {
            _ if holds_all => microbatches,
            Some(&held) if !reshaped => held.min(microbatches),
            _ => f64::from(pp - rank.0).min(microbatches),
        };
        let fit = after.fit(pipeline.least_peak_bytes_holding(holding));
        let cost = self.cost(adjustments, &after, pipeline.least_step_time(Backwards::Any).as_ms(), fit);
        self.is_better(fit).then(|| (cost, adjustments.to_vec(), after.clone()))
    }

    fn is_better(&self, fit: Fit) -> bool {
        fit < self.forecast.prediction.fit.min(Fit::Borderline)
    }

    fn cost(&self, adjustments: &[Adjustment], after: &Workload, step_ms: f64, fit: Fit) -> f64 {
        let more = gpus(&after.layout) as f64 / gpus(&self.forecast.workload.layout) as f64;
        let close = if fit == Fit::Close { CLOSE_COST } else { 1.0 };
        step_ms
            * more
            * DOUBLING_COST.powf(more.log2())
            * close
            * ADJUSTMENT_COST.powi(adjustments.len() as i32)
    }

    /// A flag of pipeplan's does not split a model that the framework's own files have no key to split.
    fn spell(&self, adjustments: &[Adjustment], after: &Workload) -> Option<Vec<Edit>> {
        let (docs, edits) = (
            self.review.docs,
            spell_fully(self.review, &changes(&self.review.job, adjustments, &after.layout)),
        );
        let is_foreign = |edit: &Edit| {
            let splits = [
                Key::Tp,
                Key::Pp,
                Key::Cp,
                Key::Ep,
                Key::ZeroStage,
                Key::SequenceParallel,
                Key::OffloadOptimizer,
                Key::OffloadParams,
            ];
            let unstated =
                Key::named(&edit.key).is_some_and(|key| splits.contains(&key) && docs.stated(key).is_none());
            edit.role == Role::Flags && unstated && docs.has_native()
        };
        (!edits.is_empty() && !edits.iter().any(is_foreign)).then_some(edits)
    }

    fn attempt(
        &self,
        adjustments: Vec<Adjustment>,
        edits: &[Edit],
        docs: &Documents,
        executor: &mut Executor,
    ) -> Option<Remedy> {
        let after = evaluate(docs, executor).ok()?;
        let Forecast { workload, prediction, timed, .. } = after.forecast.as_deref().ok()?;
        let is_open = fits(&after.review, after.forecast.as_deref()).is_err();
        let (on_host, before) = (workload.offloaded_bytes(), self.forecast.workload.offloaded_bytes());
        if !self.is_better(prediction.fit)
            || is_open
            || (on_host > before && !workload.suits_its_host())
            || raised_errors(self.review, &after.review).next().is_some()
        {
            return None;
        }
        let close = if prediction.fit == Fit::Close { ", a close call" } else { "" };
        let mut reason = format!("which peaks at {}{close}", gib(prediction.peak_bytes()));
        let (total, step_ms) = (gpus(&workload.layout), prediction.step_time.as_ms());
        if total != gpus(&self.forecast.workload.layout) {
            reason += &format!(" on {}", count(total, "GPU"));
        }
        if on_host > before {
            reason += &format!(" and takes {} on each host", gib(on_host));
        }
        if *timed && after.run.is_some() {
            let change = step_ms / self.forecast.prediction.step_time.as_ms() - 1.0;
            reason += &format!(" (step {step_ms:.0} ms, {:+.0}%)", 100.0 * change);
        }
        let fix = Fix::new(edits.to_vec(), &reason, after.review.passes(), None);
        Some(Remedy {
            cost: self.cost(&adjustments, workload, step_ms, prediction.fit),
            adjustments,
            fit: prediction.fit,
            fix,
        })
    }
}
