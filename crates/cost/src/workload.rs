//! Everything that a prediction is made from.

use pipeplan_core::Schedule;
use pipeplan_job::{Gap, Key, Review};

use crate::settings::Settings;
use crate::{Cluster, Error, Layout, Model, Partition, Recompute, Training};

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

    /// The workload of a reviewed job.
    pub fn of(review: &Review<'_>) -> Result<Workload, Error> {
        let facts = &review.facts;
        let (cluster, model) = (Cluster::of(facts)?, Model::of(facts)?);
        let framework = review.job.target.map(|target| target.framework);
        let training = Training::of(facts, framework, &model, &cluster.gpu)?;
        Ok(Workload { layout: Layout::of(facts)?, model, cluster, training })
    }

    /// The same under `schedule`, which may recompute by default, with the job's split of the layers.
    pub fn scheduled(review: &Review<'_>, schedule: &Schedule) -> Result<(Workload, Partition), Error> {
        let (facts, mut workload) = (&review.facts, Self::of(review)?);
        (workload.layout.pp, workload.layout.microbatches) = (schedule.ranks(), schedule.microbatches());
        if !facts.mentions(Key::Recompute) && schedule.recompute().by_default() {
            workload.training.recompute = Recompute::Full;
        }
        let shares = match Settings(facts).optional::<Vec<f64>>(Key::RecomputeRatio)? {
            Some(_) if workload.training.recompute == Recompute::Full => {
                facts.recompute_shares(schedule).map_err(|error| facts.refuse_costs(&error))?
            }
            _ => vec![],
        };
        let layers = workload.layers_by_stage(review, schedule.stages())?;
        Ok((workload, Partition::of(&layers, &shares, schedule)))
    }

    fn layers_by_stage(&self, review: &Review<'_>, stages: u32) -> Result<Vec<u32>, Gap> {
        let (read, layers) = (Settings(&review.facts), self.model.layers);
        let listed = read.optional::<Vec<u64>>(Key::LayersPerStage)?.unwrap_or_default();
        let total = listed.iter().fold(0, |sum: u64, &count| sum.saturating_add(count));
        if listed.len() == stages as usize && total == u64::from(layers) {
            return Ok(listed.into_iter().map(|count| count as u32).collect());
        }
        if review.job.stated(Key::LayersPerStage).is_some() {
            return Err(Gap::blocked());
        }
        Ok(Partition::even_layers(layers, stages, read.or(Key::EmbeddingSlots, false)?))
    }
}
