//! One rank during a walk.

use crate::packed::Packed;
use crate::summary::{MILESTONES, Reading, milestones};
use crate::{Rank, Schedule, Time};

/// What changes with each cell. Times are in picoseconds.
#[derive(Clone, Copy, Default)]
pub(super) struct Times {
    pub(super) clock: u64,
    pub(super) busy: u64,
}

pub(super) struct Cursor<'a> {
    /// What is left before the next milestone. Stopping there keeps the idle split out of the inner loop.
    pub(super) ahead: &'a [Packed],
    pub(super) times: Times,
    pub(super) rank: Rank,
    row: &'a [Packed],
    milestones: [usize; MILESTONES],
    passed: usize,
    /// How much of the row [`read_ahead`](Self::read_ahead) has touched.
    fetched: usize,
    pub(super) readings: [Reading; MILESTONES],
}

impl<'a> Cursor<'a> {
    pub(super) fn new(schedule: &'a Schedule, rank: Rank) -> Self {
        let row = schedule.row(rank);
        let milestones = milestones(row, schedule.trains());
        let (ahead, (times, readings)) = (&row[..milestones[0]], Default::default());
        Self { ahead, times, rank, row, milestones, passed: 0, fetched: 0, readings }
    }

    pub(super) fn finished(&self) -> bool {
        self.passed > MILESTONES
    }

    pub(super) fn row_bytes(&self) -> usize {
        size_of_val(self.row)
    }

    fn actions_run(&self) -> usize {
        self.milestones.get(self.passed).copied().unwrap_or(self.row.len()) - self.ahead.len()
    }

    pub(super) fn cells_run(&self) -> u32 {
        self.row[..self.actions_run()].iter().filter(|entry| !entry.opens_pair()).count() as u32
    }

    /// Brings the next actions into the cache. A sweep reads more rows at once than the hardware follows.
    pub(super) fn read_ahead(&mut self) {
        const WINDOW: usize = 256;
        const CACHE_LINE: usize = 64 / size_of::<Packed>();
        let from = self.fetched.max(self.actions_run());
        self.fetched = self.row.len().min(self.actions_run() + WINDOW);
        let lines = self.row[from..self.fetched].iter().step_by(CACHE_LINE);
        std::hint::black_box(lines.fold(0, |any, entry| any | entry.op_index()));
    }

    /// Takes the readings that are due and moves on to the next stretch. False at the end of the row.
    #[cold]
    #[inline(never)]
    pub(super) fn pass_milestones(&mut self) -> bool {
        while self.ahead.is_empty() && !self.finished() {
            if let Some(&from) = self.milestones.get(self.passed) {
                let Times { clock, busy, .. } = self.times;
                self.readings[self.passed] = Reading { clock: Time(clock), busy: Time(busy) };
                let to = self.milestones.get(self.passed + 1).copied().unwrap_or(self.row.len());
                self.ahead = &self.row[from..to];
            }
            self.passed += 1;
        }
        !self.finished()
    }
}
