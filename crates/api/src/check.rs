//! `check`: does the job run?

use std::sync::Arc;

use pipeplan_core::Executor;
use pipeplan_formats::{FORMAT, Inputs, Reader, measured_scenario, schedule_csv};
use pipeplan_job::{Facts, Finding, Job, Key, Refusal, Skipped, Unmodelled};
use serde::Serialize;

use crate::asked::{Sources, answer};
use crate::evaluate::{Evaluation, Run, evaluate};
use crate::predict::{self, Forecast, check_floor};
use crate::verdict::open_start;
use crate::{
    Export, GpuCounts, JobVerdict, Memory, Report, Undecided, Verdict, View, ZeroEstimate, fixes, jobs,
    pictures, text,
};

/// The verdict on a job.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The version of this document.
    pub format: u32,
    /// Whether the job is known to run.
    #[serde(skip)]
    pub valid: bool,
    /// Whether it runs, fails, or leaves a question open.
    #[serde(rename = "valid")]
    pub verdict: Verdict,
    /// The questions that stay open, unless the job fails anyway.
    pub undecided: Vec<Undecided>,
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
    /// Where a script starts several jobs, the verdict on each. The other figures are the first one's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<JobVerdict>,
    /// Where a launch leaves its GPU count open, the counts on which it would start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would_run_on: Option<GpuCounts>,
    /// The settings that move time or memory and that a prediction leaves out.
    pub unmodelled: Vec<Unmodelled>,
    /// Whether every rank's peak fits in the GPU's memory; none without a GPU, or if that is not established.
    pub fits: Option<bool>,
    /// With a model and a GPU, the fullest rank's memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Memory>,
    /// With a model under ZeRO-2 or ZeRO-3, DeepSpeed's own estimate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zero_estimate: Option<ZeroEstimate>,
    #[serde(skip)]
    pub(crate) sources: Sources,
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
    let (check, sources) = answer(inputs, |job, reader| {
        let mut executor = Executor::new();
        let mut check = Check::of(job, true, &mut executor)?;
        check.cover_script(inputs, job, reader, &mut executor);
        Ok(check)
    })?;
    Ok(Check { sources, ..check })
}

impl Check {
    pub(crate) fn of(job: &Job, with_fixes: bool, executor: &mut Executor) -> Result<Self, Refusal> {
        let mut evaluation = evaluate(job, executor)?;
        check_floor(&mut evaluation.review, executor);
        let findings = if with_fixes {
            fixes::checked(&evaluation, executor)
        } else {
            evaluation.review.findings.clone()
        };
        Ok(Self::with_findings(evaluation, findings))
    }

    /// Judges the script's other jobs too, unless one is picked.
    pub(crate) fn cover_script(
        &mut self,
        inputs: &Inputs,
        job: &Job,
        reader: &Reader<'_>,
        executor: &mut Executor,
    ) {
        match inputs.launch {
            Some(_) => self.findings.extend(jobs::only_one(job)),
            None => jobs::judge_all(self, job, reader, executor),
        }
    }

    /// Settles the verdict from the findings and the open questions.
    pub(crate) fn decide(&mut self) {
        self.verdict = Verdict::of(self.failure().is_some(), &self.undecided);
        self.valid = self.verdict == Verdict::Runs;
        if self.verdict == Verdict::Fails {
            self.undecided.clear();
        }
    }

    pub(crate) fn new(evaluation: Evaluation<'_>, executor: &mut Executor) -> Self {
        let findings = fixes::checked(&evaluation, executor);
        Self::with_findings(evaluation, findings)
    }

    fn with_findings(evaluation: Evaluation<'_>, findings: Vec<Finding>) -> Self {
        let Evaluation { review, run, forecast } = evaluation;
        let fits = predict::fits(&review, forecast.as_deref());
        let mut undecided = open_start(&review);
        let would_run_on = GpuCounts::of(&review, &undecided).filter(|_| review.passes());
        undecided.extend(
            fits.clone().err().filter(|open| {
                open.flag.is_none() || undecided.iter().all(|listed| listed.flag != open.flag)
            }),
        );
        undecided.retain(|_| review.passes());
        let verdict = Verdict::of(!review.passes(), &undecided);
        let forecast = forecast.ok();
        let mut layout = Layout::of(&review.facts);
        layout.chunks = run.as_ref().map(|run| run.schedule.chunks().into()).or(layout.chunks);
        Self {
            format: FORMAT,
            valid: verdict == Verdict::Runs,
            verdict,
            undecided,
            would_run_on,
            jobs: vec![],
            sources: Sources::default(),
            framework: review.framework(),
            schedule: review
                .order
                .as_ref()
                .map(|order| order.name().to_owned())
                .ok()
                .or(review.facts.get(Key::Schedule)),
            findings,
            fits: fits.unwrap_or_default(),
            memory: forecast.as_deref().map(|forecast| Memory::of(forecast, &review)),
            zero_estimate: ZeroEstimate::of(&review),
            forecast,
            skipped: review.skipped,
            unmodelled: review.unmodelled,
            layout,
            run,
        }
    }

    /// Adds a question that stays open.
    pub(crate) fn leave_open(&mut self, open: Undecided) {
        let is_listed = self.undecided.iter().any(|listed| open.flag.is_some() && listed.flag == open.flag);
        self.undecided.extend((!is_listed).then_some(open));
        self.decide();
    }

    /// The first error.
    pub(crate) fn failure(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.is_error())
    }
}

impl Report for Check {
    fn sources(&self) -> Option<&Sources> {
        Some(&self.sources)
    }

    fn verdict(&self) -> Verdict {
        self.verdict
    }

    fn findings(&self) -> Vec<&Finding> {
        self.findings.iter().collect()
    }

    fn full_text(&self) -> String {
        text::check(self)
    }

    fn export(&self, export: Export, view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        match (export, &self.run) {
            (Export::Picture(format), _) => pictures::timelines(&[self], format, view),
            (Export::Dot, Some(run)) => pictures::dot(run),
            (Export::Csv, Some(run)) if run.summary.is_some() => {
                let name = self.schedule.as_deref().unwrap_or_default();
                schedule_csv(name, &run.schedule, run.loader).map(|text| Some(text.into_bytes()))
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
