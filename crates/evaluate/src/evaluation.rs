//! A reviewed job's schedule, generated, costed and run.

use std::sync::Arc;

use pipeplan_core::{Executor, RunError, Schedule, ShapeError};
use pipeplan_diagnostics::{Missing, Refusal, refuse};
use pipeplan_frameworks::{CsvLoader, Documents, Review, apply_rules, record_run};
use pipeplan_job::Order;

use crate::forecast::forecast_of;
use crate::{Forecast, RealSteps, Run, costs, hardware};

/// A job with its findings, whose fixes are not checked yet.
pub struct Evaluation<'j> {
    /// The job and its findings.
    pub review: Review<'j>,
    /// None if the job has no order.
    pub run: Option<Run>,
    /// Its step time and memory from its model and GPU, or what those lack.
    pub forecast: Result<Arc<Forecast>, Missing>,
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
    let activation_limits = review.job.max_activations.get().unwrap_or_default();
    let (measured, loader) = (review.docs.measured.clone(), CsvLoader::of(review.docs.target));
    let mut run = Run { schedule, costs, summary, activation_limits, measured, real_steps: None, loader };
    if run.summary.is_some()
        && let Some(steps) = RealSteps::of(&review, &run.schedule, &run.costs)?
    {
        (run.schedule, run.costs) = steps.shown();
        run.summary = Some(executor.summary(&run.schedule, &run.costs).map_err(refuse)?);
        run.real_steps = Some(Arc::new(steps));
    }
    let forecast = forecast_of(&mut review, Some(&run))?;
    hardware::check(&mut review, &forecast);
    review.apply_levels();
    Ok(Evaluation { review, run: Some(run), forecast: forecast.map(Arc::new) })
}

/// A review of the job, with this order in the place of its own.
pub fn ordered<'j>(docs: &'j Documents, name: &str, schedule: Arc<Schedule>) -> Result<Review<'j>, Refusal> {
    let mut review = apply_rules(docs)?;
    review.order = Ok(Order::Given(name.to_owned(), schedule));
    Ok(review)
}
