//! How a job is spread over its GPUs.

use pipeplan_job::{Job, Key};

use crate::Error;
use crate::RankOrder;
use crate::settings::size_or;

/// Degrees of parallelism and batch sizes. The experts' tp, ep and dp regroup the GPUs of one pipeline rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// Data-parallel size.
    pub dp: u32,
    /// Tensor-parallel size.
    pub tp: u32,
    /// Pipeline ranks.
    pub pp: u32,
    /// Context-parallel size.
    pub cp: u32,
    /// Expert-parallel size.
    pub ep: u32,
    /// Tensor-parallel size of the routed experts. By default `tp` without expert parallelism, and 1 with it.
    pub expert_tp: Option<u32>,
    /// Which groups are neighbours.
    pub rank_order: RankOrder,
    /// Samples in a micro-batch.
    pub micro_batch: u32,
    /// Micro-batches in the schedule.
    pub microbatches: u32,
    /// Runs of the schedule in one step.
    pub repeats: u32,
}

impl Default for Layout {
    fn default() -> Layout {
        Layout {
            dp: 1,
            tp: 1,
            pp: 1,
            cp: 1,
            ep: 1,
            expert_tp: None,
            rank_order: RankOrder::TpDpPp,
            micro_batch: 1,
            microbatches: 1,
            repeats: 1,
        }
    }
}

impl Layout {
    /// The job's layout. A degree or a count that nothing speaks of is 1.
    pub fn of(job: &Job) -> Result<Layout, Error> {
        let size = |key| size_or(job.count(key), 1);
        let mut layout = Layout {
            dp: size(Key::Dp)?,
            tp: size(Key::Tp)?,
            pp: size(Key::Pp)?,
            cp: size(Key::Cp)?,
            ep: size(Key::Ep)?,
            expert_tp: job.expert_tp.is_mentioned().then(|| size(Key::ExpertTp)).transpose()?,
            rank_order: job.rank_order.optional()?.unwrap_or(RankOrder::TpDpPp),
            micro_batch: match size(Key::MicroBatch) {
                // What does not fit at one sample fits at none, and the largest that does can be found.
                Err(Error::Unknown(missing)) if !missing.is_after_error() => 1,
                known => known?,
            },
            // Without a pipeline, memory is known before the count is.
            microbatches: size(Key::Microbatches).unwrap_or(1),
            repeats: 1,
        };
        if job.dp.origin().is_some() && job.micro_batch.origin().is_some() {
            let runs = job.global_batch.get().unwrap_or(0) as f64 / layout.samples_per_step();
            layout.repeats = (runs as u32).max(1);
        }
        Ok(layout)
    }

    /// The distance between neighbouring pipeline ranks.
    pub(crate) fn pipeline_stride(&self) -> f64 {
        match self.rank_order {
            RankOrder::TpDpPp => self.gpus_per_rank(),
            RankOrder::TpPpDp => f64::from(self.tp) * f64::from(self.cp),
        }
    }

    /// The distance between data-parallel peers, outside groups of `inner` GPUs.
    pub(crate) fn replica_stride(&self, inner: f64) -> f64 {
        match self.rank_order {
            RankOrder::TpDpPp => inner,
            RankOrder::TpPpDp => inner * f64::from(self.pp),
        }
    }

    pub(crate) fn gpus_per_rank(&self) -> f64 {
        f64::from(self.dp) * f64::from(self.tp) * f64::from(self.cp)
    }

    pub(crate) fn gpus(&self) -> f64 {
        self.gpus_per_rank() * f64::from(self.pp)
    }

    pub(crate) fn expert_tp(&self) -> f64 {
        self.expert_tp.unwrap_or(if self.ep > 1 { 1 } else { self.tp }).into()
    }

    pub(crate) fn samples_per_step(&self) -> f64 {
        [self.dp, self.micro_batch, self.microbatches, self.repeats].into_iter().map(f64::from).product()
    }
}
