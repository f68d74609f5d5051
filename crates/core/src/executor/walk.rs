//! The walk: sweeps over the ranks, and runs each until it has to wait.

use std::slice;

use super::cursor::{Cursor, Times};
use super::program::{Op, Program};
use super::progress::{self, ANY, Buffers, PLAIN, Progress, SPLIT, Scope};
use crate::costs::overlapped;
use crate::packed::Packed;
use crate::{Costs, Rank, Schedule, Time};

/// The size of a schedule from which reading ahead pays.
const CACHE_BYTES: usize = 2 << 20;
/// Few enough that a rank in a steady state stays within what was read ahead.
const SWEEPS_PER_READ_AHEAD: u32 = 32;

/// Sees each cell as it runs.
pub(super) trait Observer {
    /// False if cells may run without its being told.
    const IS_WATCHING: bool = true;

    /// When the transfers that the next cell of `rank` needs are through, or `None` if they are not.
    fn transfers_done(&self, rank: Rank) -> Option<Time>;

    fn ran(&mut self, rank: Rank, start: Time, end: Time);
}

/// Keeps no times.
impl Observer for () {
    const IS_WATCHING: bool = false;

    fn transfers_done(&self, _: Rank) -> Option<Time> {
        Some(Time::ZERO)
    }

    fn ran(&mut self, _: Rank, _: Time, _: Time) {}
}

/// Takes every rank as far as it gets. `costs` must have passed [`Costs::check`], which rules out overflow.
pub(super) fn run<'a>(
    schedule: &'a Schedule,
    costs: &Costs,
    (program, buffers): (&mut Program, &mut Buffers),
    observer: &mut impl Observer,
) -> Vec<Cursor<'a>> {
    program.compile(schedule, costs);
    let mut cursors: Vec<_> = schedule.all_ranks().map(|rank| Cursor::new(schedule, rank)).collect();
    if !program.shares_stages {
        // A sweep should follow the stages, however the ranks are numbered.
        cursors.sort_by_key(|cursor| schedule.stages_on(cursor.rank).first());
    }
    let (ops, uneven) = (&program.ops[..], program.is_uneven.then_some((schedule, costs)));
    match progress::scope(schedule, program) {
        PLAIN => {
            Walk { ops, uneven, progress: buffers.open::<PLAIN>(schedule), observer }.sweep::<2>(&mut cursors)
        }
        SPLIT if !schedule.has_pairs() => {
            Walk { ops, uneven, progress: buffers.open::<SPLIT>(schedule), observer }
                .sweep::<3>(&mut cursors);
        }
        SPLIT => {
            Walk { ops, uneven, progress: buffers.open::<SPLIT>(schedule), observer }.sweep::<0>(&mut cursors)
        }
        _ => Walk { ops, uneven, progress: buffers.open::<ANY>(schedule), observer }.sweep::<0>(&mut cursors),
    }
    cursors.sort_by_key(|cursor| cursor.rank);
    cursors
}

pub(super) struct Walk<'a, O, const SCOPE: Scope> {
    pub(super) ops: &'a [Op],
    pub(super) progress: Progress<'a, SCOPE>,
    /// What is needed where an action's time depends on more than its [`Op`].
    uneven: Option<(&'a Schedule, &'a Costs)>,
    observer: &'a mut O,
}

