//! Branch and bound, which finds and proves the optimum of a small pipeline.
//!
//! Schedules are built in time order. The action that can start first either runs next on its rank
//! or is passed over. A state that was searched in vain is remembered, which cuts off every state
//! with the same actions done and no earlier clocks, and lets a search that ran out of work resume.

use std::collections::HashMap;

use super::model::{Model, NEVER, Order, Pass, Ticks};
use super::tails::Tails;

/// Larger pipelines are hardly ever closed. An op's count of micro-batches must also fit a byte.
const MOST_ACTIONS: usize = 400;

/// How many times are remembered, which bounds the memory of a long search.
const MOST_REMEMBERED: usize = 1 << 22;

pub(super) struct Exact<'a> {
    model: &'a Model,
    tails: Tails,
    /// For the micro-batches that each op has run, the fronts that led nowhere, end to end.
    refuted: HashMap<Vec<u8>, Vec<Ticks>>,
    remembered: usize,
}

/// What one spell of the search gave.
pub(super) struct Outcome {
    pub shorter: Option<Order>,
    /// Whether nothing is left to search.
    pub closed: bool,
    pub work: u64,
}

impl<'a> Exact<'a> {
    pub(super) fn new(model: &'a Model) -> Option<Self> {
        let exact = || Self { model, tails: Tails::new(model), refuted: HashMap::new(), remembered: 0 };
        (model.actions() <= MOST_ACTIONS).then(exact)
    }

    /// Looks for an order shorter than `length`, which must not rise from one call to the next.
    pub(super) fn search(&mut self, length: Ticks, allowance: u64) -> Outcome {
        let model = self.model;
        let mut search = DepthFirst {
            exact: self,
            length,
            allowance,
            outcome: Outcome { shorter: None, closed: false, work: 0 },
            order: vec![Vec::new(); model.ranks],
            done: vec![0; model.ops().len()],
            ends: Vec::new(),
            ranks: vec![RankState::default(); model.ranks],
            passed: vec![usize::MAX; model.ops().len()],
            front: Vec::new(),
        };
        model.clear(&mut search.ends);
        search.outcome.closed = search.visit().is_ok();
        search.outcome
    }
}

#[derive(Clone, Copy, Default)]
struct RankState {
    clock: Ticks,
    held: i64,
    /// The next action must start before this, or one that was passed over could have run for free.
    deadline: Option<Ticks>,
}

struct OutOfWork;

struct DepthFirst<'a, 'm> {
    exact: &'a mut Exact<'m>,
    /// The length to beat.
    length: Ticks,
    allowance: u64,
    outcome: Outcome,
    order: Order,
    /// How many micro-batches each op has run.
    done: Vec<u8>,
    ends: Vec<Ticks>,
    ranks: Vec<RankState>,
    /// The position in its rank's order at which each op was last passed over.
    passed: Vec<usize>,
    front: Vec<Ticks>,
}

impl DepthFirst<'_, '_> {
    /// Searches every way to finish the order, unless a state as good has been searched.
    fn visit(&mut self) -> Result<(), OutOfWork> {
        let model = self.exact.model;
        if self.done.iter().all(|&count| usize::from(count) == model.microbatches) {
            let ends = self.ranks.iter().zip(&model.ahead.delivery).map(|(rank, last)| rank.clock + last);
            if let Some(length) = ends.max().filter(|&length| length < self.length) {
                (self.length, self.outcome.shorter) = (length, Some(self.order.clone()));
            }
        } else if let Some(next) = self.next()
            && !self.is_refuted()
        {
            self.branch(next)?;
            self.refute();
        }
        Ok(())
    }

    fn branch(&mut self, (start, index): (Ticks, usize)) -> Result<(), OutOfWork> {
        if self.outcome.work > self.allowance {
            return Err(OutOfWork);
        }
        let model = self.exact.model;
        let (op, step) = (&model.ops()[index], model.step(index, self.done[index].into()));
        let cost = model.ahead.cost(step);
        let (rank, end, before) = (op.rank, start + cost.time, self.ranks[op.rank]);
        self.ranks[rank] = RankState { clock: end, held: before.held + cost.memory, deadline: None };
        self.ends[step.cell()] = end;
        self.done[index] += 1;
        self.order[rank].push(step);
        self.visit()?;
        self.order[rank].pop();
        self.done[index] -= 1;
        self.ends[step.cell()] = NEVER;
        self.ranks[rank] = before;

        if self.crowds_out_nothing(index) {
            self.ranks[rank].deadline = Some(end.min(before.deadline.unwrap_or(NEVER)));
        }
        let passed = std::mem::replace(&mut self.passed[index], self.order[rank].len());
        if let Some(next) = self.next() {
            self.branch(next)?;
        }
        (self.passed[index], self.ranks[rank]) = (passed, before);
        Ok(())
    }

