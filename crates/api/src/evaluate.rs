//! The one way through: a job is reviewed, and its schedule is generated, costed and run.

use std::sync::Arc;

use pipeplan_core::{Costs, Executor, MeasuredRun, RunError, Schedule, ShapeError, Summary, Timeline};
use pipeplan_job::{CsvLoader, Gap, Job, Key, Refusal, Review};

use crate::costs;
use crate::predict::{self, Forecast};

/// A job with its findings, whose fixes are not checked yet.
pub(crate) struct Evaluation<'j> {
    pub(crate) review: Review<'j>,
    /// None if the job has no order.
    pub(crate) run: Option<Run>,
    /// Its step time and memory from its model and GPU, or what those lack.
    pub(crate) forecast: Result<Arc<Forecast>, Gap>,
}

/// A schedule under its costs.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub(crate) schedule: Arc<Schedule>,
    pub(crate) costs: Costs,
    /// None if the schedule has a defect.
    pub(crate) summary: Option<Summary>,
    /// `--max-activations`: none, one for all ranks, or one for each.
    pub(crate) activation_limits: Vec<f64>,
    /// The run in the job's traces, which may be of another schedule.
    pub(crate) measured: Option<Arc<MeasuredRun>>,
    /// What an exported schedule is written for.
    pub(crate) loader: CsvLoader,
}

impl Run {
    /// Runs the schedule again with start times, up to its stall if it hangs.
    pub(crate) fn timeline(&self) -> Result<Timeline, Refusal> {
        Executor::new().timeline_until_stall(&self.schedule, &self.costs).map_err(|error| {
            let help = "that limit is for --actions and pictures; the figures of a step need neither";
            let help = matches!(error, RunError::Size(_)).then(|| help.to_owned());
            refuse(error).help(help)
        })
    }
}

pub(crate) fn evaluate<'j>(job: &'j Job, executor: &mut Executor) -> Result<Evaluation<'j>, Refusal> {
    let mut review = Review::of(job)?;
    crate::optimize::settle(&mut review)?;
    run(review, executor)
}

/// Costs and runs the order of a review, if it has one.
pub(crate) fn run<'j>(mut review: Review<'j>, executor: &mut Executor) -> Result<Evaluation<'j>, Refusal> {
    let Ok(order) = &review.order else {
        let forecast = predict::judge(&mut review, None)?.map(Arc::new);
        return Ok(Evaluation { review, run: None, forecast });
    };
    let schedule = order.schedule().map_err(|error| {
        let help = "a step has pp x chunks stages, and two or three actions for each stage and micro-batch";
        let help = matches!(error, ShapeError::Size(_)).then(|| help.to_owned());
        refuse(error).help(help)
    })?;
    let costs = costs::of(&mut review, &schedule)?;
    let (summary, defects) = match executor.summary(&schedule, &costs) {
        Ok(summary) => (Some(summary), None),
        Err(RunError::Defects(defects)) => (None, Some(defects)),
        Err(other) => return Err(refuse(other)),
    };
    review.record_run(defects.as_ref());
    let forecast = predict::judge(&mut review, Some((&schedule, summary.as_ref())))?.map(Arc::new);
    let activation_limits = review.facts.get(Key::MaxActivations).unwrap_or_default();
    let (measured, loader) = (review.job.measured.clone(), CsvLoader::of(review.job.target));
    Ok(Evaluation {
        review,
        run: Some(Run { schedule, costs, summary, activation_limits, measured, loader }),
        forecast,
    })
}

pub(crate) fn refuse(error: impl std::error::Error) -> Refusal {
    Refusal::new(error.to_string())
}
