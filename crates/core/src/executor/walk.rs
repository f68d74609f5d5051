//! The walk: sweeps over the ranks, and runs each until it has to wait.

use std::slice;

use super::lane::{Lane, Meters};
use super::ledger::{self, ANY, Books, Ledger, PLAIN, SPLIT, Scope};
use super::program::{Op, Program};
use crate::costs::overlapped;
use crate::packed::Packed;
use crate::{Costs, Rank, Schedule, Time};

/// Sees each cell as it runs.
pub(super) trait Observer {
    /// When the transfers that the next cell of `rank` needs are through, or `None` if they are not.
    fn transfers_done(&self, rank: Rank) -> Option<Time>;

    fn ran(&mut self, rank: Rank, start: Time, end: Time);
}

/// Keeps no times.
impl Observer for () {
    fn transfers_done(&self, _: Rank) -> Option<Time> {
        Some(Time::ZERO)
    }

    fn ran(&mut self, _: Rank, _: Time, _: Time) {}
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
    let ops = &program.ops[..];
    match ledger::scope(schedule, program) {
        PLAIN => Walk { ops, ledger: books.open::<PLAIN>(schedule), observer }.sweep(&mut lanes),
        SPLIT => Walk { ops, ledger: books.open::<SPLIT>(schedule), observer }.sweep(&mut lanes),
        _ => Walk { ops, ledger: books.open::<ANY>(schedule), observer }.sweep(&mut lanes),
    }
    lanes.sort_by_key(|lane| lane.rank);
    lanes
}

struct Walk<'a, O, const SCOPE: Scope> {
    ops: &'a [Op],
    ledger: Ledger<'a, SCOPE>,
    observer: &'a mut O,
}

impl<O: Observer, const SCOPE: Scope> Walk<'_, O, SCOPE> {
    /// In a steady state a rank gets furthest if the sweeps keep their direction. So they turn only after
    /// one that ran less than an action for each rank, as when a lone micro-batch travels the other way.
    #[inline(never)]
    fn sweep(self, lanes: &mut [Lane]) {
        // A local copy stays in registers.
        let mut walk = Walk { ..self };
        let mut downward = true;
        loop {
            let mut ran = 0;
            if downward {
                for lane in lanes.iter_mut() {
                    walk.visit(lane, &mut ran);
                }
            } else {
                for lane in lanes.iter_mut().rev() {
                    walk.visit(lane, &mut ran);
                }
            }
            if ran == 0 {
                return;
            }
            downward ^= ran < lanes.len();
        }
    }

    /// Runs one rank until it has to wait, and counts the cells.
    #[inline(always)]
    fn visit(&mut self, lane: &mut Lane, ran: &mut usize) {
        loop {
            let (mut ahead, mut meters) = (lane.ahead.clone(), lane.meters);
            while let Some(first) = ahead.as_slice().first() {
                let mut rest = ahead.clone();
                rest.next();
                let Some(after) = self.run_cell(*first, &mut rest, lane.rank, meters) else {
                    (lane.ahead, lane.meters) = (ahead, meters);
                    return;
                };
                (ahead, meters) = (rest, after);
                *ran += 1;
            }
            (lane.ahead, lane.meters) = (ahead, meters);
            if !lane.pass_milestones() {
                return;
            }
        }
    }

    /// Runs the cell that begins with `first`, if its turn has come. A pair takes its second part from `rest`.
    #[inline(always)]
    fn run_cell(
        &mut self,
        first: Packed,
        rest: &mut slice::Iter<Packed>,
        rank: Rank,
        meters: Meters,
    ) -> Option<Meters> {
        let Some(op) = self.ops.get(first.op_index()) else {
            return if SCOPE == PLAIN {
                None
            } else {
                self.run_pair([first.alone(), *rest.next()?], rank, meters)
            };
        };
        let clearance = self.ledger.clear(first, op, rank.0)?;
        let after = self.occupy(rank, meters, clearance.arrival, clearance.duration)?;
        self.ledger.enter(first, op, clearance, rank.0, after.clock);
        Some(after.holding(op.takes, op.frees))
    }

    #[inline(always)]
    fn run_pair(&mut self, [first, second]: [Packed; 2], rank: Rank, meters: Meters) -> Option<Meters> {
        let ops = [self.ops.get(first.op_index())?, self.ops.get(second.op_index())?];
        let [one, other] =
            [self.ledger.clear(first, ops[0], rank.0)?, self.ledger.clear(second, ops[1], rank.0)?];
        if first.same_work(second) && ops.iter().all(|op| op.kind.is_compute()) {
            // One part needs or repeats the other.
            return None;
        }
        let duration = overlapped([ops[0].overlap, ops[1].overlap], Time(one.duration + other.duration));
        let after = self.occupy(rank, meters, one.arrival.max(other.arrival), duration.0)?;
        self.ledger.enter(first, ops[0], one, rank.0, after.clock);
        self.ledger.enter(second, ops[1], other, rank.0, after.clock);
        Some(after.holding(ops[0].takes + ops[1].takes, ops[0].frees + ops[1].frees))
    }

    /// Starts a cell as soon as the rank is free and its inputs are there.
    #[inline(always)]
    fn occupy(&mut self, rank: Rank, meters: Meters, arrival: u64, duration: u64) -> Option<Meters> {
        let start = meters.clock.max(arrival).max(self.observer.transfers_done(rank)?.0);
        self.observer.ran(rank, Time(start), Time(start + duration));
        Some(Meters { clock: start + duration, busy: meters.busy + duration, ..meters })
    }
}
