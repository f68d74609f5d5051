//! What a job trains, and whether its times are predicted.

use pipeplan_core::Schedule;
use pipeplan_cost::{Error, Partition, Workload};
use pipeplan_diagnostics::{Missing, Refusal};
use pipeplan_frameworks::Review;
use pipeplan_job::{Job, Key};

pub(crate) fn states_times(job: &Job) -> bool {
    [Key::Forward, Key::Backward, Key::Weight].into_iter().any(|key| job.field(key).is_mentioned())
}

/// Whether the user asked for predicted times, so that unit costs would be a wrong answer.
pub fn is_asked_for(review: &Review<'_>) -> bool {
    [Key::Gpu, Key::GpuTflops, Key::CalibrationGpu].into_iter().any(|key| review.docs.stated(key).is_some())
        && !states_times(&review.job)
}

pub(crate) fn describe(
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
