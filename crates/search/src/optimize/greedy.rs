//! A family of memory-aware list schedulers.

use fastrand::Rng;

use super::model::{Model, NEVER, Order, Pass, Ticks};
use super::rank_queue::RankQueue;

/// Picks one member of the family: each number lies in `0..1`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Genes([f64; 10]);

impl Genes {
    pub(super) fn random(dice: &mut Rng) -> Self {
        Self(std::array::from_fn(|_| dice.f64()))
    }

    pub(super) fn mutated(self, dice: &mut Rng) -> Self {
        let reach = dice.f64();
        Self(self.0.map(|gene| match dice.u8(..3) {
            0 => (gene + reach * (dice.f64() - 0.5)).clamp(0.0, 1.0),
            _ => gene,
        }))
    }
}

struct Policy {
    /// Of two ready actions, the one with the lower `offsets[op] + microbatch` goes first.
    offsets: Vec<f64>,
    /// The most micro-batches that each stage holds between `F` and `I`.
    in_flight: Vec<usize>,
    /// The share of its own time by which an action may delay a more urgent one.
    overrun: f64,
    weight_overrun: f64,
}

impl Policy {
    fn new(model: &Model, genes: Genes) -> Self {
        let [down, up, skewed, fullness, depth, spare, urgency, overrun, weight_overrun, pause] = genes.0;
        let up = if skewed < 0.5 { down } else { up };
        let mut offsets =
            trip_offsets(model, [down, up].map(|gene| 0.3 + 2.0 * gene), (3.0 * pause - 2.0).max(0.0));
        // Stages share the memory in proportion to how long their activations live.
        let lifetime = |stage| offsets[model.op(stage, Pass::Input)] - offsets[stage];
        let needed: f64 = model.stages_of(0).iter().map(|&stage| lifetime(stage)).sum();
        let fitting = (model.capacity / model.ops()[0].mean.memory) as f64 * (0.6 + 0.6 * fullness);
        let scale = (fitting / needed.max(1e-9)).min(1.0 + 3.0 * depth);
        let in_flight =
            (0..model.stages).map(|stage| (lifetime(stage) * scale + 1.0 + 1.5 * spare) as usize).collect();
        // From oldest micro-batch first, through the steady state's own order, to forwards first.
        let urgency = [0.01, scale, scale, 1.0, 100.0][(urgency * 4.999) as usize];
        offsets.iter_mut().for_each(|offset| *offset *= urgency);
        let share = |gene: f64| (1.6 * gene - 0.2).clamp(0.0, 1.0);
        Self { offsets, in_flight, overrun: share(overrun), weight_overrun: share(weight_overrun) }
    }
}

/// How many micro-batches each op of the round trip lags behind the first, with the hops of
/// alternate crossings of the ranks stretched, and a pause after each crossing.
fn trip_offsets(model: &Model, stretch: [f64; 2], pause: f64) -> Vec<f64> {
    let period = model.period().max(1) as f64;
    let mut offsets = vec![0.0; 2 * model.stages];
    for op in 1..offsets.len() {
        let hop = (model.ops()[op - 1].mean.time + model.ops()[op].inputs[0].lag) as f64 / period;
        let pause = if op % model.ranks == 0 { pause } else { 0.0 };
        offsets[op] = offsets[op - 1] + hop * stretch[op / model.ranks % 2] + pause;
    }
    offsets
}

/// The work of building and timing an order: each decision looks at all of a rank's ops.
pub(super) fn work(model: &Model) -> u64 {
    let chunks = (model.stages / model.ranks) as u64;
    model.actions() as u64 * (12 + 6 * chunks + chunks * chunks / 4)
}

/// Builds an order in time order. It cannot deadlock or pass the limit.
pub(super) fn build(model: &Model, genes: Genes) -> Order {
    let mut builder = Builder {
        model,
        policy: Policy::new(model, genes),
        done: vec![0; model.ops().len()],
        ends: Vec::new(),
        clocks: vec![0; model.ranks],
        held: vec![0; model.ranks],
        choices: vec![0; model.ranks],
        queue: RankQueue::new(model.ranks),
        order: vec![Vec::new(); model.ranks],
    };
    model.clear(&mut builder.ends);
    builder.decide(model.ops()[0].rank);
    while let Some(rank) = builder.queue.first() {
        builder.place(rank);
    }
    builder.order
}

