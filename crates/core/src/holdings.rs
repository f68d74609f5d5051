//! Each rank's peak for many sizes of the micro-batches, at a multiplication and an addition for each change.

use std::collections::HashSet;

use crate::memory::Swing;
use crate::{Action, Costs, HeldBytes, Kind, MicroBatch, Scale, Schedule};

/// What each rank of one schedule takes up and frees, in order.
#[derive(Clone, Debug)]
pub struct Holdings {
    /// Each change is that for a micro-batch of the stated size.
    ranks: Vec<Vec<(f64, MicroBatch)>>,
}

impl Holdings {
    /// It counts bytes if the stages hold any, and otherwise activations.
    pub fn new(schedule: &Schedule, costs: &Costs) -> Self {
        let costs = Costs { microbatch_scale: Vec::new(), ..costs.clone() };
        let has_bytes = costs.stages.iter().any(|stage| stage.held != HeldBytes::default());
        let row = |rank| {
            let early: HashSet<Action> =
                schedule.actions(rank).filter(|action| action.kind == Kind::Recompute).collect();
            let swing = |action: Action| match has_bytes {
                true => Swing::of_bytes(
                    action,
                    &costs,
                    early.contains(&action.with_kind(Kind::Recompute)),
                    schedule.trains(),
                ),
                false => Swing::of_activations(action, &costs, schedule.trains()),
            };
            let changes = schedule.cells(rank).flat_map(|cell| {
                let starts = cell.actions().map(|action| (swing(action).at_start, action.microbatch));
                starts.chain(cell.actions().map(|action| (swing(action).at_end, action.microbatch)))
            });
            changes
                .filter(|&(change, _)| change != 0)
                .map(|(change, microbatch)| (change as f64, microbatch))
                .collect()
        };
        Self { ranks: schedule.all_ranks().map(row).collect() }
    }

    /// Each rank's peak if the micro-batches have these sizes.
    pub fn peaks(&self, sizes: &[Scale]) -> impl Iterator<Item = f64> {
        self.ranks.iter().map(move |changes| {
            let (mut level, mut peak) = (0.0, 0.0_f64);
            for &(change, microbatch) in changes {
                level += change * sizes.get(microbatch.index()).map_or(1.0, |size| size.activations);
                peak = peak.max(level);
            }
            peak
        })
    }
}
