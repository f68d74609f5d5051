//! The values that a search combines.

use std::sync::Arc;

use pipeplan_core::{Builtin, Bytes, Chunks, Placement};
use pipeplan_cost::{Layout, Recompute, Workload};
use pipeplan_job::Key;
use pipeplan_job::numbers::divisors;

use super::levers::variants;
use super::split::Weights;
use super::{LayoutRules, Staging};

pub(super) const MAX_WORKLOADS: usize = 1_000_000;
/// Unless they are asked for, no rank has more chunks, and no context-parallel rank fewer tokens.
const MOST_CHUNKS: u32 = 32;
const FEWEST_TOKENS: u32 = 1024;

/// How much of the usable memory a layout leaves free.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Margin {
    /// Enough for the top of its range, and for fragmentation.
    Comfortable,
    /// Enough for the top of its range.
    Range,
    /// Its predicted peak fits.
    None,
}

impl Margin {
    /// The highest predicted peak that leaves this margin.
    pub fn limit(self, workload: &Workload) -> Bytes {
        let usable = workload.cluster.gpu.usable_bytes();
        match self {
            Self::Comfortable => workload.comfortable_bytes(),
            Self::Range => usable.scaled(1.0 / workload.memory_accuracy().factor),
            Self::None => usable,
        }
    }
}

/// The values of each setting. `None` leaves a setting to the search.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is the setting of the same name")]
pub struct Space {
    /// The model and the cluster.
    pub base: Workload,
    pub gpus: u32,
    pub global_batch: u32,
    pub dp: Option<Vec<u32>>,
    pub tp: Option<Vec<u32>>,
    pub pp: Option<Vec<u32>>,
    pub cp: Option<Vec<u32>>,
    pub ep: Option<Vec<u32>>,
    pub micro_batch: Option<Vec<u32>>,
    pub chunks: Option<Vec<u32>>,
    pub group_size: Option<u32>,
    pub layers_per_stage: Option<Vec<u32>>,
    /// The plainest first.
    pub schedules: Vec<&'static Builtin>,
    pub recompute: Vec<Recompute>,
    pub zero_stage: Vec<u32>,
    /// Further settings that are searched.
    pub levers: Vec<Key>,
    /// The memory that a layout must leave free to be ranked.
    pub margin: Margin,
    /// Whether to review and simulate every layout, whatever its bounds.
    pub exhaustive: bool,
}

impl Space {
    /// Every degree and micro-batch under 1F1B, trained as `base` is.
    pub fn new(base: Workload, gpus: u32, global_batch: u32) -> Self {
        Self {
            margin: Margin::Comfortable,
            gpus,
            global_batch,
            dp: None,
            tp: None,
            pp: None,
            cp: None,
            ep: None,
            micro_batch: None,
            chunks: None,
            group_size: None,
            layers_per_stage: None,
            schedules: Builtin::find("1f1b").into_iter().collect(),
            recompute: vec![base.training.recompute],
            zero_stage: vec![base.training.zero_stage],
            levers: vec![],
            exhaustive: false,
            base,
        }
    }

    /// The degrees that multiply to the GPU count, the shallowest pipeline first.
    pub(super) fn grids(&self) -> Result<Vec<Layout>, TooMany> {
        let model = &self.base.model;
        let dividing = |whole: u32, given: &Option<Vec<u32>>, most: u32| {
            let mut parts = parts_of(whole);
            parts.retain(|part| given.as_ref().map_or(*part <= most.max(1), |given| given.contains(part)));
            parts
        };
        let ep = self.ep.clone().unwrap_or_else(|| parts_of(model.experts.max(1)));
        let mut grids = Vec::new();
        for pp in dividing(self.gpus, &self.pp, model.layers) {
            for cp in dividing(self.gpus / pp, &self.cp, model.seq / FEWEST_TOKENS) {
                for tp in dividing(self.gpus / pp / cp, &self.tp, model.heads) {
                    let mut grid = self.base.layout;
                    (grid.dp, grid.tp, grid.pp, grid.cp) = (self.gpus / pp / cp / tp, tp, pp, cp);
                    if allows(&self.dp, grid.dp) {
                        for &ep in ep.iter().filter(|&&ep| (self.gpus / pp).is_multiple_of(ep)) {
                            grid.ep = ep;
                            grids.push(grid);
                        }
                    }
                }
            }
        }
        let count =
            |grid: &Layout| self.micro_batches(grid).len() * self.recompute.len() * self.zero_stage.len();
        if grids.iter().map(count).sum::<usize>() > MAX_WORKLOADS { Err(TooMany) } else { Ok(grids) }
    }

