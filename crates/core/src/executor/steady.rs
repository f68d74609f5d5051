//! The steady state, in which every rank repeats the same cells on later micro-batches.
//!
//! One period is walked as usual, and the order in which its cells ran is kept. If it leaves the micro-batches
//! where it found them, only shifted, then each further period is valid and runs in that order too, so no action
//! has to be asked whether its turn has come. Once all times also come again, later by the same amount, the
//! periods that are left can only do the same, and that amount is added for them. Nothing is approximated.

use super::cursor::Cursor;
use super::progress::{Microbatch, Scope};
use super::walk::{Observer, Walk};
use crate::packed::Packed;

/// Fewer periods do not repay the work of finding them.
const LEAST_PERIODS: usize = 4;
/// The most actions of one rank in a period, which bounds the search for it.
const LONGEST_PERIOD: usize = 4096;
/// The processor guesses for each load whether it needs a recent store. Copies of the loop let it guess right.
const UNROLLED: usize = 4;

/// After `actions` entries, a row goes on with the same ones on micro-batches that are `shift` later.
#[derive(Clone, Copy)]
struct Period {
    actions: usize,
    shift: u32,
}

impl Period {
    /// The shortest that holds for the first half of `row`.
    fn of(row: &[Packed]) -> Option<Self> {
        let longest = LONGEST_PERIOD.min(row.len() / LEAST_PERIODS);
        (1..=longest).find_map(|actions| {
            let shift = row[actions].microbatch_index().checked_sub(row[0].microbatch_index())? as u32;
            let period = Self { actions, shift };
            let is_likely =
                shift > 0 && row[0].later(shift) == row[actions] && !row[actions - 1].opens_pair();
            (is_likely && period.repeats(&row[..row.len() / 2]) + 1 >= row.len() / 2 / actions)
                .then_some(period)
        })
    }

    /// How many times the start of `row` comes again.
    fn repeats(self, row: &[Packed]) -> usize {
        const BLOCK: usize = 32;
        let Some(later) = row.get(self.actions..) else { return 0 };
        let differs = |(&early, &late): (&Packed, &Packed)| early.later(self.shift).difference(late);
        let blocks = row.as_chunks::<BLOCK>().0.iter().zip(later.as_chunks::<BLOCK>().0);
        let whole = blocks.take_while(|(early, late)| {
            early.iter().zip(*late).fold(0, |any, pair| any | differs(pair)) == 0
        });
        let whole = BLOCK * whole.count();
        let rest = row[whole..].iter().zip(&later[whole..]).take_while(|&pair| differs(pair) == 0);
        (whole + rest.count()) / self.actions
    }
}

/// An action of the first period. Times are in picoseconds.
#[derive(Clone, Copy)]
struct Step {
    delay: u64,
    duration: u64,
    cursor: u32,
    microbatch: u32,
}

/// The micro-batch of a step that waits for nothing but its rank, as a `W` does.
const OFF_ROUTE: u32 = u32::MAX;

impl Step {
    #[inline(always)]
    fn run(&self, clocks: &mut [u64], microbatches: &mut [Microbatch]) {
        let clock = &mut clocks[self.cursor as usize];
        if let Some(microbatch) = microbatches.get_mut(self.microbatch as usize) {
            *clock = (*clock).max(microbatch.end + self.delay) + self.duration;
            microbatch.end = *clock;
        } else {
            *clock += self.duration;
        }
    }
}

/// A period in its order of execution.
struct Loop {
    steps: Vec<Step>,
    shift: usize,
    /// The micro-batches that have started and not finished when the first period ends.
    in_flight: Vec<usize>,
}

impl Loop {
    fn new(mut steps: Vec<Step>, shift: usize, in_flight: Vec<usize>) -> Self {
        let nothing = Step { delay: 0, duration: 0, cursor: 0, microbatch: OFF_ROUTE };
        steps.resize(steps.len().next_multiple_of(UNROLLED), nothing);
        Self { steps, shift, in_flight }
    }

    /// Every time that later periods depend on, after `done` further ones.
    fn times(&self, done: usize, clocks: &[u64], microbatches: &[Microbatch]) -> impl Iterator<Item = u64> {
        let flying =
            self.in_flight.iter().map_while(move |index| microbatches.get(index + done * self.shift));
        clocks.iter().copied().chain(flying.map(|microbatch| microbatch.end))
    }

