//! A reviewed job's schedule, generated, costed and run.

use std::sync::Arc;

use pipeplan_core::{Costs, Executor, MeasuredRun, RunError, Schedule, ShapeError, Summary, Timeline};
use pipeplan_diagnostics::{Missing, Refusal, refuse};
use pipeplan_frameworks::{CsvLoader, Documents, Review, apply_rules, record_run};
use pipeplan_job::Order;

use crate::forecast::forecast_of;
use crate::{Forecast, costs, hardware};

/// A job with its findings, whose fixes are not checked yet.
pub struct Evaluation<'j> {
    /// The job and its findings.
    pub review: Review<'j>,
    /// None if the job has no order.
    pub run: Option<Run>,
    /// Its step time and memory from its model and GPU, or what those lack.
    pub forecast: Result<Arc<Forecast>, Missing>,
}

/// A schedule under its costs.
#[derive(Clone, Debug)]
pub struct Run {
    /// The actions.
    pub schedule: Arc<Schedule>,
    /// Their times and sizes.
    pub costs: Costs,
    /// None if the schedule has a defect.
    pub summary: Option<Summary>,
    /// `--max-activations`: none, one for all ranks, or one for each.
    pub activation_limits: Vec<f64>,
    /// The run in the job's traces, which may be of another schedule.
    pub measured: Option<Arc<MeasuredRun>>,
    /// What an exported schedule is written for.
    pub loader: CsvLoader,
}

impl Run {
    /// Runs the schedule again with start times, up to its stall if it hangs.
    pub fn timeline(&self) -> Result<Timeline, Refusal> {
        Executor::new().timeline_until_stall(&self.schedule, &self.costs).map_err(|error| {
            let help = "that limit is for --actions and pictures; the figures of a step need neither";
            let help = matches!(error, RunError::Size(_)).then(|| help.to_owned());
            refuse(error).help(help)
        })
    }
}

/// Costs and runs the order of a review, if it has one.
pub fn run<'j>(mut review: Review<'j>, executor: &mut Executor) -> Result<Evaluation<'j>, Refusal> {
    let Ok(order) = &review.order else {
        let forecast = forecast_of(&mut review, None)?;
        hardware::check(&mut review, &forecast);
        review.apply_levels();
        let forecast = forecast.map(Arc::new);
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
    record_run(&mut review, defects.as_ref());
    let forecast = forecast_of(&mut review, Some((&schedule, summary.as_ref())))?;
    hardware::check(&mut review, &forecast);
    review.apply_levels();
    let forecast = forecast.map(Arc::new);
    let activation_limits = review.job.max_activations.get().unwrap_or_default();
    let (measured, loader) = (review.docs.measured.clone(), CsvLoader::of(review.docs.target));
    Ok(Evaluation {
        review,
        run: Some(Run { schedule, costs, summary, activation_limits, measured, loader }),
        forecast,
    })
}

/// A review of the job, with this order in the place of its own.
pub fn ordered<'j>(docs: &'j Documents, name: &str, schedule: Arc<Schedule>) -> Result<Review<'j>, Refusal> {
    let mut review = apply_rules(docs)?;
    review.order = Ok(Order::Given(name.to_owned(), schedule));
    Ok(review)
}