    fn micro_batches(&self, grid: &Layout) -> Vec<u32> {
        match &self.micro_batch {
            Some(given) => given.clone(),
            None if self.global_batch.is_multiple_of(grid.dp) => parts_of(self.global_batch / grid.dp),
            None => vec![1],
        }
    }

    /// A grid's workloads. In those whose micro-batches cannot make the global batch, the count is rounded up.
    pub(super) fn workloads(&self, grid: &Layout, rules: &dyn LayoutRules) -> Vec<Workload> {
        let mut workloads = Vec::new();
        for micro_batch in self.micro_batches(grid) {
            let mut layout = *grid;
            (layout.micro_batch, layout.repeats) = (micro_batch, 1);
            layout.microbatches = self.global_batch.div_ceil(grid.dp.saturating_mul(micro_batch));
            for &recompute in &self.recompute {
                let plain =
                    self.zero_stage.iter().filter_map(|&zero| rules.workload(layout, recompute, zero));
                workloads.extend(plain.flat_map(|workload| variants(workload, &self.levers)));
            }
        }
        workloads.retain(|workload| self.suits_the_host(workload));
        workloads
    }

    /// Offload that the job has already is left to the rule on host memory.
    fn suits_the_host(&self, workload: &Workload) -> bool {
        let offloads = |it: &Workload| (it.training.offload_optimizer, it.training.offload_params);
        offloads(workload) == offloads(&self.base)
            || (workload.suits_its_host() && self.zero_stage.contains(&workload.training.zero_stage))
    }

    /// The schedules, chunk counts and splits for `pp` ranks.
    pub(super) fn cuts(&self, pp: u32, rules: &dyn LayoutRules) -> Vec<Arc<Staging>> {
        let weights = Weights::of(&self.base);
        let mut cuts = Vec::new();
        for &schedule in &self.schedules {
            for chunks in self.chunk_counts(schedule, pp) {
                let mut splits = rules.splits(schedule, pp, chunks).unwrap_or_else(|| {
                    let given = self.layers_per_stage.clone().map(|layers| vec![layers]);
                    given.unwrap_or_else(|| weights.splits(schedule.placement, pp, chunks))
                });
                splits.retain(|layers| {
                    layers.len() as u32 == stages(schedule, pp, chunks)
                        && self.layers_per_stage.as_ref().is_none_or(|given| given == layers)
                });
                cuts.extend(splits.into_iter().map(|layers| Arc::new(Staging { schedule, chunks, layers })));
            }
            // Without a pipeline, no schedule improves on the plainest.
            if pp == 1 && !cuts.is_empty() {
                cuts.truncate(1);
                break;
            }
        }
        cuts
    }

    fn chunk_counts(&self, schedule: &Builtin, pp: u32) -> Vec<u32> {
        let mut counts = match (schedule.chunks, &self.chunks) {
            (Chunks::Exactly(count), given) => Vec::from_iter(allows(given, count).then_some(count)),
            // With one chunk, a looped schedule is one of the plain ones.
            (Chunks::Any(_), Some(given)) => {
                given.iter().copied().filter(|&count| count > 1 || self.schedules.len() == 1).collect()
            }
            (Chunks::Any(_), None) => (2..=MOST_CHUNKS).collect(),
        };
        // The embedding and the head may each have a stage to themselves.
        counts.retain(|&chunks| stages(schedule, pp, chunks) <= self.base.model.layers.saturating_add(2));
        counts
    }
}

fn stages(schedule: &Builtin, pp: u32, chunks: u32) -> u32 {
    if schedule.placement == Placement::Bidirectional { pp } else { pp.saturating_mul(chunks) }
}

fn allows(given: &Option<Vec<u32>>, value: u32) -> bool {
    given.as_ref().is_none_or(|given| given.contains(&value))
}

fn parts_of(whole: u32) -> Vec<u32> {
    divisors(whole.into()).into_iter().map(|part| part as u32).collect()
}

/// A space with more combinations than a search takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "this plan has more than {} combinations of degrees, micro-batch, recomputation and ZeRO",
    MAX_WORKLOADS
)]
pub struct TooMany;
