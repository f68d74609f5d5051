//! Splits of the layers that offset the embedding and the head.

use pipeplan_core::{Placement, Rank};
use pipeplan_cost::{Estimator, Layout, Partition, Slice, Workload};

/// A model's layers, and the time of its embedding and of its head in mean layers.
pub(super) struct Weights {
    layers: u32,
    ends: [f64; 2],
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
        Self { layers, ends: ends.map(|end| time(end) / layer.max(f64::MIN_POSITIVE)) }
    }

    /// The even split if there is one, the split that balances time, and one in which each end takes at least a
    /// layer's place, which also spares the first rank's memory.
    pub(super) fn splits(&self, placement: Placement, pp: u32, chunks: u32) -> Vec<Vec<u32>> {
        let (placement, chunks) =
            if placement == Placement::Bidirectional { (Placement::Linear, 1) } else { (placement, chunks) };
        let even = self
            .layers
            .is_multiple_of(pp * chunks)
            .then(|| Partition::even_layers(self.layers, pp * chunks, false));
        let mut splits = Vec::from_iter(even);
        for ends in [self.ends, self.ends.map(|end| end.max(1.0))] {
            let split = self.balanced(placement, pp, chunks, ends);
            if !splits.contains(&split) {
                splits.push(split);
            }
        }
        splits
    }

    /// Deals each layer to the lightest stage of the lightest rank. Ties go to the later one, which holds its
    /// activations for a shorter time.
    fn balanced(&self, placement: Placement, pp: u32, chunks: u32, ends: [f64; 2]) -> Vec<u32> {
        let last = (pp * chunks) as usize - 1;
        let mut layers: Vec<u32> = (0..=last).map(|stage| u32::from(stage != 0 && stage != last)).collect();
        let load = |layers: &[u32], stage: usize| {
            f64::from(layers[stage]) + f64::from(stage == 0) * ends[0] + f64::from(stage == last) * ends[1]
        };
        let held =
            |rank| placement.stages_on(Rank(rank), pp, chunks).iter().map(|stage| stage.index()).collect();
        let ranks: Vec<Vec<usize>> = (0..pp).map(held).collect();
        for _ in layers.iter().sum()..self.layers {
            let rank = lightest(&ranks, |stages| stages.iter().map(|&stage| load(&layers, stage)).sum());
            if let Some(&stage) = rank.and_then(|stages| lightest(stages, |&stage| load(&layers, stage))) {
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
        let weights = Weights { layers: 32, ends: [0.1, 2.9] };
        assert_eq!(weights.splits(Placement::Linear, 4, 1), [[8, 8, 8, 8], [8, 9, 9, 6]]);
    }

    #[test]
    fn a_prime_count_of_layers_is_dealt_whole() {
        let weights = Weights { layers: 61, ends: [0.0, 0.7] };
        for (pp, chunks) in [(15, 1), (8, 4), (21, 3)] {
            for split in weights.splits(Placement::Looped, pp, chunks) {
                assert_eq!((split.len() as u32, split.iter().sum()), (pp * chunks, 61));
                assert!(!split[1..split.len() - 1].contains(&0), "{split:?}");
            }
        }
    }
}