impl<O: Observer, const SCOPE: Scope> Walk<'_, O, SCOPE> {
    /// In a steady state a rank gets furthest if the sweeps keep their direction. So they turn only after
    /// one that ran less than an action for each rank, as when a lone micro-batch travels the other way.
    ///
    /// `ROUND` is how many single actions a rank runs in each turn of a steady state, or 0 if there is no
    /// telling. It is a guess that only affects the speed.
    #[inline(never)]
    fn sweep<const ROUND: usize>(self, cursors: &mut [Cursor]) {
        // A local copy stays in registers.
        let mut walk = Walk { ..self };
        let outgrows_cache = cursors.iter().map(Cursor::row_bytes).sum::<usize>() > CACHE_BYTES;
        let (mut downward, mut steady) = (true, false);
        // When this micro-batch has finished, the ranks may have reached a steady state.
        let mut awaited = 2;
        for count in (0..SWEEPS_PER_READ_AHEAD).cycle() {
            if SCOPE < ANY && !O::IS_WATCHING && walk.progress.has_finished(awaited) {
                walk.run_steady_state(cursors);
                awaited = 2 * awaited + cursors.len();
            }
            if outgrows_cache && count == 0 {
                cursors.iter_mut().for_each(Cursor::read_ahead);
            }
            let mut ran = 0;
            if steady && ROUND > 0 {
                for cursor in cursors.iter_mut() {
                    walk.visit_for_round::<ROUND>(cursor, &mut ran);
                }
            } else if downward {
                for cursor in cursors.iter_mut() {
                    walk.visit(cursor, &mut ran);
                }
            } else {
                for cursor in cursors.iter_mut().rev() {
                    walk.visit(cursor, &mut ran);
                }
            }
            if ran == 0 {
                return;
            }
            steady = ran >= cursors.len();
            downward ^= !steady;
        }
    }

    /// Runs at most one round, which saves asking about the action that has to wait.
    #[inline(always)]
    fn visit_for_round<const ROUND: usize>(&mut self, cursor: &mut Cursor, ran: &mut usize) {
        let (ahead, mut times) = (cursor.ahead, cursor.times);
        let Some((&round, rest)) = ahead.split_first_chunk::<ROUND>() else {
            return self.visit(cursor, ran);
        };
        for (done, &entry) in round.iter().enumerate() {
            let Some(after) = self.run_single(entry, cursor.rank, times) else {
                (cursor.ahead, cursor.times, *ran) = (&ahead[done..], times, *ran + done);
                return;
            };
            times = after;
        }
        (cursor.ahead, cursor.times, *ran) = (rest, times, *ran + ROUND);
    }

    /// Runs one rank until it has to wait, and counts the cells.
    #[inline(always)]
    fn visit(&mut self, cursor: &mut Cursor, ran: &mut usize) {
        loop {
            let (mut ahead, mut times) = (cursor.ahead.iter(), cursor.times);
            while let Some(first) = ahead.as_slice().first() {
                let mut rest = ahead.clone();
                rest.next();
                let Some(after) = self.run_cell(*first, &mut rest, cursor.rank, times) else {
                    (cursor.ahead, cursor.times) = (ahead.as_slice(), times);
                    return;
                };
                (ahead, times) = (rest, after);
                *ran += 1;
            }
            (cursor.ahead, cursor.times) = (&[], times);
            if !cursor.pass_milestones() {
                return;
            }
        }
    }

    /// Runs the cell that begins with `first`, if its turn has come. A pair takes its second part from `rest`.
    #[inline(always)]
    pub(super) fn run_cell(
        &mut self,
        first: Packed,
        rest: &mut slice::Iter<Packed>,
        rank: Rank,
        times: Times,
    ) -> Option<Times> {
        // The mark of a pair takes an entry past the table, so one test serves for both.
        if SCOPE == PLAIN || first.op_index() < self.ops.len() {
            self.run_single(first, rank, times)
        } else {
            self.run_pair([first.alone(), *rest.next()?], rank, times)
        }
    }

    #[inline(always)]
    fn run_single(&mut self, entry: Packed, rank: Rank, times: Times) -> Option<Times> {
        let op = self.ops.get(entry.op_index())?;
        let ready = self.progress.ready(entry, op, rank.0)?;
        let duration = match self.uneven {
            Some((schedule, costs)) if SCOPE == ANY => {
                costs.duration(schedule, entry.action(), rank, ready.rebuilt).0
            }
            _ => op.durations[usize::from(ready.rebuilt)],
        };
        let after = self.occupy(rank, times, ready.arrival, duration)?;
        self.progress.enter(entry, op, ready, rank.0, after.clock);
        Some(after)
    }

    #[inline(always)]
    fn run_pair(&mut self, [first, second]: [Packed; 2], rank: Rank, times: Times) -> Option<Times> {
        let ops = [self.ops.get(first.op_index())?, self.ops.get(second.op_index())?];
        let [one, other] =
            [self.progress.ready(first, ops[0], rank.0)?, self.progress.ready(second, ops[1], rank.0)?];
        if first.same_work(second) && ops.iter().all(|op| op.kind.is_compute()) {
            // One part needs or repeats the other.
            return None;
        }
        let duration = match self.uneven {
            Some((schedule, costs)) if SCOPE == ANY => {
                let parts = [(first.action(), one.rebuilt), (second.action(), other.rebuilt)];
                let sum: Time =
                    parts.iter().map(|&(part, rebuilt)| costs.duration(schedule, part, rank, rebuilt)).sum();
                sum.scaled(costs.pair_share(schedule, parts))
            }
            _ => {
                let sum =
                    ops[0].durations[usize::from(one.rebuilt)] + ops[1].durations[usize::from(other.rebuilt)];
                overlapped([ops[0].overlap, ops[1].overlap], Time(sum))
            }
        };
        let after = self.occupy(rank, times, one.arrival.max(other.arrival), duration.0)?;
        self.progress.enter(first, ops[0], one, rank.0, after.clock);
        self.progress.enter(second, ops[1], other, rank.0, after.clock);
        Some(after)
    }

    /// Starts a cell as soon as the rank is free and its inputs are there.
    #[inline(always)]
    fn occupy(&mut self, rank: Rank, times: Times, arrival: u64, duration: u64) -> Option<Times> {
        let start = times.clock.max(arrival).max(self.observer.transfers_done(rank)?.0);
        self.observer.ran(rank, Time(start), Time(start + duration));
        Some(Times { clock: start + duration, busy: times.busy + duration })
    }
}
