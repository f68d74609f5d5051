//! The local search: one pass over an order that reorders every rank as it goes.
//!
//! A pass schedules the actions in time order, so it knows the longest path to the next one. The
//! previous pass ran in the opposite direction of time and left the longest path from it. Their
//! sum prices pulling a later action to the front in constant time, so a pass tries a move at
//! every action for about the cost of one simulation. An action is pulled only once its inputs
//! are scheduled and if memory allows, so the order stays valid.

use fastrand::Rng;

use super::model::{Flow, Model, NEVER, Order, Pass, Step, Ticks};
use super::rank_queue::RankQueue;

/// How freely one pass moves.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moves {
    /// How many later actions of the rank are considered.
    pub window: usize,
    /// Paths up to this length count as equally good.
    pub ceiling: Ticks,
    /// Moves that shorten a path longer than this are always made.
    pub floor: Ticks,
    /// The chance in 256 of a move that does no harm, by the pass of the pulled action.
    pub drift: [u8; 3],
    /// The same for a move into idle time.
    pub fill: [u8; 3],
}

impl Moves {
    const NONE: Self = Self { window: 0, ceiling: 0, floor: 0, drift: [0; 3], fill: [0; 3] };

    /// Whether to make a move that turns the longest path through it from `old` to `new`.
    fn accepts(&self, old: Ticks, new: Ticks, pass: Pass, fills: bool, dice: &mut Rng) -> bool {
        let chances = if fills { self.fill } else { self.drift };
        (new < old && old > self.floor)
            || (new <= old.max(self.ceiling) && dice.u8(..) < chances[pass as usize])
    }
}

/// A valid order under improvement.
#[derive(Clone, Debug)]
pub(super) struct TimedOrder {
    /// In the direction of the latest pass.
    order: Order,
    mirrored: bool,
    /// Each action's end in the latest pass.
    ends: Vec<Ticks>,
    /// The longest path from each action's start; during a pass, an upper bound.
    tails: Vec<Ticks>,
    pub length: Ticks,
}

impl TimedOrder {
    /// Times `order`. If it deadlocks or takes too much memory, the length is [`NEVER`] and it must not go on.
    pub(super) fn new(model: &Model, order: Order) -> Self {
        let mut timed = Self { order, mirrored: false, ends: Vec::new(), tails: Vec::new(), length: 0 };
        timed.pass(model, Moves::NONE, &mut Rng::with_seed(0));
        // Where micro-batches are alike, whatever makes an order also keeps it to the limit.
        if !model.is_even() && !timed.order.iter().all(|steps| fits(model, steps)) {
            timed.length = NEVER;
        }
        timed
    }

    /// Turns around and makes one pass. Returns the work done.
    pub(super) fn sweep(&mut self, model: &Model, moves: Moves, dice: &mut Rng) -> u64 {
        self.mirrored = !self.mirrored;
        self.order.iter_mut().for_each(|steps| steps.reverse());
        std::mem::swap(&mut self.ends, &mut self.tails);
        self.pass(model, moves, dice)
    }

    pub(super) fn order(&self) -> Order {
        let mut order = self.order.clone();
        if self.mirrored {
            order.iter_mut().for_each(|steps| steps.reverse());
        }
        order
    }

    fn pass(&mut self, model: &Model, moves: Moves, dice: &mut Rng) -> u64 {
        model.clear(&mut self.ends);
        let flow = if self.mirrored { &model.behind } else { &model.ahead };
        let ranks = flow.release.iter().map(|&clock| Cursor { clock, held: 0, position: 0 });
        let mut sweep = Sweep {
            flow,
            capacity: model.capacity,
            moves,
            dice,
            cursors: ranks.collect(),
            queue: RankQueue::new(model.ranks),
            seen: vec![0; flow.ops.len()],
            work: 0,
            timed: self,
        };
        let length = sweep.run();
        let work = sweep.work;
        self.length = length;
        work
    }
}

fn fits(model: &Model, steps: &[Step]) -> bool {
    let held =
        |held: i64, &step| Some(held + model.ahead.cost(step).memory).filter(|&held| held <= model.capacity);
    steps.iter().try_fold(0, held).is_some()
}

#[derive(Clone, Copy)]
struct Cursor {
    clock: Ticks,
    held: i64,
    position: usize,
}

struct Sweep<'a> {
    flow: &'a Flow,
    capacity: i64,
    moves: Moves,
    dice: &'a mut Rng,
    timed: &'a mut TimedOrder,
    cursors: Vec<Cursor>,
    /// When each rank's next action would end.
    queue: RankQueue,
    /// Marks the ops met in the current window.
    seen: Vec<u64>,
    work: u64,
}

