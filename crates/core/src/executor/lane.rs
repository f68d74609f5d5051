//! One rank during a walk.

use std::slice;

use crate::packed::Packed;
use crate::summary::{MILESTONES, Reading, milestones};
use crate::{Rank, Schedule, Time};

/// What changes with each cell. Times are in picoseconds.
#[derive(Clone, Copy, Default)]
pub(super) struct Meters {
    pub(super) clock: u64,
    pub(super) busy: u64,
    /// How far the activations are below their peak so far. In the end none are held, and this is the peak.
    pub(super) headroom: u64,
}

impl Meters {
    #[inline(always)]
    pub(super) fn holding(self, taken: u64, freed: u64) -> Self {
        Self { headroom: self.headroom.saturating_sub(taken) + freed, ..self }
    }
}

pub(super) struct Lane<'a> {
    /// What is left before the next milestone. Stopping there keeps the idle split out of the inner loop.
    pub(super) ahead: slice::Iter<'a, Packed>,
    pub(super) meters: Meters,
    pub(super) rank: Rank,
    row: &'a [Packed],
    milestones: [usize; MILESTONES],
    passed: usize,
    pub(super) readings: [Reading; MILESTONES],
}

impl<'a> Lane<'a> {
    pub(super) fn new(schedule: &'a Schedule, rank: Rank) -> Self {
        let row = schedule.row(rank);
        let milestones = milestones(row, schedule.trains());
        let (ahead, (meters, readings)) = (row[..milestones[0]].iter(), Default::default());
        Self { ahead, meters, rank, row, milestones, passed: 0, readings }
    }

    pub(super) fn finished(&self) -> bool {
        self.passed > MILESTONES
    }

    pub(super) fn cells_run(&self) -> u32 {
        let stop = self.milestones.get(self.passed).copied().unwrap_or(self.row.len());
        self.row[..stop - self.ahead.len()].iter().filter(|entry| !entry.opens_pair()).count() as u32
    }

    /// Takes the readings that are due and moves on to the next stretch. False at the end of the row.
    #[cold]
    #[inline(never)]
    pub(super) fn pass_milestones(&mut self) -> bool {
        while self.ahead.len() == 0 && !self.finished() {
            if let Some(&from) = self.milestones.get(self.passed) {
                let Meters { clock, busy, .. } = self.meters;
                self.readings[self.passed] = Reading { clock: Time(clock), busy: Time(busy) };
                let to = self.milestones.get(self.passed + 1).copied().unwrap_or(self.row.len());
                self.ahead = self.row[from..to].iter();
            }
            self.passed += 1;
        }
        !self.finished()
    }
}
