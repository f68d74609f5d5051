//! Step time and memory from a model and a GPU, where a job names both.

use pipeplan_core::{Builtin, Bytes, Costs, Executor, Scale, Schedule, Shape, Summary};
use pipeplan_cost::{Estimator, Gpu, Partition, Prediction, Workload};
use pipeplan_diagnostics::{Missing, Refusal, refuse};
use pipeplan_frameworks::Review;
use pipeplan_job::Key;
use pipeplan_search::steps::mean_scale;

use crate::workload::{describe, states_times};
use crate::{RealSteps, Run, growth};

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
    /// Whether every micro-batch has the stated size.
    pub is_even: bool,
    /// The settings that were taken to be 1.
    pub assumed: Vec<Key>,
}

impl Forecast {
    /// The GPU of the fullest rank.
    pub fn fullest_gpu(&self) -> &Gpu {
        &self.workload.cluster.of_rank(self.prediction.fullest().0.index()).gpu
    }

    /// The memory that each rank can use.
    pub fn usable_bytes(&self) -> impl Iterator<Item = Bytes> {
        (0..self.resident.len()).map(|rank| self.workload.cluster.of_rank(rank).gpu.usable_bytes())
    }

    /// The bytes between which four in five real runs of this kind would peak.
    pub fn peak_range(&self) -> [u64; 2] {
        self.workload.memory_accuracy().range(self.prediction.peak_bytes().0 as f64).map(|bytes| bytes as u64)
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
            let stretch = [(given.forward, stage.forward), (given.backward, stage.backward)]
                .map(|(new, old)| new.as_ms() / old.as_ms());
            stage.attention = [0, 1].map(|pass| stage.attention[pass].scaled(stretch[pass]));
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
    run: Option<&Run>,
) -> Result<Result<Forecast, Missing>, Refusal> {
    let forecast = match (run, &review.order) {
        (Some(Run { schedule, costs, summary: Some(summary), real_steps, .. }), _) => {
            forecast(review, schedule, costs, summary, real_steps.as_deref())?
        }
        (None, Err(_)) if review.job.pp.get() == Some(1_u64) => uncounted(review)?,
        (None, Err(missing)) => Err(missing.clone()),
        _ => Err(Missing::after_error()),
    };
    if let (Ok(Forecast { partition, .. }), Some(_)) = (&forecast, run) {
        review.job.layers_per_stage.derive(partition.layers().map(u64::from).collect::<Vec<_>>());
    }
    Ok(forecast)
}

fn uncounted(review: &Review<'_>) -> Result<Result<Forecast, Missing>, Refusal> {
    let plain = Builtin::find("1f1b").ok_or_else(|| Refusal::new("1f1b is missing"))?;
    // Gradients that add up take more room than those of a single micro-batch.
    let schedule = plain.generate(Shape::new(1, 2)).map_err(refuse)?;
    let costs = match describe(review, &schedule)? {
        Ok((workload, partition)) => Estimator::new(&workload).pipeline(&partition).costs(),
        Err(missing) => return Ok(Err(missing)),
    };
    forecast(review, &schedule, &costs, &Executor::new().summary(&schedule, &costs).map_err(refuse)?, None)
}

fn forecast(
    review: &Review<'_>,
    schedule: &Schedule,
    costs: &Costs,
    summary: &Summary,
    real_steps: Option<&RealSteps>,
) -> Result<Result<Forecast, Missing>, Refusal> {
    let job = &review.job;
    let (workload, partition) = match describe(review, schedule)? {
        Ok(described) => described,
        Err(missing) => return Ok(Err(missing)),
    };
    let estimator = Estimator::new(&workload);
    let pipeline = estimator.pipeline(&partition);
    let is_even = costs.microbatch_scale.is_empty();
    let size = if is_even { Scale::ONE } else { mean_scale(costs.microbatch_scale.iter()) };
    let (mut prediction, resident) =
        (pipeline.predict_scaled(summary, size, &costs.rank_scale), pipeline.fixed_bytes().collect());
    real_steps.map_or(Ok(()), |steps| steps.complete(&workload, &pipeline, &mut prediction))?;
    growth::include_later_steps(review, &pipeline, &mut prediction)?;
    let assumed =
        [Key::MicroBatch, Key::Dp].into_iter().filter(|&key| job.field(key).origin().is_none()).collect();
    Ok(Ok(Forecast {
        workload,
        partition,
        prediction,
        resident,
        timed: !states_times(job),
        is_even,
        assumed,
    }))
}
