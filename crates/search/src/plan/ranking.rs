//! The best layouts so far, and whether another could still join them.

use pipeplan_core::{Bytes, Time};
use pipeplan_cost::{Layout, Workload};

use super::bounds::Bounds;
use super::{FRONTIER_REACH, Goal, Margin, Trial};

/// A layout is tried for the frontier only if it could improve on it by more than this factor.
const FRONTIER_GRAIN: f64 = 1.02;

pub(super) struct Ranking {
    goal: Goal,
    /// What one of the best leaves free. A tighter layout can only join the frontier.
    margin: Margin,
    pub(super) best: Vec<Trial>,
    pub(super) frontier: Vec<Trial>,
}

impl Ranking {
    pub(super) fn new(goal: Goal, margin: Margin) -> Self {
        Self { goal, margin, best: Vec::new(), frontier: Vec::new() }
    }

    /// The most that a layout of this workload may take.
    pub(super) fn limit(&self, workload: &Workload) -> Bytes {
        match self.goal {
            Goal::Fastest(_) => Margin::None.limit(workload),
            Goal::Smallest => Bytes(u64::MAX),
            Goal::Any => self.margin.limit(workload),
        }
    }

    /// What the goal minimises first.
    pub(super) fn priority(&self, bounds: Bounds) -> u64 {
        if matches!(self.goal, Goal::Fastest(_)) { bounds.time.0 } else { bounds.bytes.0 }
    }

    /// Whether a layout of this grid with these bounds could change the outcome.
    pub(super) fn has_chance(&self, workload: &Workload, bounds: Bounds) -> bool {
        let Some(leader) = self.best.first() else { return true };
        let places = match self.goal {
            Goal::Fastest(places) => places,
            Goal::Smallest => return bounds.bytes <= leader.peak_bytes,
            Goal::Any => return false,
        };
        let rival = self.best.iter().find(|trial| grid(&trial.workload.layout) == grid(&workload.layout));
        let placed = bounds.bytes <= self.margin.limit(workload)
            && rival.or(self.best.get(places - 1)).is_none_or(|rival| bounds.time <= rival.step_time);
        let (time, bytes) = (bounds.time.scaled(FRONTIER_GRAIN), bounds.bytes.scaled(FRONTIER_GRAIN));
        placed || (bounds.time <= self.reach() && !self.beats(time, bytes))
    }

    fn reach(&self) -> Time {
        self.best.first().map_or(Time(u64::MAX), |leader| leader.step_time.scaled(FRONTIER_REACH))
    }

    fn beats(&self, time: Time, bytes: Bytes) -> bool {
        self.frontier.iter().any(|trial| trial.step_time <= time && trial.peak_bytes <= bytes)
    }

    pub(super) fn enter(&mut self, trial: &Trial) {
        self.best.push(trial.clone());
        let Goal::Fastest(places) = self.goal else {
            self.best.sort_by_key(|trial| (trial.peak_bytes, trial.step_time, trial.place));
            return self.best.truncate(1);
        };
        let speed = |trial: &Trial| (trial.step_time, trial.peak_bytes, trial.place);
        self.best.retain(|trial| trial.peak_bytes <= self.margin.limit(&trial.workload));
        self.best.sort_by_key(speed);
        let mut seen = Vec::new();
        self.best.retain(|trial| {
            let grid = grid(&trial.workload.layout);
            let is_first = !seen.contains(&grid);
            seen.push(grid);
            is_first
        });
        self.best.truncate(places);

        self.frontier.push(trial.clone());
        self.frontier.sort_by_key(speed);
        let (reach, mut least) = (self.reach(), Bytes(u64::MAX));
        self.frontier.retain(|trial| {
            let is_smaller = trial.peak_bytes < least;
            least = least.min(trial.peak_bytes);
            is_smaller && trial.step_time <= reach
        });
    }
}

/// Layouts really differ when these do.
fn grid(layout: &Layout) -> [u32; 5] {
    [layout.dp, layout.tp, layout.pp, layout.cp, layout.ep]
}