/// The work of placing an action, where looking at one counts 1.
const PLACING: u64 = 6;

impl Sweep<'_> {
    fn run(&mut self) -> Ticks {
        (0..self.cursors.len()).for_each(|rank| self.requeue(rank));
        while let Some(rank) = self.queue.first() {
            self.work += PLACING;
            if let Some(distance) = self.choose(rank) {
                self.pull(rank, distance);
            }
            self.place(rank);
        }
        let ranks = self.cursors.iter().zip(&self.timed.order).zip(&self.flow.delivery);
        let ends = ranks.map(
            |((cursor, steps), delivery)| {
                if cursor.position == steps.len() { cursor.clock + delivery } else { NEVER }
            },
        );
        ends.max().unwrap_or(0)
    }

    fn requeue(&mut self, rank: usize) {
        let cursor = self.cursors[rank];
        let end = self.timed.order[rank].get(cursor.position).map_or(NEVER, |step| {
            let op = &self.flow.ops[step.op as usize];
            step.latest(&op.inputs, &self.timed.ends).max(cursor.clock) + self.flow.cost(*step).time
        });
        self.queue.set(rank, end);
    }

    fn place(&mut self, rank: usize) {
        let cursor = &mut self.cursors[rank];
        let step = self.timed.order[rank][cursor.position];
        let (op, cost) = (&self.flow.ops[step.op as usize], self.flow.cost(step));
        cursor.clock = step.latest(&op.inputs, &self.timed.ends).max(cursor.clock) + cost.time;
        cursor.held += cost.memory;
        cursor.position += 1;
        self.timed.ends[step.cell()] = cursor.clock;
        self.requeue(rank);
        if let Some(next) = self.flow.ops.get(op.outputs[0].op as usize)
            && self.queue.is_waiting(next.rank)
        {
            self.requeue(next.rank);
        }
    }

    /// The longest path from the start of the action at `position` on `rank`.
    fn tail_at(&self, rank: usize, position: usize) -> Ticks {
        let step = self.timed.order[rank].get(position);
        step.map_or(self.flow.delivery[rank], |step| self.timed.tails[step.cell()])
    }

    /// The distance to an action that should run before the rank's next one.
    fn choose(&mut self, rank: usize) -> Option<usize> {
        let Cursor { clock, held, position } = self.cursors[rank];
        let (ends, tails) = (&self.timed.ends, &self.timed.tails);
        let steps = &self.timed.order[rank][position..];
        let start = steps[0].latest(&self.flow.ops[steps[0].op as usize].inputs, ends).max(clock);
        let stamp = self.work;
        // Of the actions skipped so far: their time, their longest path out, and their memory.
        let (mut busy, mut leaving, mut level, mut peak) = (0, 0, held, held);
        for (distance, &step) in steps.iter().enumerate().take(self.moves.window) {
            self.work += 1;
            let (op, cost) = (&self.flow.ops[step.op as usize], self.flow.cost(step));
            let first_of_op = std::mem::replace(&mut self.seen[step.op as usize], stamp) != stamp;
            let onward = step.latest(&op.outputs, tails);
            if distance > 0
                && first_of_op
                && peak + cost.memory <= self.capacity
                && let arrival @ ..NEVER = step.latest(&op.inputs, ends)
            {
                let end = arrival.max(clock) + cost.time;
                let rest = self.tail_at(rank, position + distance + 1);
                let old = (start + leaving).max(arrival.max(start + busy) + cost.time + onward.max(rest));
                let new = (end + onward).max(end.max(start) + leaving.max(busy + rest));
                if self.moves.accepts(old, new, op.pass, end <= start, self.dice) {
                    return Some(distance);
                }
            }
            busy += cost.time;
            leaving = leaving.max(busy + onward);
            level += cost.memory;
            peak = peak.max(level);
        }
        None
    }

    fn pull(&mut self, rank: usize, distance: usize) {
        let position = self.cursors[rank].position;
        let mut tail = self.tail_at(rank, position + distance + 1);
        let steps = &mut self.timed.order[rank][position..=position + distance];
        steps.rotate_right(1);
        for step in steps[1..].iter().rev() {
            let op = &self.flow.ops[step.op as usize];
            tail = self.flow.cost(*step).time + tail.max(step.latest(&op.outputs, &self.timed.tails));
            self.timed.tails[step.cell()] = tail;
        }
        self.work += distance as u64;
    }
}
