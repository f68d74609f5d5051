//! Several costs run through a [`Replay`] at once, one in each vector lane.
//!
//! Times are picoseconds in floating point, for which every processor has a vector maximum. Sums of whole
//! picoseconds are exact up to two and a half hours, and the same on any machine beyond that.

use std::array::from_fn;

use super::jitter::Jitter;
use super::lanes::LANES;
use super::lanes::Lanes;
use super::steps::{Op, Replay, span_slots};
use crate::{CostError, Costs, Rank, Scale, Schedule, Time};

/// When a rank computes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RankSpan {
    /// When its first compute action starts.
    pub first_start: Time,
    /// When its last compute action ends.
    pub last_end: Time,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Slot(Lanes);

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct OpTimes {
    delay: Lanes,
    whole: Lanes,
    /// The parts of its time that follow [`Scale::time`] and [`Scale::attention`].
    parts: [Lanes; 2],
}

/// The costs of up to [`LANES`] runs of one schedule, and the times of the latest runs.
#[derive(Clone, Debug)]
pub struct Batch<'a> {
    replay: &'a Replay<'a>,
    ops: Vec<OpTimes>,
    /// For each micro-batch, the multiples of [`OpTimes::parts`].
    scales: Vec<[Slot; 2]>,
    /// 0 if no micro-batch has a scale, 1 if both parts have the same, and otherwise 2.
    scaled_parts: usize,
    clocks: Vec<Slot>,
    slots: Vec<Slot>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(replay: &'a Replay<'a>, costs: &[&Costs]) -> Result<Self, CostError> {
        let schedule = replay.schedule;
        if costs.len() > LANES {
            let allowed = format!("at most {LANES}");
            return Err(CostError::WrongLength { name: "batch", found: costs.len(), allowed });
        }
        let mut batch = Self {
            replay,
            ops: vec![OpTimes::default(); replay.ops.len()],
            scales: Vec::new(),
            scaled_parts: 0,
            clocks: vec![Slot::default(); schedule.ranks() as usize],
            slots: vec![Slot::default(); replay.slots],
        };
        for (lane, costs) in costs.iter().enumerate() {
            costs.check(schedule)?;
            for (times, op) in batch.ops.iter_mut().zip(&replay.ops) {
                [times.parts[0][lane], times.parts[1][lane]] = parts(op, schedule, costs);
                times.whole[lane] = times.parts[0][lane] + times.parts[1][lane];
                times.delay[lane] =
                    op.boundary.map_or(0.0, |stage| costs.stages[stage.index()].comm.0 as f64);
            }
            if !costs.microbatch_scale.is_empty() {
                batch.resize(lane, &costs.microbatch_scale)?;
            }
        }
        Ok(batch)
    }

    /// Gives the micro-batches of one lane other sizes.
    pub fn resize(&mut self, lane: usize, sizes: &[Scale]) -> Result<(), CostError> {
        crate::scale::check(sizes, &[], self.replay.schedule)?;
        self.scales.resize(self.replay.schedule.microbatches() as usize, [Slot([1.0; LANES]); 2]);
        for (size, [time, attention]) in sizes.iter().zip(&mut self.scales) {
            (time.0[lane], attention.0[lane]) = (size.time, size.attention);
            self.scaled_parts = self.scaled_parts.max(if size.time == size.attention { 1 } else { 2 });
        }
        Ok(())
    }

    /// Runs every lane.
    pub fn run(&mut self) {
        self.run_varied(|| [1.0; LANES]);
    }

    /// Runs every lane with a random factor on each action. The same `draw` gives the same factors.
    pub fn run_with(&mut self, jitter: &Jitter, draw: u64) {
        self.run_varied(jitter.factors(draw));
    }

    /// When each rank computed in the latest run of `lane`.
    pub fn spans(&self, lane: usize) -> impl Iterator<Item = RankSpan> + Clone {
        (0..self.clocks.len() as u32).map(move |rank| {
            let time = |slot: u32| Time((self.slots[slot as usize].0[lane] + 0.5) as u64);
            let [first_start, last_end] = span_slots(Rank(rank)).map(time);
            RankSpan { first_start, last_end }
        })
    }

    /// When the last action ended in the latest run of `lane`.
    pub fn step_time(&self, lane: usize) -> Time {
        self.spans(lane).map(|span| span.last_end).max().unwrap_or_default()
    }

    fn run_varied(&mut self, factors: impl FnMut() -> Lanes) {
        self.clocks.fill(Slot::default());
        match self.scaled_parts {
            0 => self.run_steps::<0>(factors),
            1 => self.run_steps::<1>(factors),
            _ => self.run_steps::<2>(factors),
        }
    }

    #[inline(never)]
    fn run_steps<const SCALED_PARTS: usize>(&mut self, mut factors: impl FnMut() -> Lanes) {
        let (ops, scales, clocks, slots) =
            (&self.ops[..], &self.scales[..], &mut self.clocks[..], &mut self.slots[..]);
        for step in &self.replay.steps {
            let OpTimes { delay, whole, parts: [rest, attention] } = &ops[step.op as usize];
            let scale = |part: usize, lane: usize| scales[step.microbatch as usize][part].0[lane];
            let duration: Lanes = from_fn(|lane| match SCALED_PARTS {
                0 => whole[lane],
                1 => whole[lane] * scale(0, lane),
                _ => rest[lane] * scale(0, lane) + attention[lane] * scale(1, lane),
            });
            let (clock, input, factors) =
                (&mut clocks[step.rank as usize], slots[step.from as usize], factors());
            let end = Slot(from_fn(|lane| {
                let (free, arrival) = (clock.0[lane], input.0[lane] + delay[lane]);
                // `f64::max` also looks for NaN, which takes three more instructions.
                (if arrival > free { arrival } else { free }) + duration[lane] * factors[lane]
            }));
            (*clock, slots[step.to as usize]) = (end, end);
        }
    }
}

/// The time of `op` for a micro-batch of the stated size: outside attention, and inside.
fn parts(op: &Op, schedule: &Schedule, costs: &Costs) -> [f64; 2] {
    let Some(work) = op.work else { return [0.0; 2] };
    let (action, rebuilt) = work.action;
    let share = work.paired_with.map_or(1.0, |other| costs.pair_share(schedule, [work.action, other]));
    let stage = schedule.as_run(action.stage, costs.stages[action.stage.index()]);
    let time = |scale: Scale| scale.apply(&stage, costs.slowness(work.rank)).duration(action.kind, rebuilt);
    let (whole, rest) = (time(Scale::ONE), time(Scale { attention: 0.0, ..Scale::ONE }));
    [rest, whole - rest].map(|part| part.0 as f64 * share)
}
