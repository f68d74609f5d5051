//! Which rank acts next.

use super::model::{NEVER, Ticks};

/// A tournament tree over one time per rank. Ties go to the lower rank.
///
/// A heap cannot change a rank's time in place, which the schedulers do at every step.
#[derive(Clone, Debug)]
pub(super) struct RankQueue {
    nodes: Vec<(Ticks, usize)>,
}

impl RankQueue {
    pub(super) fn new(ranks: usize) -> Self {
        Self { nodes: vec![(NEVER, 0); 2 * ranks.next_power_of_two()] }
    }

    pub(super) fn is_waiting(&self, rank: usize) -> bool {
        self.nodes[self.nodes.len() / 2 + rank].0 >= NEVER
    }

    pub(super) fn set(&mut self, rank: usize, time: Ticks) {
        let mut node = self.nodes.len() / 2 + rank;
        let mut winner = (time, rank);
        self.nodes[node] = winner;
        while node > 1 {
            let rival = self.nodes[node ^ 1];
            let loses = rival.0 < winner.0 + (node & 1) as Ticks;
            winner = std::hint::select_unpredictable(loses, rival, winner);
            node /= 2;
            self.nodes[node] = winner;
        }
    }

    /// The rank with the earliest time, unless all are waiting.
    pub(super) fn first(&self) -> Option<usize> {
        let (time, rank) = self.nodes[1];
        (time < NEVER).then_some(rank)
    }
}
