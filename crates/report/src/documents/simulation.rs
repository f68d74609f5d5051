//! The result of `simulate`.

use std::collections::BTreeMap;

use pipeplan_core::{Rank, RankSummary, Summary};
use pipeplan_diagnostics::{Refusal, Value};
use pipeplan_evaluate::{Evaluation, Forecast, Question, Run, Undecided, Verdict, is_asked_for, spread};
use pipeplan_frameworks::{Review, Target, runs_traced_order, schedule_library};
use pipeplan_job::Finding;
use pipeplan_measure::Known;
use serde::Serialize;

use crate::{Check, Gains, Lengths, Measured, MemoryParts, Performance, Spread};

/// One simulated step, with the verdict on its job.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Simulation {
    /// The verdict.
    #[serde(flatten)]
    pub check: Check,
    /// The figures, if the job has an order that runs to its end, even one that its framework refuses.
    #[serde(flatten)]
    pub step: Option<Step>,
    /// What the traces show, if the order is theirs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured: Option<Measured>,
    /// In a comparison, the value of each setting that is a list.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub at: BTreeMap<&'static str, Value>,
}

/// The figures of one step.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// When the last action ends. With a model and a GPU, the whole optimizer step.
    pub step_time_ms: f64,
    /// With a model and a GPU, the range in which four in five real runs of this kind would lie.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_time_range_ms: Option<[f64; 2]>,
    /// Idle time / (pp x step time).
    pub bubble_ratio: f64,
    /// Idle time / busy time, the bubble of Megatron's and Merak's papers.
    pub idle_over_busy: f64,
    /// The longest first start to last end of any rank.
    pub longest_span_ms: f64,
    /// The highest peak of any rank.
    pub peak_activations: f64,
    /// With a model and a GPU, the throughput and where the time goes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub performance: Option<Performance>,
    /// With `--jitter` or `--seq-lengths`, the step time over many steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spread: Option<Spread>,
    /// With `--seq-lengths`, what became of the samples.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lengths: Option<Lengths>,
    /// In `simulate`, what balancing or reordering uneven micro-batches would gain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gains: Option<Gains>,
    /// Each rank's figures.
    pub ranks: Vec<RankFigures>,
    /// With `--actions`, the chain of actions that sets the step time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub critical_path: Option<Vec<String>>,
}

/// The figures of one rank.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RankFigures {
    /// The time that it computes, recomputation included.
    pub busy_ms: f64,
    /// The rest of the step.
    pub idle_ms: f64,
    /// Idle time before its first backward.
    pub warmup_idle_ms: f64,
    /// Idle time from then until its last forward.
    pub steady_idle_ms: f64,
    /// Idle time after both.
    pub cooldown_idle_ms: f64,
    /// The most activations held at once, in micro-batches through 1/pp of the model.
    pub peak_activations: f64,
    /// With a model and a GPU, the most that each of its GPUs has allocated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_memory_bytes: Option<u64>,
    /// What takes that room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<MemoryParts>,
    /// With `--actions`, its order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actions: Option<Vec<String>>,
}

impl Simulation {
    /// The figures, unless the job is known to fail.
    pub fn running(&self) -> Option<&Step> {
        self.step.as_ref().filter(|_| self.check.verdict != Verdict::Fails)
    }

