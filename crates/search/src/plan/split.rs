//! Splits of the layers that offset the embedding, the head, and layers that differ.

use pipeplan_core::{Placement, Rank};
use pipeplan_cost::{Cluster, Estimator, Layout, Partition, Slice, Workload};

/// A model's layers, and the time of its embedding and of its head in mean layers.
pub(super) struct Weights {
    layers: u32,
    ends: [f64; 2],
    /// The time of each layer, if they differ.
    each: Option<Vec<f64>>,
    /// With mixed GPUs, ways to weigh a layer on each rank: by its time, by its share of the memory, and between.
    by_rank: Vec<Vec<f64>>,
}

impl Weights {
    pub(super) fn of(base: &Workload) -> Self {
        let mut workload = base.clone();
        workload.layout = Layout::default();
        let (estimator, layers) = (Estimator::new(&workload), base.model.layers);
        let time = |slice: Slice| {
            let costs = estimator.stage(&slice);
            (costs.forward + costs.backward).as_ms()
        };
        let layer = time(Slice::new(0..layers, false, false)) / f64::from(layers);
        let ends = [Slice::new(0..0, true, false), Slice::new(0..0, false, true)];
        let weigh = |slice| time(slice) / layer.max(f64::MIN_POSITIVE);
        let each = || (0..layers).map(|index| weigh(Slice::new(index..index + 1, false, false))).collect();
        let by_rank = |share: f64| {
            let weight = |(rank, nodes): (usize, &Cluster)| {
                let costs = estimator.of_rank(rank).stage(&Slice::new(0..layers, false, false));
                (costs.forward + costs.backward).as_ms().powf(1.0 - share) / nodes.gpu.memory_gib.powf(share)
            };
            base.cluster.by_rank.iter().enumerate().map(weight).collect()
        };
        let by_rank = if base.cluster.is_mixed() { [0.0, 0.5, 1.0].map(by_rank).into() } else { vec![] };
        Self { layers, ends: ends.map(weigh), each: (!base.model.is_uniform()).then(each), by_rank }
    }

    /// The even split if there is one, the split that balances time, and one in which each end takes at least a
    /// layer's place, which also spares the first rank's memory. Where layers differ, one more goes by the time
    /// of each. Mixed GPUs add those that suit them.
    pub(super) fn splits(&self, placement: Placement, pp: u32, chunks: u32) -> Vec<Vec<u32>> {
        let (placement, chunks) =
            if placement == Placement::Bidirectional { (Placement::Linear, 1) } else { (placement, chunks) };
        let even = self
            .layers
            .is_multiple_of(pp * chunks)
            .then(|| Partition::even_layers(self.layers, pp * chunks, false));
        let mut splits = Vec::from_iter(even);
        let balanced = [self.ends, self.ends.map(|end| end.max(1.0))]
            .map(|ends| self.balanced(placement, pp, chunks, ends, &[]));
        let to_suit =
            self.by_rank.iter().map(|weights| self.balanced(placement, pp, chunks, self.ends, weights));
        for split in balanced.into_iter().chain(to_suit).chain(self.by_time(pp * chunks)) {
            if !splits.contains(&split) {
                splits.push(split);
            }
        }
        splits
    }

    /// Ends each stage at the layer that is nearest to its share of the time that is left.
    fn by_time(&self, stages: u32) -> Option<Vec<u32>> {
        let mut rest = self.each.as_deref().filter(|_| stages <= self.layers)?;
        let (mut split, mut load) = (Vec::new(), self.ends[0]);
        for after in (1..stages as usize).rev() {
            let share = (load + rest.iter().sum::<f64>() + self.ends[1]) / (after + 1) as f64;
            let mut count = 0;
            while count == 0 || (count + after < rest.len() && load + rest[count] / 2.0 < share) {
                (load, count) = (load + rest[count], count + 1);
            }
            split.push(count as u32);
            (rest, load) = (&rest[count..], 0.0);
        }
        split.push(rest.len() as u32);
        Some(split)
    }

    /// Deals each layer to the lightest stage of the lightest rank. Ties go to the later one, which holds its
    /// activations for a shorter time.
    fn balanced(
        &self,
        placement: Placement,
        pp: u32,
        chunks: u32,
        ends: [f64; 2],
        by_rank: &[f64],
    ) -> Vec<u32> {
        let last = (pp * chunks) as usize - 1;
        let mut layers: Vec<u32> = (0..=last).map(|stage| u32::from(stage != 0 && stage != last)).collect();
        let load = |layers: &[u32], stage: usize| {
            f64::from(layers[stage]) + f64::from(stage == 0) * ends[0] + f64::from(stage == last) * ends[1]
        };
        let held =
            |rank| placement.stages_on(Rank(rank), pp, chunks).iter().map(|stage| stage.index()).collect();
        let weight = |rank: u32| by_rank.get(rank as usize).copied();
        let ranks: Vec<(Vec<usize>, _)> = (0..pp).map(|rank| (held(rank), weight(rank))).collect();
        for _ in layers.iter().sum()..self.layers {
            let rank = lightest(&ranks, |(stages, weight)| {
                let now: f64 = stages.iter().map(|&stage| load(&layers, stage)).sum();
                weight.map_or(now, |weight| (now + 1.0) * weight)
            });
            if let Some(&stage) = rank.and_then(|(stages, _)| lightest(stages, |&stage| load(&layers, stage)))
            {
                layers[stage] += 1;
            }
        }
        layers
    }
}

fn lightest<T>(items: &[T], load: impl Fn(&T) -> f64) -> Option<&T> {
    let loads = items.iter().rev().map(|item| (item, load(item)));
    loads.min_by(|one, other| one.1.total_cmp(&other.1)).map(|(item, _)| item)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heavy_head_displaces_layers() {
        let weights = Weights { layers: 32, ends: [0.1, 2.9], each: None, by_rank: vec![] };
        assert_eq!(weights.splits(Placement::Linear, 4, 1), [[8, 8, 8, 8], [8, 9, 9, 6]]);
    }

    #[test]
    fn light_layers_share_a_stage() {
        let weights = Weights {
            layers: 8,
            ends: [0.0; 2],
            each: Some([[0.4; 5].as_slice(), &[2.0; 3]].concat()),
            by_rank: vec![],
        };
        assert_eq!(weights.splits(Placement::Linear, 4, 1), [[2, 2, 2, 2], [1, 2, 3, 2], [5, 1, 1, 1]]);
    }

    #[test]
    fn a_prime_count_of_layers_is_dealt_whole() {
        let weights = Weights { layers: 61, ends: [0.0, 0.7], each: None, by_rank: vec![] };
        for (pp, chunks) in [(15, 1), (8, 4), (21, 3)] {
            for split in weights.splits(Placement::Looped, pp, chunks) {
                assert_eq!((split.len() as u32, split.iter().sum()), (pp * chunks, 61));
                assert!(!split[1..split.len() - 1].contains(&0), "{split:?}");
            }
        }
    }
}
