//! The least that any simulator must do: one add and one max for each action.

use std::hint::black_box;

use crate::suite::{Seconds, Suite};

/// Times `passes` passes over the ranks. Each stands for one action on every rank.
pub(crate) fn time(suite: &mut Suite, group: &str, ranks: u32, passes: u64) -> Seconds {
    let costs = vec![3; ranks as usize];
    suite.time(group, "floor", || run(black_box(&costs), black_box(passes)))
}

fn run(costs: &[u64], passes: u64) -> Vec<u64> {
    let mut clocks = vec![0; costs.len()];
    for _ in 0..passes {
        let mut ready = 0;
        for (clock, cost) in clocks.iter_mut().zip(costs) {
            ready = ready.max(*clock) + cost;
            *clock = ready;
        }
    }
    clocks
}
