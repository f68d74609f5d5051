//! How a model is cut into stages.

use std::ops::Range;

use pipeplan_core::{Placement, Rank, Schedule, Stage};

/// The layers of each stage, and the stages of each rank.
#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    pub(crate) slices: Vec<Slice>,
    pub(crate) stages_by_rank: Vec<Vec<Stage>>,
    pub(crate) trains: bool,
}

impl Partition {
    /// Stages of these many layers, placed on `ranks` ranks.
    pub fn new(layers: &[u32], placement: Placement, ranks: u32) -> Partition {
        let chunks = layers.len() as u32 / ranks.max(1);
        Self::placed(layers, (0..ranks).map(|rank| placement.stages_on(Rank(rank), ranks, chunks)).collect())
    }

    /// Stages of these many layers, placed as in `schedule`, which may also spare a stage its recomputation.
    /// `recomputed` has the share of each stage's layers that is recomputed; where it ends, all are.
    pub fn of(layers: &[u32], recomputed: &[f64], schedule: &Schedule) -> Partition {
        let held = (0..schedule.ranks()).map(|rank| schedule.stages_on(Rank(rank)).to_vec()).collect();
        let mut partition =
            Partition { trains: schedule.trains(), ..Self::placed(layers, held) }.recomputing(recomputed);
        for (stage, slice) in (0..).zip(&mut partition.slices) {
            slice.recomputed = schedule.recompute_share(Stage(stage), slice.recomputed);
        }
        partition
    }

    /// The same with this share of each stage's layers recomputed, where by default all are.
    #[must_use]
    pub fn recomputing(mut self, shares: &[f64]) -> Partition {
        self.slices.iter_mut().zip(shares).for_each(|(slice, &share)| slice.recomputed = share);
        self
    }

    /// Layers for each of `stages`, as even as they go. With `embedding_slots` the embedding and the head
    /// each take a layer's place. What is left over goes to the inner stages first, and never to the head's.
    pub fn even_layers(layers: u32, stages: u32, embedding_slots: bool) -> Vec<u32> {
        let ends = u64::from(embedding_slots && stages > 1 && u64::from(layers) + 2 >= stages.into());
        let (slots, stages) = (u64::from(layers) + 2 * ends, u64::from(stages));
        let held = |stage: u64| {
            let last = stages - 1;
            let turn = if stage == last { last } else { (stage + last - 1) % last };
            let is_end = u64::from(stage == 0 || stage == last);
            (slots / stages + u64::from(turn < slots % stages) - ends * is_end) as u32
        };
        (0..stages).map(held).collect()
    }

    /// The layers of each stage.
    pub fn layers(&self) -> impl Iterator<Item = u32> {
        self.slices.iter().map(|slice| slice.layers.end - slice.layers.start)
    }

    fn placed(layers: &[u32], mut stages_by_rank: Vec<Vec<Stage>>) -> Partition {
        stages_by_rank.iter_mut().for_each(|stages| stages.retain(|stage| stage.index() < layers.len()));
        let mut end = 0u32;
        let slice = |(index, &count): (usize, &u32)| {
            let start = end;
            end = start.saturating_add(count);
            Slice::new(start..end, index == 0, index + 1 == layers.len())
        };
        Partition { slices: layers.iter().enumerate().map(slice).collect(), stages_by_rank, trains: true }
    }
}

/// A slice of the model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Slice {
    /// Its layers, counted from 0.
    pub layers: Range<u32>,
    /// Whether it starts with the embedding.
    pub embedding: bool,
    /// Whether it ends with the head and the loss.
    pub head: bool,
    /// The share of its layers that are recomputed in the way that [`Training::recompute`](crate::Training) says.
    pub recomputed: f64,
}

impl Slice {
    /// These layers, all recomputed if any are.
    pub fn new(layers: Range<u32>, embedding: bool, head: bool) -> Slice {
        Slice { layers, embedding, head, recomputed: 1.0 }
    }
}
