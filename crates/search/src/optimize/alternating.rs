//! Orders for one stage on each rank that alternate `F` and `I` strictly after a warm-up, with each
//! `W` in a gap (after Qi et al., arXiv 2401.10241).
//!
//! On a deep pipeline with ample memory, the list schedulers lose this rhythm and the local search
//! is slow to restore it.

use super::model::{Model, Order, Pass, Ticks};

/// Picks one member of the family.
#[derive(Clone, Copy, Debug)]
pub(super) struct Alternation {
    /// The halves of a forward by which the warm-up may delay the first `I`.
    overrun: Ticks,
    /// Whether a rank leaves a gap too short for a `W` empty, while another rank has idled more.
    patient: bool,
}

/// The family, or nothing if a rank holds several stages.
pub(super) fn all(model: &Model) -> impl Iterator<Item = Alternation> {
    let all = (0..=2).flat_map(|overrun| [true, false].map(|patient| Alternation { overrun, patient }));
    all.filter(|_| model.stages == model.ranks)
}

pub(super) fn build(model: &Model, alternation: Alternation) -> Order {
    let warmups = warmups(model, alternation);
    let rank = |rank| RankState { clock: model.first_start[rank], ..RankState::default() };
    let mut builder = Builder {
        model,
        alternation,
        ranks: (0..model.ranks).map(rank).collect(),
        most_idle: 0,
        done: vec![0; model.ops().len()],
        ends: Vec::new(),
        order: vec![Vec::new(); model.ranks],
    };
    model.clear(&mut builder.ends);
    for (stage, &count) in warmups.iter().enumerate() {
        (0..count).for_each(|_| builder.run(stage));
    }
    for _ in 0..model.microbatches {
        (model.stages..2 * model.stages).chain(0..model.stages).for_each(|op| builder.run(op));
    }
    for weight in 2 * model.stages..3 * model.stages {
        (builder.done[weight]..model.microbatches).for_each(|_| builder.place(weight, 0));
    }
    builder.order
}

/// The forwards that each rank has time and room for before its first `I`: fewer on each later rank.
fn warmups(model: &Model, alternation: Alternation) -> Vec<usize> {
    let in_flight = |batch| Some(batch - model.last_to_leave(Pass::Input, batch, model.capacity)? - 1);
    let most = (1..=model.microbatches).filter_map(in_flight).min().unwrap_or(model.microbatches) as i64;
    let mut counts = vec![1; model.stages];
    let mut gradient = 0;
    for stage in (0..model.stages).rev() {
        let (start, forward) = (model.first_start[stage], model.ops()[stage].mean.time);
        let input = &model.ops()[model.op(stage, Pass::Input)];
        let arrival = gradient + input.inputs[0].lag;
        let count = ((arrival - start + alternation.overrun * forward / 2) / forward.max(1)).clamp(1, most);
        gradient = arrival.max(start + count * forward) + input.mean.time;
        counts[stage] = count as usize;
    }
    for stage in 1..model.stages {
        counts[stage] = counts[stage].min(counts[stage - 1] - 1).max(1);
    }
    counts
}

#[derive(Clone, Copy, Default)]
struct RankState {
    clock: Ticks,
    held: i64,
    idle: Ticks,
}

struct Builder<'a> {
    model: &'a Model,
    alternation: Alternation,
    ranks: Vec<RankState>,
    most_idle: Ticks,
    /// How many micro-batches each op has run.
    done: Vec<usize>,
    ends: Vec<Ticks>,
    order: Order,
}

impl Builder<'_> {
    /// Runs an op's next action, if it has one, after the `W`s that fill the wait or make room.
    fn run(&mut self, index: usize) {
        let (model, op) = (self.model, &self.model.ops()[index]);
        if self.done[index] == model.microbatches {
            return;
        }
        let arrival = model.step(index, self.done[index]).latest(&op.inputs, &self.ends);
        let memory = model.cost(index, self.done[index]).memory;
        let [input, weight] = [Pass::Input, Pass::Weight].map(|pass| model.op(op.stage, pass));
        while self.done[weight] < self.done[input] {
            let RankState { clock, held, idle } = self.ranks[op.rank];
            let gap = arrival - clock;
            let may_idle = gap <= 0 || (self.alternation.patient && idle + gap <= self.most_idle);
            if may_idle && gap < model.cost(weight, self.done[weight]).time && held + memory <= model.capacity
            {
                break;
            }
            self.place(weight, 0);
        }
        self.place(index, arrival);
    }

    fn place(&mut self, index: usize, arrival: Ticks) {
        let (op, step) = (&self.model.ops()[index], self.model.step(index, self.done[index]));
        let (rank, cost) = (&mut self.ranks[op.rank], self.model.ahead.cost(step));
        rank.idle += (arrival - rank.clock).max(0);
        rank.clock = rank.clock.max(arrival) + cost.time;
        rank.held += cost.memory;
        self.most_idle = self.most_idle.max(rank.idle);
        self.ends[step.cell()] = rank.clock;
        self.done[index] += 1;
        self.order[op.rank].push(step);
    }
}