    /// Runs `repeats` further periods. It looks for times that come again by Brent's method: those after each
    /// period are held against those after the last power of two.
    fn run(&self, repeats: usize, clocks: &mut [u64], microbatches: &mut [Microbatch]) {
        let (mut done, mut saved_after, mut saved) = (0, 0, Vec::new());
        while done < repeats {
            if done >= 2 * saved_after {
                (saved_after, saved) = (done, self.times(done, clocks, microbatches).collect());
            }
            done += 1;
            let shifted = &mut microbatches[done * self.shift..];
            for steps in self.steps.as_chunks::<UNROLLED>().0 {
                steps.iter().for_each(|step| step.run(clocks, shifted));
            }
            let (cycle, gain) = (done - saved_after, clocks[0] - saved[0]);
            if self.times(done, clocks, microbatches).zip(&saved).all(|(now, then)| now == then + gain) {
                let cycles = (repeats - done) / cycle;
                done += cycles * cycle;
                let mut later = saved.iter().map(|then| then + (cycles as u64 + 1) * gain);
                clocks.iter_mut().zip(&mut later).for_each(|(clock, time)| *clock = time);
                for (index, time) in self.in_flight.iter().zip(later) {
                    if let Some(microbatch) = microbatches.get_mut(index + done * self.shift) {
                        microbatch.end = time;
                    }
                }
            }
        }
    }
}

impl<O: Observer, const SCOPE: Scope> Walk<'_, O, SCOPE> {
    /// Takes the ranks through as many periods as lie ahead of them all, if any do.
    #[inline(never)]
    pub(super) fn run_steady_state(&mut self, cursors: &mut [Cursor]) -> Option<()> {
        let period = Period::of(cursors.first()?.ahead)?;
        let mut repeats = usize::MAX;
        for cursor in cursors.iter() {
            let last =
                cursor.ahead.get(..period.actions)?.iter().map(|entry| entry.microbatch_index()).max()?;
            let in_range =
                self.progress.microbatches_mut().len().checked_sub(last + 1)? / period.shift as usize;
            repeats = repeats.min(in_range).min(period.repeats(cursor.ahead));
            if repeats + 1 < LEAST_PERIODS {
                return None;
            }
        }
        let before = self.progress.places();
        let busy_before: Vec<u64> = cursors.iter().map(|cursor| cursor.times.busy).collect();
        let steps = self.run_period(cursors, period.actions)?;
        let after = self.progress.places();
        if before.shifted(period.shift as usize) != after {
            return None;
        }

        let mut clocks: Vec<u64> = cursors.iter().map(|cursor| cursor.times.clock).collect();
        let (shift, microbatches) = (period.shift as usize, self.progress.microbatches_mut());
        Loop::new(steps, shift, after.in_flight()).run(repeats, &mut clocks, microbatches);

        self.progress.move_to(&after.shifted(repeats * shift));
        for ((cursor, clock), busy_before) in cursors.iter_mut().zip(clocks).zip(busy_before) {
            cursor.ahead = &cursor.ahead[repeats * period.actions..];
            cursor.times.clock = clock;
            cursor.times.busy += repeats as u64 * (cursor.times.busy - busy_before);
        }
        Some(())
    }

    /// Runs exactly this many actions on every rank, or gives `None` after as many of them as can run.
    fn run_period(&mut self, cursors: &mut [Cursor], actions: usize) -> Option<Vec<Step>> {
        let mut steps = Vec::with_capacity(actions * cursors.len());
        let mut left = vec![actions; cursors.len()];
        loop {
            let known = steps.len();
            for ((index, cursor), left) in (0..).zip(cursors.iter_mut()).zip(&mut left) {
                let mut rest = cursor.ahead[..*left].iter();
                while let Some(&first) = rest.next()
                    && let Some(after) = self.run_cell(first, &mut rest, cursor.rank, cursor.times)
                {
                    let cell;
                    (cell, cursor.ahead) = cursor.ahead.split_at(*left - rest.len());
                    self.record(cell, index, after.busy - cursor.times.busy, &mut steps);
                    (cursor.times, *left) = (after, rest.len());
                }
            }
            if steps.len() == known {
                return left.iter().all(|&left| left == 0).then_some(steps);
            }
        }
    }

    /// A pair waits for one part, then for the other while it runs, and hands its end to the first as well.
    fn record(&self, cell: &[Packed], cursor: u32, duration: u64, steps: &mut Vec<Step>) {
        let step = |entry: Packed, duration| {
            let op = &self.ops[entry.alone().op_index()];
            let microbatch = if op.is_on_route() { entry.microbatch_index() as u32 } else { OFF_ROUTE };
            Step { delay: op.delay, duration, cursor, microbatch }
        };
        match *cell {
            [first, second] => {
                steps.extend([step(first, 0), step(second, duration), Step { delay: 0, ..step(first, 0) }]);
            }
            _ => steps.push(step(cell[0], duration)),
        }
    }
}
