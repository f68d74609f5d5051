//! The walk: sweeps over the ranks, and runs each until it has to wait.

use std::slice;

use super::lane::{Lane, Meters};
use super::ledger::{self, ANY, Books, Ledger, PLAIN, SPLIT, Scope};
use super::program::{Op, Program};
use crate::costs::overlapped;
use crate::packed::Packed;
use crate::{Costs, Rank, Schedule, Time};

/// The size of a schedule from which reading ahead pays.
const CACHE_BYTES: usize = 2 << 20;
/// Few enough that a rank in a steady state stays within what was read ahead.
const SWEEPS_PER_READ_AHEAD: u32 = 32;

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
        PLAIN => Walk { ops, ledger: books.open::<PLAIN>(schedule), observer }.sweep::<2>(&mut lanes),
        SPLIT if !schedule.has_pairs() => {
            Walk { ops, ledger: books.open::<SPLIT>(schedule), observer }.sweep::<3>(&mut lanes);
        }
        SPLIT => Walk { ops, ledger: books.open::<SPLIT>(schedule), observer }.sweep::<0>(&mut lanes),
        _ => Walk { ops, ledger: books.open::<ANY>(schedule), observer }.sweep::<0>(&mut lanes),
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
    ///
    /// `ROUND` is how many single actions a rank runs in each turn of a steady state, or 0 if there is no
    /// telling. It is a guess that only affects the speed.
    #[inline(never)]
    fn sweep<const ROUND: usize>(self, lanes: &mut [Lane]) {
        // A local copy stays in registers.
        let mut walk = Walk { ..self };
        let outgrows_cache = lanes.iter().map(Lane::row_bytes).sum::<usize>() > CACHE_BYTES;
        let (mut downward, mut steady) = (true, false);
        for count in (0..SWEEPS_PER_READ_AHEAD).cycle() {
            if outgrows_cache && count == 0 {
                lanes.iter_mut().for_each(Lane::read_ahead);
            }
            let mut ran = 0;
            if steady && ROUND > 0 {
                for lane in lanes.iter_mut() {
                    walk.visit_for_round::<ROUND>(lane, &mut ran);
                }
            } else if downward {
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
            steady = ran >= lanes.len();
            downward ^= !steady;
        }
    }

    /// Runs at most one round, which saves asking about the action that has to wait.
    #[inline(always)]
    fn visit_for_round<const ROUND: usize>(&mut self, lane: &mut Lane, ran: &mut usize) {
        let (ahead, mut meters) = (lane.ahead, lane.meters);
        let Some((&round, rest)) = ahead.split_first_chunk::<ROUND>() else {
            return self.visit(lane, ran);
        };
        for (done, &entry) in round.iter().enumerate() {
            let Some(after) = self.run_single(entry, lane.rank, meters) else {
                (lane.ahead, lane.meters, *ran) = (&ahead[done..], meters, *ran + done);
                return;
            };
            meters = after;
        }
        (lane.ahead, lane.meters, *ran) = (rest, meters, *ran + ROUND);
    }

    /// Runs one rank until it has to wait, and counts the cells.
    #[inline(always)]
    fn visit(&mut self, lane: &mut Lane, ran: &mut usize) {
        loop {
            let (mut ahead, mut meters) = (lane.ahead.iter(), lane.meters);
            while let Some(first) = ahead.as_slice().first() {
                let mut rest = ahead.clone();
                rest.next();
                let Some(after) = self.run_cell(*first, &mut rest, lane.rank, meters) else {
                    (lane.ahead, lane.meters) = (ahead.as_slice(), meters);
                    return;
                };
                (ahead, meters) = (rest, after);
                *ran += 1;
            }
            (lane.ahead, lane.meters) = (&[], meters);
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
        // The mark of a pair takes an entry past the table, so one test serves for both.
        if SCOPE == PLAIN || first.op_index() < self.ops.len() {
            self.run_single(first, rank, meters)
        } else {
            self.run_pair([first.alone(), *rest.next()?], rank, meters)
        }
    }

    #[inline(always)]
    fn run_single(&mut self, entry: Packed, rank: Rank, meters: Meters) -> Option<Meters> {
        let op = self.ops.get(entry.op_index())?;
        let clearance = self.ledger.clear(entry, op, rank.0)?;
        let after = self.occupy(rank, meters, clearance.arrival, clearance.duration)?;
        self.ledger.enter(entry, op, clearance, rank.0, after.clock);
        Some(after)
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
        Some(after)
    }

    /// Starts a cell as soon as the rank is free and its inputs are there.
    #[inline(always)]
    fn occupy(&mut self, rank: Rank, meters: Meters, arrival: u64, duration: u64) -> Option<Meters> {
        let start = meters.clock.max(arrival).max(self.observer.transfers_done(rank)?.0);
        self.observer.ran(rank, Time(start), Time(start + duration));
        Some(Meters { clock: start + duration, busy: meters.busy + duration })
    }
}