struct Builder<'a> {
    model: &'a Model,
    policy: Policy,
    /// How many micro-batches each op has run.
    done: Vec<usize>,
    ends: Vec<Ticks>,
    clocks: Vec<Ticks>,
    held: Vec<i64>,
    /// The op that each rank will run next, unless news arrives first.
    choices: Vec<usize>,
    queue: RankQueue,
    order: Order,
}

impl Builder<'_> {
    fn place(&mut self, rank: usize) {
        let index = self.choices[rank];
        let op = &self.model.ops()[index];
        let step = self.model.step(index, self.done[index]);
        let cost = self.model.ahead.cost(step);
        self.clocks[rank] = self.start(index) + cost.time;
        self.ends[step.cell()] = self.clocks[rank];
        self.held[rank] += cost.memory;
        self.done[index] += 1;
        self.order[rank].push(step);
        self.decide(rank);
        if let Some(next) = self.model.ops().get(op.outputs[0].op as usize) {
            self.decide(next.rank);
        }
    }

    /// When the next action of an op can start, as far as is known.
    fn start(&self, index: usize) -> Ticks {
        if self.done[index] == self.model.microbatches {
            return NEVER;
        }
        let op = &self.model.ops()[index];
        let step = self.model.step(index, self.done[index]);
        step.latest(&op.inputs, &self.ends).max(self.clocks[op.rank])
    }

    /// Whether another forward of `stage` leaves room for each micro-batch to finish once it is the oldest.
    fn admits(&self, stage: usize, rank: usize) -> bool {
        let (model, stages) = (self.model, self.model.stages_of(rank));
        let flying = self.done[stage] - self.done[model.op(stage, Pass::Input)];
        let done = |other: usize| self.done[other] + usize::from(other == stage);
        let fits = |oldest: usize| {
            let claims = stages.iter().map(|&other| model.size(oldest..done(other).max(oldest + 1)));
            claims.sum::<i64>() <= model.capacity
        };
        let oldest = self.done[stages[stages.len() - 1]];
        flying < self.policy.in_flight[stage]
            && fits(oldest)
            && (model.is_even() || (oldest + 1..done(stages[0])).all(fits))
    }

    fn decide(&mut self, rank: usize) {
        let ready = self.model.weights_of(rank).iter().filter(|&&op| self.start(op) < NEVER);
        let weight = ready.min_by_key(|&&op| self.done[op]).map(|&op| Choice {
            op,
            start: self.clocks[rank],
            time: self.model.cost(op, self.done[op]).time,
            priority: f64::INFINITY,
        });
        let choices = self.model.trip_of(rank).iter().filter_map(|&op| self.choice(op, weight));
        let best = weight.into_iter().chain(choices).reduce(|a, b| self.prefer(a, b));
        self.choices[rank] = best.map_or(0, |best| best.op);
        self.queue.set(rank, best.map_or(NEVER, |best| self.start(best.op)));
    }

    /// The next action of an op of the round trip, or the `weight` that would make room for it.
    fn choice(&self, index: usize, weight: Option<Choice>) -> Option<Choice> {
        let op = &self.model.ops()[index];
        let start = self.start(index);
        if start >= NEVER || (op.pass == Pass::Forward && !self.admits(index, op.rank)) {
            return None;
        }
        let priority = self.policy.offsets[index] + self.done[index] as f64;
        let cost = self.model.cost(index, self.done[index]);
        if self.held[op.rank] + cost.memory <= self.model.capacity {
            return Some(Choice { op: index, start, time: cost.time, priority });
        }
        weight.map(|weight| Choice { start: weight.start.max(start - weight.time), priority, ..weight })
    }

    /// The more urgent choice, unless the other fills the wait for it.
    fn prefer(&self, a: Choice, b: Choice) -> Choice {
        let (urgent, other) = if a.priority < b.priority { (a, b) } else { (b, a) };
        let share = if other.priority.is_finite() { self.policy.overrun } else { self.policy.weight_overrun };
        let overrun = other.start + other.time - urgent.start;
        let fills = other.start < urgent.start && overrun as f64 <= share * other.time as f64;
        if fills { other } else { urgent }
    }
}

/// An action that a rank could run next.
#[derive(Clone, Copy)]
struct Choice {
    op: usize,
    start: Ticks,
    time: Ticks,
    /// Lower is more urgent.
    priority: f64,
}
