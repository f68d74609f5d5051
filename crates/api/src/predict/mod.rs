//! Step time and memory from a model and a GPU, where a job names both.

mod catalog;
mod figures;
mod floor;
mod growth;
mod levers;
mod remedies;
mod rules;
pub(crate) mod text;

use std::sync::Arc;

use pipeplan_core::{Builtin, Bytes, Costs, Executor, Schedule, Shape, Summary};
use pipeplan_cost::{Error, Estimator, Partition, Prediction, Workload};
use pipeplan_formats::{Inputs, read};
use pipeplan_job::{Facts, Gap, Key, Refusal, Review};

pub use catalog::{GpuList, ModelList, gpus, models};
pub use figures::{Memory, MemoryParts, Performance, Spent, ZeroEstimate};
pub(crate) use floor::{check_floor, least_peak};
pub(crate) use remedies::remedies;
pub(crate) use rules::{RULES, fits, is_about_room, needs_gpu, unmodelled_memory};

use crate::evaluate::{evaluate, refuse};

/// A job's prediction, with what it was made from.
#[derive(Clone, Debug)]
pub(crate) struct Forecast {
    pub(crate) workload: Workload,
    pub(crate) partition: Partition,
    pub(crate) prediction: Prediction,
    /// What each rank holds throughout.
    pub(crate) resident: Vec<Bytes>,
    /// False where the job states its own stage times, so that only the memory is predicted.
    pub(crate) timed: bool,
    /// The settings that were taken to be 1.
    pub(crate) assumed: Vec<Key>,
}

/// What a job's prediction is made from, for the `fit` example.
pub fn workload(inputs: &Inputs) -> Result<(Workload, Partition, Arc<Schedule>), Refusal> {
    let job = read(inputs)?;
    let evaluation = evaluate(&job, &mut Executor::new())?;
    let Forecast { workload, partition, .. } =
        Arc::unwrap_or_clone(evaluation.forecast.map_err(Error::from)?);
    let run = evaluation.run.ok_or_else(|| Error::from(Key::Microbatches.gap()))?;
    Ok((workload, partition, run.schedule))
}

fn states_times(facts: &Facts) -> bool {
    [Key::Forward, Key::Backward, Key::Weight].into_iter().any(|key| facts.mentions(key))
}

/// Whether the user asked for predicted times, so that unit costs would be a wrong answer.
pub(crate) fn is_asked_for(review: &Review<'_>) -> bool {
    [Key::Gpu, Key::GpuTflops].into_iter().any(|key| review.job.stated(key).is_some())
        && !states_times(&review.facts)
}

fn describe(review: &Review<'_>, schedule: &Schedule) -> Result<Result<(Workload, Partition), Gap>, Refusal> {
    let shards = |workload: &Workload| workload.training.zero_stage > 0 || workload.layout.ep > 1;
    match Workload::scheduled(review, schedule) {
        Ok((workload, _)) if shards(&workload) && !review.facts.mentions(Key::Dp) => Ok(Err(Key::Gpus.gap())),
        Ok(described) => Ok(Ok(described)),
        Err(Error::Unknown(gap)) => Ok(Err(gap)),
        Err(_) if !review.passes() => Ok(Err(Gap::blocked())),
        Err(error) => Err(error.into()),
    }
}

/// The model's costs, under whatever times the job states; none if the model or the GPU is not known.
pub(crate) fn costs(review: &Review<'_>, schedule: &Schedule) -> Result<Option<Costs>, Refusal> {
    let Ok((workload, partition)) = describe(review, schedule)? else { return Ok(None) };
    let facts = &review.facts;
    let stated = facts.cost_spec().resolve(schedule).map_err(|error| facts.refuse_costs(&error))?;
    let mut costs = Estimator::new(&workload).pipeline(&partition).costs();
    let [times, comm, overlap] =
        [states_times(facts), facts.mentions(Key::Comm), facts.mentions(Key::Overlap)];
    for (stage, given) in costs.stages.iter_mut().zip(&stated.stages) {
        if times {
            (stage.forward, stage.backward, stage.weight) = (given.forward, given.backward, given.weight);
        }
        if times || comm {
            stage.comm = given.comm;
        }
        if times || overlap {
            stage.overlap = given.overlap;
        }
        if facts.mentions(Key::WeightMemory) {
            stage.held.until_weight = stage.held.stored.scaled(stated.weight_memory);
        }
    }
    (costs.weight_memory, costs.sends) = (stated.weight_memory, stated.sends);
    Ok(Some(costs))
}

/// Completes a run into a forecast, and applies the rules on memory. Without a run there is only the
/// memory of a job that has no pipeline.
pub(crate) fn judge(
    review: &mut Review<'_>,
    run: Option<(&Schedule, Option<&Summary>)>,
) -> Result<Result<Forecast, Gap>, Refusal> {
    let forecast = match (run, &review.order) {
        (Some((schedule, Some(summary))), _) => forecast(review, schedule, summary)?,
        (None, Err(_)) if review.facts.get(Key::Pp) == Some(1_u64) => one_microbatch(review)?,
        (None, Err(gap)) => Err(gap.clone()),
        _ => Err(Gap::blocked()),
    };
    if let (Ok(Forecast { partition, .. }), Some(_)) = (&forecast, run) {
        review.facts.derive(Key::LayersPerStage, partition.layers().map(u64::from).collect::<Vec<_>>());
    }
    rules::check(review, &forecast);
    Ok(forecast)
}

fn one_microbatch(review: &Review<'_>) -> Result<Result<Forecast, Gap>, Refusal> {
    let plain = Builtin::find("1f1b").ok_or_else(|| Refusal::new("1f1b is missing"))?;
    let schedule = plain.generate(Shape::new(1, 1)).map_err(refuse)?;
    let costs = match describe(review, &schedule)? {
        Ok((workload, partition)) => Estimator::new(&workload).pipeline(&partition).costs(),
        Err(gap) => return Ok(Err(gap)),
    };
    forecast(review, &schedule, &Executor::new().summary(&schedule, &costs).map_err(refuse)?)
}

fn forecast(
    review: &Review<'_>,
    schedule: &Schedule,
    summary: &Summary,
) -> Result<Result<Forecast, Gap>, Refusal> {
    let facts = &review.facts;
    let (workload, partition) = match describe(review, schedule)? {
        Ok(described) => described,
        Err(gap) => return Ok(Err(gap)),
    };
    let estimator = Estimator::new(&workload);
    let pipeline = estimator.pipeline(&partition);
    let (mut prediction, resident) = (pipeline.predict(summary), pipeline.fixed_bytes().collect());
    growth::include_later_steps(review, &pipeline, &mut prediction)?;
    let assumed = [Key::MicroBatch, Key::Dp].into_iter().filter(|&key| facts.origin(key).is_none()).collect();
    Ok(Ok(Forecast { workload, partition, prediction, resident, timed: !states_times(facts), assumed }))
}
