//! Branch and bound, which finds and proves the optimum of a small pipeline.
//!
//! Schedules are built in time order. The action that can start first either runs next on its rank
//! or is passed over. A state that was searched in vain is remembered, which cuts off every state
//! with the same actions done and no earlier clocks, and lets a search that ran out of work resume.

use std::collections::HashMap;

use super::model::{Model, NEVER, Order, Pass, SLOT, Ticks};
use super::tails::Tails;

/// Larger pipelines are hardly ever closed. A lane's count of micro-batches must also fit a byte.
const MOST_ACTIONS: usize = 400;

/// How many times are remembered, which bounds the memory of a long search.
const MOST_REMEMBERED: usize = 1 << 22;

pub(super) struct Exact<'a> {
    model: &'a Model,
    tails: Tails,
    /// For the micro-batches that each lane has run, the fronts that led nowhere, end to end.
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
        let mut dive = Dive {
            exact: self,
            length,
            allowance,
            outcome: Outcome { shorter: None, closed: false, work: 0 },
            order: vec![Vec::new(); model.ranks],
            done: vec![0; model.lanes().len()],
            ends: Vec::new(),
            ranks: vec![RankState::default(); model.ranks],
            passed: vec![usize::MAX; model.lanes().len()],
            front: Vec::new(),
        };
        model.clear(&mut dive.ends);
        dive.outcome.closed = dive.visit().is_ok();
        dive.outcome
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

struct Dive<'a, 'm> {
    exact: &'a mut Exact<'m>,
    /// The length to beat.
    length: Ticks,
    allowance: u64,
    outcome: Outcome,
    order: Order,
    /// How many micro-batches each lane has run.
    done: Vec<u8>,
    ends: Vec<Ticks>,
    ranks: Vec<RankState>,
    /// The position in its rank's order at which each lane was last passed over.
    passed: Vec<usize>,
    front: Vec<Ticks>,
}

impl Dive<'_, '_> {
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
        let (lane, step) = (&model.lanes()[index], model.step(index, self.done[index].into()));
        let (rank, end, before) = (lane.rank, start + lane.time, self.ranks[lane.rank]);
        self.ranks[rank] = RankState { clock: end, held: before.held + lane.memory, deadline: None };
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

    /// Whether running this lane early cannot take memory that another forward needs.
    fn crowds_out_nothing(&self, index: usize) -> bool {
        let model = self.exact.model;
        let Some(lane) = model.lanes().get(index).filter(|lane| lane.pass == Pass::Forward) else {
            return true;
        };
        let others = model.stages_of(lane.rank).iter().filter(|&&other| other != index);
        let to_come: usize = others.map(|&other| model.microbatches - usize::from(self.done[other])).sum();
        self.ranks[lane.rank].held + (1 + to_come as i64) * SLOT <= model.capacity
    }

    /// The start and lane of the action that can go first, unless no shorter order can follow.
    fn next(&mut self) -> Option<(Ticks, usize)> {
        let model = self.exact.model;
        self.outcome.work += (2 * model.lanes().len() + model.actions() / 8) as u64;
        let ready = model.lanes().iter().enumerate().filter_map(|(index, lane)| {
            let (rank, batch) = (self.ranks[lane.rank], usize::from(self.done[index]));
            let open = batch < model.microbatches
                && rank.held + lane.memory <= model.capacity
                && self.passed[index] != self.order[lane.rank].len();
            open.then(|| (model.step(index, batch).latest(&lane.inputs, &self.ends).max(rank.clock), index))
        });
        let (now, index) = ready.min().filter(|&(start, _)| start < NEVER)?;
        let hopeful = self.ranks.iter().enumerate().all(|(rank, state)| {
            let is_left = |lane: usize, batch: u8| batch >= self.done[lane];
            let bound = match self.exact.tails.least_for(rank, is_left) {
                Some(rest) => state.clock.max(now) + rest,
                None => state.clock + model.ahead.delivery[rank],
            };
            state.deadline.is_none_or(|deadline| now < deadline) && bound < self.length
        });
        (hopeful && self.path_bound(now) < self.length).then_some((now, index))
    }

    /// The longest path through the next action of any lane.
    fn path_bound(&self, now: Ticks) -> Ticks {
        let model = self.exact.model;
        let paths = model.lanes().iter().zip(&self.done).enumerate().filter_map(|(index, (lane, &batch))| {
            let step = (usize::from(batch) < model.microbatches).then(|| model.step(index, batch.into()))?;
            let arrival = Some(step.latest(&lane.inputs, &self.ends)).filter(|&arrival| arrival < NEVER);
            let start = arrival.unwrap_or(0).max(now).max(self.ranks[lane.rank].clock);
            Some(start + lane.time + self.exact.tails.after(step))
        });
        paths.max().unwrap_or(0)
    }

    /// Every time that the rest of the order depends on: the clocks, and the results on their way.
    fn take_front(&mut self) {
        let model = self.exact.model;
        self.front.clear();
        self.front.extend(self.ranks.iter().map(|rank| rank.clock));
        for (index, lane) in model.lanes().iter().enumerate().take(2 * model.stages).skip(1) {
            let arrival = |batch: u8| model.step(index, batch.into()).latest(&lane.inputs, &self.ends);
            let waiting = self.done[index]..self.done[index - 1];
            self.front.extend(waiting.map(|batch| arrival(batch).max(self.ranks[lane.rank].clock)));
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