    /// Whether running this op early cannot take memory that another forward needs.
    fn crowds_out_nothing(&self, index: usize) -> bool {
        let model = self.exact.model;
        let Some(op) = model.ops().get(index).filter(|op| op.pass == Pass::Forward) else {
            return true;
        };
        let others = model.stages_of(op.rank).iter().filter(|&&other| other != index);
        let to_come: i64 = others.map(|&other| model.size(self.done[other].into()..model.microbatches)).sum();
        self.ranks[op.rank].held + model.cost(index, self.done[index].into()).memory + to_come
            <= model.capacity
    }

    /// The start and op of the action that can go first, unless no shorter order can follow.
    fn next(&mut self) -> Option<(Ticks, usize)> {
        let model = self.exact.model;
        self.outcome.work += (2 * model.ops().len() + model.actions() / 8) as u64;
        let ready = model.ops().iter().enumerate().filter_map(|(index, op)| {
            let (rank, batch) = (self.ranks[op.rank], usize::from(self.done[index]));
            let open = batch < model.microbatches
                && rank.held + model.cost(index, batch).memory <= model.capacity
                && self.passed[index] != self.order[op.rank].len();
            open.then(|| (model.step(index, batch).latest(&op.inputs, &self.ends).max(rank.clock), index))
        });
        let (now, index) = ready.min().filter(|&(start, _)| start < NEVER)?;
        let hopeful = self.ranks.iter().enumerate().all(|(rank, state)| {
            let is_left = |op: usize, batch: u8| batch >= self.done[op];
            let bound = match self.exact.tails.least_for(rank, is_left) {
                Some(rest) => state.clock.max(now) + rest,
                None => state.clock + model.ahead.delivery[rank],
            };
            state.deadline.is_none_or(|deadline| now < deadline) && bound < self.length
        });
        (hopeful && self.path_bound(now) < self.length).then_some((now, index))
    }

    /// The longest path through the next action of any op.
    fn path_bound(&self, now: Ticks) -> Ticks {
        let model = self.exact.model;
        let paths = model.ops().iter().zip(&self.done).enumerate().filter_map(|(index, (op, &batch))| {
            let step = (usize::from(batch) < model.microbatches).then(|| model.step(index, batch.into()))?;
            let arrival = Some(step.latest(&op.inputs, &self.ends)).filter(|&arrival| arrival < NEVER);
            let start = arrival.unwrap_or(0).max(now).max(self.ranks[op.rank].clock);
            Some(start + model.ahead.cost(step).time + self.exact.tails.after(step))
        });
        paths.max().unwrap_or(0)
    }

    /// Every time that the rest of the order depends on: the clocks, and the results on their way.
    fn take_front(&mut self) {
        let model = self.exact.model;
        self.front.clear();
        self.front.extend(self.ranks.iter().map(|rank| rank.clock));
        for (index, op) in model.ops().iter().enumerate().take(2 * model.stages).skip(1) {
            let arrival = |batch: u8| model.step(index, batch.into()).latest(&op.inputs, &self.ends);
            let waiting = self.done[index]..self.done[index - 1];
            self.front.extend(waiting.map(|batch| arrival(batch).max(self.ranks[op.rank].clock)));
        }
    }

    fn is_refuted(&mut self) -> bool {
        self.take_front();
        let known = self.exact.refuted.get(&self.done).map_or(&[][..], Vec::as_slice);
        self.outcome.work += 40 + (known.len() / self.front.len()) as u64;
        known
            .chunks(self.front.len())
            .rev()
            .any(|old| old.iter().zip(&self.front).all(|(old, new)| old <= new))
    }

    fn refute(&mut self) {
        if self.exact.remembered < MOST_REMEMBERED {
            self.take_front();
            self.exact.remembered += self.front.len();
            self.exact.refuted.entry(self.done.clone()).or_default().extend(&self.front);
        }
    }
}
