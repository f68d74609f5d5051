//! Everything that a prediction is made from.

use pipeplan_core::Schedule;
use pipeplan_diagnostics::{Missing, Refusal};
use pipeplan_job::Job;

use crate::{Cluster, Constants, Error, Layout, Model, Partition, Recompute, Training};

/// A model, trained in some way on a cluster.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Workload {
    /// The architecture.
    pub model: Model,
    /// The hardware.
    pub cluster: Cluster,
    /// The software.
    pub training: Training,
    /// The degrees of parallelism and the batch.
    pub layout: Layout,
}

impl Workload {
    /// One sample on one GPU, trained as [`Training::new`] says.
    pub fn new(model: Model, cluster: Cluster) -> Workload {
        Workload { training: Training::new(&model, &cluster.gpu), layout: Layout::default(), model, cluster }
    }

    /// The constants of its cluster: the defaults, or what a calibration makes of them.
    pub fn constants(&self) -> &Constants {
        self.cluster.calibration.as_ref().map_or(Constants::fitted(), |calibration| &calibration.constants)
    }

    /// The workload of a job.
    pub fn of(job: &Job) -> Result<Workload, Error> {
        let (cluster, model) = (Cluster::of(job)?, Model::of(job)?);
        let training = Training::of(job, &model, &cluster.gpu)?;
        Ok(Workload { layout: Layout::of(job)?, model, cluster, training })
    }

    /// The same under `schedule`, which may recompute by default, with the job's split of the layers.
    pub fn scheduled(job: &Job, schedule: &Schedule) -> Result<(Workload, Partition), Error> {
        let mut workload = Self::of(job)?;
        (workload.layout.pp, workload.layout.microbatches) = (schedule.ranks(), schedule.microbatches());
        let (listed, ranks) = (workload.cluster.by_rank.len(), schedule.ranks());
        if listed > 0 && listed != ranks as usize {
            let message =
                format!("--gpu lists {listed} GPUs, but takes one, or one for each pipeline rank: {ranks}");
            return Err(Refusal::new(message).at(&job.gpu.need()?.origin.span).into());
        }
        if !job.recompute.is_mentioned() && schedule.recompute().by_default() {
            workload.training.recompute = Recompute::Full;
        }
        let shares = match job.recompute_ratio.optional()? {
            Some(_) if workload.training.recompute == Recompute::Full => {
                job.recompute_shares(schedule).map_err(|error| job.refuse_costs(&error))?
            }
            _ => vec![],
        };
        let layers = workload.layers_by_stage(job, schedule.stages())?;
        Ok((workload, Partition::of(&layers, &shares, schedule)))
    }

    fn layers_by_stage(&self, job: &Job, stages: u32) -> Result<Vec<u32>, Missing> {
        let layers = self.model.layers;
        let listed = job.layers_per_stage.optional()?.unwrap_or_default();
        let total = listed.iter().fold(0, |sum: u64, &count| sum.saturating_add(count));
        if listed.len() == stages as usize && total == u64::from(layers) {
            return Ok(listed.into_iter().map(|count| count as u32).collect());
        }
        if job.layers_per_stage.is_stated() {
            return Err(Missing::after_error());
        }
        Ok(Partition::even_layers(layers, stages, job.embedding_slots.value_or(false)?))
    }
}
