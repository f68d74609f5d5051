//! A layout's figures, from the same evaluation that `simulate` makes.

use pipeplan_core::Executor;
use pipeplan_cost::{Fit, Recompute, Recomputed};
use pipeplan_diagnostics::{Refusal, Rewrite};
use pipeplan_evaluate::evaluate;
use pipeplan_evaluate::layouts::refusal;
use pipeplan_frameworks::Documents;
use pipeplan_job::{Finding, Key, Unmodelled};
use serde::Serialize;

use crate::{Layout, Words};

/// One layout, with its figures and its settings.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// Its degrees, batch and split.
    pub layout: Layout,
    /// Its schedule, by pipeplan's name.
    pub schedule: String,
    /// `none`, `selective` or `full`.
    pub recompute: &'static str,
    /// What selective recomputation repeats.
    pub recompute_modules: Vec<&'static str>,
    /// Its ZeRO stage.
    pub zero_stage: u32,
    /// The GPUs that share one copy of the state, if not all peers do.
    pub shard_size: Option<u32>,
    /// What it keeps on the host: `none`, `optimizer`, or `all` with the weights.
    pub offload: &'static str,
    /// The host memory that this takes on each node.
    pub host_memory_bytes: u64,
    /// One optimizer step.
    pub step_time_ms: f64,
    /// Of the whole job.
    pub tokens_per_second: f64,
    /// With `--tokens`, how long training takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub days: Option<f64>,
    /// With `--tokens`, the hours of all GPUs together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_hours: Option<f64>,
    /// Model FLOPs over the data sheet's peak.
    pub mfu: f64,
    /// Idle time / (pp x the schedule's time).
    pub bubble_ratio: f64,
    /// What the fullest rank has allocated at its peak.
    pub peak_memory_bytes: u64,
    /// The usable memory that this leaves; negative if it does not fit.
    pub memory_margin_bytes: i64,
    /// Whether it fits by so little that a real run may fail.
    pub close_fit: bool,
    /// Whether its step is within the model's error of the fastest candidate's.
    pub within_error: bool,
    /// Its throughput over that of the job as written, less 1.
    pub gain: Option<f64>,
    /// What `check` says about it, without fixes.
    pub findings: Vec<Finding>,
    /// Its settings that the prediction leaves out.
    pub unmodelled: Vec<Unmodelled>,
    /// Its settings.
    #[serde(flatten)]
    pub words: Words,
}

impl Candidate {
    /// `docs` is `written` under this layout, which `rewrite` makes in its text.
    #[doc(hidden)]
    pub fn of(docs: &Documents, written: &Documents, rewrite: Rewrite) -> Result<Self, Refusal> {
        let evaluation = evaluate(docs, &mut Executor::new())?;
        let forecast = evaluation.forecast.map_err(refusal)?;
        let (review, prediction, training) =
            (evaluation.review, &forecast.prediction, &forecast.workload.training);
        let run = evaluation.run.ok_or_else(|| refusal(Key::Microbatches.missing()))?;
        let (peak, usable) = (prediction.peak_bytes().0, forecast.fullest_gpu().usable_bytes().0);
        let hours = review.job.tokens.get().map(|tokens| tokens / prediction.tokens_per_second / 3600.0);
        let mut findings = review.findings;
        findings.sort_by_key(|finding| finding.severity);
        let is_selective = training.recompute == Recompute::Selective && !training.selective_ops;
        Ok(Self {
            layout: Layout { chunks: Some(run.schedule.chunks().into()), ..Layout::of(&review.job) },
            schedule: review.order.as_ref().map_or("", |order| order.name()).to_owned(),
            recompute: training.recompute.word(),
            recompute_modules: Recomputed::ALL
                .iter()
                .filter(|&&it| is_selective && training.recompute_modules.has(it))
                .map(|it| it.word())
                .collect(),
            zero_stage: training.zero_stage,
            shard_size: training.shard_size,
            offload: match (training.offload_optimizer, training.offload_params) {
                (_, true) => "all",
                (true, false) => "optimizer",
                (false, false) => "none",
            },
            host_memory_bytes: forecast.workload.offloaded_bytes().0,
            step_time_ms: prediction.step_time.as_ms(),
            tokens_per_second: prediction.tokens_per_second,
            days: hours.map(|hours| hours / 24.0),
            gpu_hours: hours.zip(review.job.gpus.get()).map(|(hours, gpus)| hours * gpus as f64),
            mfu: prediction.mfu,
            bubble_ratio: run.summary.map_or(0.0, |summary| summary.bubble_ratio()),
            peak_memory_bytes: peak,
            memory_margin_bytes: (usable as f64 - peak as f64) as i64,
            close_fit: matches!(prediction.fit, Fit::Close | Fit::Borderline),
            within_error: false,
            gain: None,
            findings,
            unmodelled: review.unmodelled,
            words: Words::of(docs, written, rewrite),
        })
    }

    /// `dp 8 x tp 4 x pp 8, interleaved with 5 chunks, micro-batch 1, ZeRO-1`.
    pub fn outline(&self) -> String {
        let Layout { dp, tp, pp, cp, ep, chunks, micro_batch, .. } = self.layout;
        let several = |name: &str, degree: Option<u64>| {
            degree.filter(|&degree| degree > 1).map(|degree| format!("{name} {degree}"))
        };
        let degrees = [
            Some(format!("dp {}", dp.unwrap_or(1))),
            several("tp", tp),
            several("pp", pp),
            several("cp", cp),
        ];
        let chunks = chunks
            .filter(|&chunks| chunks > 1)
            .map(|chunks| format!(" with {chunks} chunks"))
            .unwrap_or_default();
        let parts = [
            Some(degrees.into_iter().flatten().collect::<Vec<_>>().join(" x ")),
            several("ep", ep),
            (pp > Some(1)).then(|| format!("{}{chunks}", self.schedule)),
            micro_batch.map(|size| format!("micro-batch {size}")),
            (self.recompute != "none").then(|| format!("{} recomputation", self.recompute)),
            (self.zero_stage > 0).then(|| format!("ZeRO-{}", self.zero_stage)),
            self.shard_size.filter(|&size| size > 1).map(|size| format!("sharded over {size} GPUs")),
            (self.offload != "none").then(|| format!("{} state on the host", self.offload)),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// Its first error.
    pub fn error(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.is_error())
    }
}
