//! The walk: sweeps over the ranks, and runs each until it has to wait.

use super::ledger::{Books, Clearance, Ledger};
use super::program::{Op, Program};
use crate::packed::{KindSet, Packed};
use crate::summary::{MILESTONES, Reading, milestones};
use crate::{Costs, Kind, Rank, Schedule, Time};

/// Sees each cell as it runs.
pub(super) trait Observer {
    /// Whether it answers for sends, receives and the other actions that take no time.
    const TRANSFERS: bool;

    /// When the transfers that the next cell of `rank` needs are through, or `None` if they are not.
    fn transfers_done(&self, rank: Rank) -> Option<Time>;

    fn ran(&mut self, rank: Rank, start: Time, end: Time);
}

/// Keeps no times.
impl Observer for () {
    const TRANSFERS: bool = false;

    fn transfers_done(&self, _: Rank) -> Option<Time> {
        Some(Time::ZERO)
    }

    fn ran(&mut self, _: Rank, _: Time, _: Time) {}
}

/// One rank during a walk.
pub(super) struct Lane<'a> {
    /// What is left before the next milestone. Stopping there keeps the idle split out of the inner loop.
    ahead: &'a [Packed],
    clock: u64,
    busy: u64,
    pub(super) rank: Rank,
    row: &'a [Packed],
    milestones: [usize; MILESTONES],
    passed: usize,
    pub(super) readings: [Reading; MILESTONES],
}

impl<'a> Lane<'a> {
    fn new(schedule: &'a Schedule, rank: Rank) -> Self {
        let row = schedule.row(rank);
        let milestones = milestones(row, schedule.trains());
        let readings = Default::default();
        Self { ahead: &row[..milestones[0]], clock: 0, busy: 0, rank, row, milestones, passed: 0, readings }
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
    fn pass_milestones(&mut self) -> bool {
        while self.ahead.is_empty() && !self.finished() {
            if let Some(&from) = self.milestones.get(self.passed) {
                self.readings[self.passed] = Reading { clock: Time(self.clock), busy: Time(self.busy) };
                let to = self.milestones.get(self.passed + 1).copied().unwrap_or(self.row.len());
                self.ahead = &self.row[from..to];
            }
            self.passed += 1;
        }
        !self.finished()
    }
}

/// Takes every rank as far as it gets. `costs` must have passed [`Costs::check`], which rules out overflow.
pub(super) fn run<'a>(
    schedule: &'a Schedule,
    costs: &Costs,
    (program, books): (&mut Program, &mut Books),
    observer: &mut impl Observer,
) -> Vec<Lane<'a>> {
    program.compile(schedule, costs);
    let mut lanes: Vec<_> = schedule.all_ranks().map(|rank| Lane::new(schedule, rank)).collect();
    if !program.shares_stages {
        // A sweep should follow the stages, however the ranks are numbered.
        lanes.sort_by_key(|lane| schedule.stages_on(lane.rank).first());
    }
    let (ops, plain) = (&program.ops[..], KindSet::from_iter([Kind::Forward, Kind::Backward]));
    if program.shares_stages || schedule.has_pairs() || schedule.kinds().union(plain) != plain {
        Walk { ops, costs, ledger: books.open::<true>(schedule), observer }.sweep(&mut lanes);
    } else {
        Walk { ops, costs, ledger: books.open::<false>(schedule), observer }.sweep(&mut lanes);
    }
    lanes.sort_by_key(|lane| lane.rank);
    lanes
}

struct Walk<'a, O, const MARKED: bool> {
    ops: &'a [Op],
    costs: &'a Costs,
    ledger: Ledger<'a, MARKED>,
    observer: &'a mut O,
}

impl<O: Observer, const MARKED: bool> Walk<'_, O, MARKED> {
    /// In a steady state a rank gets furthest if the sweeps keep their direction. So they turn only after
    /// one that ran less than an action for each rank, as when a lone micro-batch travels the other way.
    #[inline(never)]
    fn sweep(mut self, lanes: &mut [Lane]) {
        let mut downward = true;
        loop {
            let mut ran = 0;
            if downward {
                for lane in lanes.iter_mut() {
                    ran += self.visit(lane);
                }
            } else {
                for lane in lanes.iter_mut().rev() {
                    ran += self.visit(lane);
                }
            }
            if ran == 0 {
                return;
            }
            downward ^= ran < lanes.len();
        }
    }

    /// Runs one rank until it has to wait, and counts the actions.
    #[inline(always)]
    fn visit(&mut self, lane: &mut Lane) -> usize {
        let mut ran = 0;
        loop {
            let (mut ahead, mut clock, mut busy) = (lane.ahead, lane.clock, lane.busy);
            while let Some((rest, end, duration)) = self.run_cell(ahead, lane.rank, clock) {
                (ahead, clock, busy) = (rest, end, busy + duration);
            }
            ran += lane.ahead.len() - ahead.len();
            (lane.ahead, lane.clock, lane.busy) = (ahead, clock, busy);
            if !ahead.is_empty() || !lane.pass_milestones() {
                return ran;
            }
        }
    }

    /// Runs the first cell of `row` if its turn has come, and gives the rest, its end and its duration.
    #[inline(always)]
    fn run_cell<'r>(
        &mut self,
        row: &'r [Packed],
        rank: Rank,
        clock: u64,
    ) -> Option<(&'r [Packed], u64, u64)> {
        let (&first, mut rest) = row.split_first()?;
        let first_op = self.ops.get(first.op_index())?;
        let Clearance { mut arrival, mut duration } = self.clear(first, first_op, rank)?;
        let mut partner = None;
        if MARKED && first.opens_pair() {
            let (&second, after) = rest.split_first().filter(|(second, _)| !first.same_work(**second))?;
            let second_op = self.ops.get(second.op_index())?;
            let other = self.clear(second, second_op, rank)?;
            let sum = Time(duration + other.duration);
            duration = self.costs.overlapped([first.stage(), second.stage()], sum).0;
            (arrival, partner, rest) = (arrival.max(other.arrival), Some((second, second_op)), after);
        }
        let start = clock.max(arrival).max(self.observer.transfers_done(rank)?.0);
        let end = start + duration;
        self.enter(first, first_op, rank, end);
        if let Some((second, second_op)) = partner {
            self.enter(second, second_op, rank, end);
        }
        self.observer.ran(rank, Time(start), Time(end));
        Some((rest, end, duration))
    }

    #[inline(always)]
    fn clear(&self, entry: Packed, op: &Op, rank: Rank) -> Option<Clearance> {
        if O::TRANSFERS && !entry.kind().is_compute() {
            return Some(Clearance { arrival: 0, duration: 0 });
        }
        self.ledger.clear(entry, op, rank.0)
    }

    #[inline(always)]
    fn enter(&mut self, entry: Packed, op: &Op, rank: Rank, end: u64) {
        if !O::TRANSFERS || entry.kind().is_compute() {
            self.ledger.enter(entry, op, rank.0, end);
        }
    }
}
