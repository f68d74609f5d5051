//! Step time and memory from a model and a GPU, where a job names both.

use pipeplan_core::{Builtin, Bytes, Costs, Executor, Schedule, Shape, Summary};
use pipeplan_cost::{Error, Estimator, Partition, Prediction, Workload};
use pipeplan_diagnostics::{Missing, Refusal, refuse};
use pipeplan_frameworks::Review;
use pipeplan_job::{Job, Key};

use crate::growth;

/// A job's prediction, with what it was made from.
#[derive(Clone, Debug)]
pub struct Forecast {
    /// What is trained, how and where.
    pub workload: Workload,
    /// The layers of each stage.
    pub partition: Partition,
    /// The step time and the memory.
    pub prediction: Prediction,
    /// What each rank holds throughout.
    pub resident: Vec<Bytes>,
    /// False where the job states its own stage times, so that only the memory is predicted.
    pub timed: bool,
    /// The settings that were taken to be 1.
    pub assumed: Vec<Key>,
}

fn states_times(job: &Job) -> bool {
    [Key::Forward, Key::Backward, Key::Weight].into_iter().any(|key| job.field(key).is_mentioned())
}

/// Whether the user asked for predicted times, so that unit costs would be a wrong answer.
pub fn is_asked_for(review: &Review<'_>) -> bool {
    [Key::Gpu, Key::GpuTflops].into_iter().any(|key| review.docs.stated(key).is_some())
        && !states_times(&review.job)
}

fn describe(
    review: &Review<'_>,
    schedule: &Schedule,
) -> Result<Result<(Workload, Partition), Missing>, Refusal> {
    let shards = |workload: &Workload| workload.training.zero_stage > 0 || workload.layout.ep > 1;
    match Workload::scheduled(&review.job, schedule) {
        Ok((workload, _)) if shards(&workload) && !review.job.dp.is_mentioned() => {
            Ok(Err(Key::Gpus.missing()))
        }
        Ok(described) => Ok(Ok(described)),
        Err(Error::Unknown(missing)) => Ok(Err(missing)),
        Err(_) if !review.passes() => Ok(Err(Missing::after_error())),
        Err(error) => Err(error.into()),
    }
}

/// The model's costs, under whatever times the job states; none if the model or the GPU is not known.
pub(crate) fn costs(review: &Review<'_>, schedule: &Schedule) -> Result<Option<Costs>, Refusal> {
    let Ok((workload, partition)) = describe(review, schedule)? else { return Ok(None) };
    let job = &review.job;
    let stated = job.cost_spec().resolve(schedule).map_err(|error| job.refuse_costs(&error))?;
    let mut costs = Estimator::new(&workload).pipeline(&partition).costs();
    let [times, comm, overlap] = [states_times(job), job.comm.is_mentioned(), job.overlap.is_mentioned()];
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
        if job.weight_memory.is_mentioned() {
            stage.held.until_weight = stage.held.stored.scaled(stated.weight_memory);
        }
    }
    (costs.weight_memory, costs.sends) = (stated.weight_memory, stated.sends);
    (costs.microbatch_scale, costs.rank_scale) = (stated.microbatch_scale, stated.rank_scale);
    Ok(Some(costs))
}

/// Completes a run into a forecast. Without a run there is only the
/// memory of a job that has no pipeline.
pub(crate) fn forecast_of(
    review: &mut Review<'_>,
    run: Option<(&Schedule, Option<&Summary>)>,
) -> Result<Result<Forecast, Missing>, Refusal> {
    let forecast = match (run, &review.order) {
        (Some((schedule, Some(summary))), _) => forecast(review, schedule, summary)?,
        (None, Err(_)) if review.job.pp.get() == Some(1_u64) => one_microbatch(review)?,
        (None, Err(missing)) => Err(missing.clone()),
        _ => Err(Missing::after_error()),
    };
    if let (Ok(Forecast { partition, .. }), Some(_)) = (&forecast, run) {
        review.job.layers_per_stage.derive(partition.layers().map(u64::from).collect::<Vec<_>>());
    }
    Ok(forecast)
}

fn one_microbatch(review: &Review<'_>) -> Result<Result<Forecast, Missing>, Refusal> {
    let plain = Builtin::find("1f1b").ok_or_else(|| Refusal::new("1f1b is missing"))?;
    let schedule = plain.generate(Shape::new(1, 1)).map_err(refuse)?;
    let costs = match describe(review, &schedule)? {
        Ok((workload, partition)) => Estimator::new(&workload).pipeline(&partition).costs(),
        Err(missing) => return Ok(Err(missing)),
    };
    forecast(review, &schedule, &Executor::new().summary(&schedule, &costs).map_err(refuse)?)
}

fn forecast(
    review: &Review<'_>,
    schedule: &Schedule,
    summary: &Summary,
) -> Result<Result<Forecast, Missing>, Refusal> {
    let job = &review.job;
    let (workload, partition) = match describe(review, schedule)? {
        Ok(described) => described,
        Err(missing) => return Ok(Err(missing)),
    };
    let estimator = Estimator::new(&workload);
    let pipeline = estimator.pipeline(&partition);
    let (mut prediction, resident) = (pipeline.predict(summary), pipeline.fixed_bytes().collect());
    growth::include_later_steps(review, &pipeline, &mut prediction)?;
    let assumed =
        [Key::MicroBatch, Key::Dp].into_iter().filter(|&key| job.field(key).origin().is_none()).collect();
    Ok(Ok(Forecast { workload, partition, prediction, resident, timed: !states_times(job), assumed }))
}