    /// The step of an evaluated job, whose findings with their fixes are these.
    #[doc(hidden)]
    pub fn new(
        evaluation: Evaluation<'_>,
        findings: Vec<Finding>,
        with_actions: bool,
    ) -> Result<Self, Refusal> {
        let unpredicted = evaluation.forecast.as_ref().err().filter(|_| is_asked_for(&evaluation.review));
        let has_times = unpredicted.is_none();
        let missing = evaluation.review.order.as_ref().err().or(unpredicted).cloned();
        let (is_traced, known) = (runs_traced_order(&evaluation.review), known(&evaluation.review));
        let spread = spread(&evaluation)?.map(Spread::from);
        let mut check = Check::new(evaluation, findings);
        if let Some(missing) = missing {
            check.leave_open(Undecided::needing(Question::Time, &missing));
        }
        let finished =
            check.run.as_ref().filter(|_| has_times).and_then(|run| Some((run, run.summary.as_ref()?)));
        let step = finished
            .map(|(run, summary)| Step::new(run, summary, check.forecast.as_deref(), with_actions))
            .transpose()?
            .map(|step| Step { spread, ..step });
        let traced =
            finished.filter(|_| is_traced).and_then(|(run, _)| Some((run.measured.as_ref()?, &run.costs)));
        let measured = traced.map(|(run, costs)| Measured::new(run, costs, &known)).transpose()?;
        // Both have the name `measured` in JSON, and a timeline says more.
        check.measured.take_if(|_| measured.is_some());
        Ok(Self { check, step, measured, at: BTreeMap::new() })
    }
}

impl From<Check> for Simulation {
    fn from(check: Check) -> Self {
        Self { check, step: None, measured: None, at: BTreeMap::new() }
    }
}

/// Without a framework, a measured run is taken to be free to use any schedule of the library that traced it.
fn known(review: &Review<'_>) -> Known {
    let target = review.docs.target.or_else(schedule_library);
    Known::of(&review.job, target.into_iter().flat_map(Target::schedules).collect())
}

impl Step {
    pub(crate) fn is_jittered(&self) -> bool {
        self.spread.as_ref().is_some_and(|spread| spread.jitter > 0.0)
    }

    /// The time that schedules are ranked by: the median over many steps, if there is one.
    pub fn usual_ms(&self) -> f64 {
        self.spread.as_ref().map_or(self.step_time_ms, |spread| spread.median_ms)
    }

    fn new(
        run: &Run,
        summary: &Summary,
        forecast: Option<&Forecast>,
        with_actions: bool,
    ) -> Result<Self, Refusal> {
        let timeline = with_actions.then(|| run.timeline()).transpose()?;
        let critical_path = timeline.map(|timeline| {
            timeline
                .critical_path()
                .into_iter()
                .filter_map(|at| Some(timeline.span(at)?.cell.to_string()))
                .collect()
        });
        let footprint = |rank: u32| forecast?.prediction.ranks.get(rank as usize);
        let timed = forecast.filter(|forecast| forecast.timed);
        let rank = |(rank, figures): (u32, &RankSummary)| RankFigures {
            busy_ms: figures.busy.as_ms(),
            idle_ms: figures.idle().as_ms(),
            warmup_idle_ms: figures.warmup_idle.as_ms(),
            steady_idle_ms: figures.steady_idle.as_ms(),
            cooldown_idle_ms: figures.cooldown_idle.as_ms(),
            peak_activations: figures.peak_activations,
            peak_memory_bytes: footprint(rank).map(|footprint| footprint.total().0),
            memory: footprint(rank).map(MemoryParts::of),
            actions: with_actions
                .then(|| run.schedule.cells(Rank(rank)).map(|cell| cell.to_string()).collect()),
        };
        Ok(Self {
            step_time_ms: timed.map_or(summary.step_time, |forecast| forecast.prediction.step_time).as_ms(),
            step_time_range_ms: timed
                .map(|it| it.workload.time_accuracy().range(it.prediction.step_time.as_ms())),
            performance: timed.map(|forecast| Performance::of(forecast, summary.step_time.as_ms())),
            bubble_ratio: summary.bubble_ratio(),
            idle_over_busy: summary.idle_over_busy(),
            longest_span_ms: summary.longest_span().as_ms(),
            peak_activations: summary.peak_activations(),
            spread: None,
            lengths: run.real_steps.as_deref().map(Lengths::of),
            gains: None,
            ranks: (0..).zip(&summary.ranks).map(rank).collect(),
            critical_path,
        })
    }
}
