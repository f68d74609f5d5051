//! `check`: does the job run?

use std::sync::Arc;

use pipeplan_core::Executor;
use pipeplan_formats::{FORMAT, Inputs, measured_scenario, read, schedule_csv};
use pipeplan_job::words::list;
use pipeplan_job::{Facts, Finding, Key, Refusal, Review, Skipped};
use serde::Serialize;

use crate::evaluate::{Evaluation, Run, evaluate};
use crate::predict::{Forecast, check_floor};
use crate::{Export, Memory, Report, View, ZeroEstimate, fixes, pictures, text};

/// The verdict on a job.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The version of this document.
    pub format: u32,
    /// Whether no check found an error.
    pub valid: bool,
    /// The rules that were applied, as `name@release`.
    pub framework: Option<String>,
    /// The schedule, by pipeplan's name.
    pub schedule: Option<String>,
    /// What is wrong or worth knowing, errors first.
    pub findings: Vec<Finding>,
    /// The checks that lacked a value.
    pub skipped: Vec<Skipped>,
    /// The layout, given or derived.
    pub layout: Layout,
    /// With a model and a GPU, whether every rank's peak fits in its memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fits: Option<bool>,
    /// With a model and a GPU, the fullest rank's memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Memory>,
    /// With a model under ZeRO-2 or ZeRO-3, DeepSpeed's own estimate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zero_estimate: Option<ZeroEstimate>,
    #[serde(skip)]
    pub(crate) run: Option<Run>,
    #[serde(skip)]
    pub(crate) forecast: Option<Arc<Forecast>>,
}

/// Degrees of parallelism and batch sizes. What could not be worked out is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is the setting of the same name")]
pub struct Layout {
    pub gpus: Option<u64>,
    pub dp: Option<u64>,
    pub tp: Option<u64>,
    pub pp: Option<u64>,
    pub cp: Option<u64>,
    pub ep: Option<u64>,
    pub microbatches: Option<u64>,
    pub accum: Option<u64>,
    pub micro_batch: Option<u64>,
    pub global_batch: Option<u64>,
    pub chunks: Option<u64>,
    pub layers_per_stage: Option<Vec<u64>>,
}

impl Layout {
    pub(crate) fn of(facts: &Facts) -> Self {
        Self {
            gpus: facts.get(Key::Gpus),
            dp: facts.get(Key::Dp),
            tp: facts.get(Key::Tp),
            pp: facts.get(Key::Pp),
            cp: facts.get(Key::Cp),
            ep: facts.get(Key::Ep),
            microbatches: facts.get(Key::Microbatches),
            accum: facts.get(Key::Accum),
            micro_batch: facts.get(Key::MicroBatch),
            global_batch: facts.get(Key::GlobalBatch),
            chunks: facts.get(Key::Chunks),
            layers_per_stage: facts.get(Key::LayersPerStage),
        }
    }
}

/// Says whether a job runs, and if not, why and what would.
pub fn check(inputs: &Inputs) -> Result<Check, Refusal> {
    let job = read(inputs)?;
    let mut executor = Executor::new();
    let mut evaluation = evaluate(&job, &mut executor)?;
    check_floor(&mut evaluation.review, &mut executor);
    if evaluation.review.checked == 0 && evaluation.review.passes() {
        return Err(nothing_checked(&evaluation.review));
    }
    Ok(Check::new(evaluation, &mut executor))
}

fn nothing_checked(review: &Review<'_>) -> Refusal {
    let mut refusal = Refusal::new("no check could run, so pipeplan cannot tell whether this job does");
    refusal.help = text::wants(&review.skipped)
        .map(|(need, rules)| format!("{need}, to check {}", list(rules, "and")))
        .collect();
    refusal
}

impl Check {
    pub(crate) fn new(evaluation: Evaluation<'_>, executor: &mut Executor) -> Self {
        let findings = fixes::checked(&evaluation, executor);
        let Evaluation { review, run, forecast } = evaluation;
        let forecast = forecast.ok();
        let mut layout = Layout::of(&review.facts);
        layout.chunks = run.as_ref().map(|run| run.schedule.chunks().into()).or(layout.chunks);
        Self {
            format: FORMAT,
            valid: review.passes(),
            framework: review.framework(),
            schedule: review
                .order
                .as_ref()
                .map(|order| order.name().to_owned())
                .ok()
                .or(review.facts.get(Key::Schedule)),
            findings,
            fits: forecast.as_deref().map(Forecast::fits),
            memory: forecast.as_deref().map(|forecast| Memory::of(forecast, &review)),
            zero_estimate: ZeroEstimate::of(&review),
            forecast,
            skipped: review.skipped,
            layout,
            run,
        }
    }

    /// The first error.
    pub(crate) fn failure(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.is_error())
    }
}

impl Report for Check {
    fn valid(&self) -> bool {
        self.valid
    }

    fn findings(&self) -> Vec<&Finding> {
        self.findings.iter().collect()
    }

    fn text(&self) -> String {
        text::check(self)
    }

    fn export(&self, export: Export, view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        match (export, &self.run) {
            (Export::Picture(format), _) => pictures::timelines(&[self], format, view),
            (Export::Dot, Some(run)) => pictures::dot(run),
            (Export::Csv, Some(run)) if run.summary.is_some() => {
                let name = self.schedule.as_deref().unwrap_or_default();
                schedule_csv(name, &run.schedule).map(|text| Some(text.into_bytes()))
            }
            (Export::Toml, Some(Run { measured: Some(run), .. })) => {
                Ok(Some(measured_scenario(run).into_bytes()))
            }
            (Export::Toml, Some(_)) => Err(export.refuse("a job without traces")),
            (Export::Dot | Export::Csv | Export::Toml, _) => Ok(None),
            _ => Err(export.refuse("one job")),
        }
    }
}
