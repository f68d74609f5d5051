//! The result of `check`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pipeplan_cost::Model;
use pipeplan_diagnostics::{EditedFile, Secrets};
use pipeplan_evaluate::{
    Evaluation, Forecast, GpuCounts, Run, Undecided, Verdict, fits, open_measurement, open_start,
};
use pipeplan_frameworks::rules_applied;
use pipeplan_job::{FORMAT, Finding, Fix, Job, Skipped, Unmodelled};
use pipeplan_syntax::Files;
use serde::Serialize;

use crate::{Measurement, Memory, Patch, ZeroEstimate};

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
    /// With a model, all of its weights, tied ones once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters: Option<u64>,
    /// With LoRA, the weights of the adapters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trainable_parameters: Option<u64>,
    /// With a model and a GPU, the range in which four in five real runs of this kind would peak.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_memory_range_bytes: Option<[u64; 2]>,
    /// With a model and a GPU, the fullest rank's memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Memory>,
    /// With a model under ZeRO-2 or ZeRO-3, DeepSpeed's own estimate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zero_estimate: Option<ZeroEstimate>,
    /// What a log or `[measured]` says that a real run took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured: Option<Measurement>,
    #[serde(skip)]
    #[doc(hidden)]
    pub sources: Sources,
    #[serde(skip)]
    #[doc(hidden)]
    pub run: Option<Run>,
    #[serde(skip)]
    #[doc(hidden)]
    pub forecast: Option<Arc<Forecast>>,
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
    pub(crate) fn of(job: &Job) -> Self {
        Self {
            gpus: job.gpus.get(),
            dp: job.dp.get(),
            tp: job.tp.get(),
            pp: job.pp.get(),
            cp: job.cp.get(),
            ep: job.ep.get(),
            microbatches: job.microbatches.get(),
            accum: job.accum.get(),
            micro_batch: job.micro_batch.get(),
            global_batch: job.global_batch.get(),
            chunks: job.chunks.get(),
            layers_per_stage: job.layers_per_stage.get(),
        }
    }
}

impl Check {
    /// A job that fails on this one finding, and of which nothing else is known.
    #[doc(hidden)]
    pub fn failed(schedule: String, finding: Finding) -> Self {
        Self {
            format: FORMAT,
            valid: false,
            verdict: Verdict::Fails,
            undecided: vec![],
            framework: None,
            schedule: Some(schedule),
            findings: vec![finding],
            skipped: vec![],
            layout: Layout::default(),
            jobs: vec![],
            would_run_on: None,
            unmodelled: vec![],
            fits: None,
            parameters: None,
            trainable_parameters: None,
            peak_memory_range_bytes: None,
            memory: None,
            zero_estimate: None,
            measured: None,
            sources: Sources::default(),
            run: None,
            forecast: None,
        }
    }

    /// Settles the verdict from the findings and the open questions.
    #[doc(hidden)]
    pub fn decide(&mut self) {
        self.verdict = Verdict::of(self.failure().is_some(), &self.undecided);
        self.valid = self.verdict == Verdict::Runs;
        if self.verdict == Verdict::Fails {
            self.undecided.clear();
        }
    }

    /// The verdict on an evaluated job, whose findings with their fixes are these.
    #[doc(hidden)]
    pub fn new(evaluation: Evaluation<'_>, findings: Vec<Finding>) -> Self {
        let Evaluation { review, run, forecast } = evaluation;
        let fits = fits(&review, forecast.as_deref());
        let mut undecided = open_start(&review);
        let would_run_on = GpuCounts::of(&review, &undecided).filter(|_| review.passes());
        undecided.extend(
            fits.clone().err().filter(|open| {
                open.flag.is_none() || undecided.iter().all(|listed| listed.flag != open.flag)
            }),
        );
        undecided.extend(open_measurement(&review));
        undecided.retain(|_| review.passes());
        let verdict = Verdict::of(!review.passes(), &undecided);
        let (forecast, model) = (forecast.ok(), Model::shape(&review.job).ok());
        let mut layout = Layout::of(&review.job);
        layout.chunks = run.as_ref().map(|run| run.schedule.chunks().into()).or(layout.chunks);
        if let Some(run) = run.as_ref().filter(|run| run.real_steps.is_some()) {
            let count = Some(run.schedule.microbatches().into());
            if count != layout.microbatches {
                // Under a budget of tokens, a micro-batch has no fixed count of samples.
                (layout.microbatches, layout.micro_batch, layout.accum) = (count, None, None);
            }
        }
        Self {
            format: FORMAT,
            valid: verdict == Verdict::Runs,
            verdict,
            undecided,
            would_run_on,
            jobs: vec![],
            sources: Sources::default(),
            framework: rules_applied(&review),
            schedule: review
                .order
                .as_ref()
                .map(|order| order.name().to_owned())
                .ok()
                .or(review.job.schedule.get()),
            findings,
            fits: fits.unwrap_or_default(),
            parameters: model.as_ref().map(Model::parameters),
            trainable_parameters: model.and_then(|model| model.trainable_parameters(&review.job)),
            peak_memory_range_bytes: forecast.as_deref().map(Forecast::peak_range),
            memory: forecast.as_deref().map(|forecast| Memory::of(forecast, &review)),
            zero_estimate: ZeroEstimate::of(&review),
            measured: Measurement::of(&review),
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

    /// The files as one of its fixes leaves them. None if that fix is left to the user.
    pub fn patch(&self, fix: &Fix) -> Option<Patch> {
        (!fix.rewrite.files.is_empty()).then(|| self.sources.patch(fix.rewrite.files.clone()))
    }

    /// The first error.
    pub fn failure(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.is_error())
    }
}

/// The verdict on one of a script's jobs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct JobVerdict {
    /// Its number, which `--launch` takes.
    pub launch: usize,
    /// Whether it runs.
    #[serde(rename = "valid")]
    pub verdict: Verdict,
    /// Its layout.
    pub layout: Layout,
}

/// What a result was made from.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// The first file that was named, which stands for the job where a finding has no place.
    pub first: Option<PathBuf>,
    /// The files that were read, which no output may replace.
    pub paths: Vec<PathBuf>,
    /// What no output may repeat.
    pub secrets: Secrets,
    /// Where they were read from.
    pub files: Files,
}

impl Sources {
    /// These edited files of theirs as a patch.
    pub fn patch(&self, files: Vec<EditedFile>) -> Patch {
        Patch { files, secrets: self.secrets.clone(), working_directory: self.files.identity(Path::new(".")) }
    }
}
