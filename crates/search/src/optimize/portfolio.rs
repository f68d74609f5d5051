//! The portfolio: rounds in which fresh starting points are refined and the better half goes on.
//!
//! Every order has its own random numbers and results are read in a fixed order, so threads
//! change nothing. A larger budget runs the same rounds and then more, so it is never worse.

use fastrand::Rng;
use rayon::prelude::*;

use super::alternating::{self, Alternation};
use super::budget::Budget;
use super::exact::Exact;
use super::greedy::{self, Genes};
use super::model::{Model, NEVER, Order, Ticks};
use super::pattern::{self, Block};
use super::refine::refine;
use super::sweep::TimedOrder;

/// How many starting points are made at once.
const BATCH: usize = 8;

/// The size of a round.
struct Round {
    /// Generations of list schedulers to breed.
    generations: u64,
    /// How many of them are refined.
    listed: usize,
    /// How many orders each phase refines, and with how many passes.
    phases: [(usize, u64); 3],
    /// Whether the last phase refines the best order so far beside the best of this round.
    with_best: bool,
}

/// Given orders and patterns in each round. They start slower than list schedules but can end faster.
const FIXED: usize = 2;

/// Short enough to finish on a large pipeline at a low effort.
const OPENING: Round =
    Round { generations: 1, listed: 1, phases: [(3, 4), (2, 6), (1, 24)], with_best: false };

/// Later rounds double in length, then start short again.
fn later_rounds() -> impl Iterator<Item = Round> {
    [1, 2, 4, 8, 16].into_iter().cycle().map(|scale: u64| Round {
        generations: 1 + scale.min(4),
        listed: 6,
        phases: [(8, 6 * scale), (4, 12 * scale), (2, 48 * scale)],
        with_best: scale > 1,
    })
}

/// When a search ends.
#[derive(Clone, Copy)]
pub(super) struct Limits<'a> {
    /// No order is shorter.
    pub bound: Ticks,
    pub work: u64,
    pub budget: Budget<'a>,
}

impl Limits<'_> {
    pub(super) fn are_reached(&self, length: Ticks, work: u64) -> bool {
        length <= self.bound || work >= self.work || self.budget.is_interrupted()
    }

    pub(super) fn report(&self, work: u64) {
        self.budget.report(work as f64 / self.work as f64);
    }
}

/// How to make a starting point. Orders are large, so they are made again rather than kept.
#[derive(Clone, Copy)]
enum Start<'a> {
    Given(&'a Order),
    Pattern(&'a Block),
    Alternation(Alternation),
    Greedy(Genes),
}

/// The best order found, and the bound, which a proof may have raised. Even with no budget, the order is
/// no worse than those `given`.
pub(super) fn search(model: &Model, given: &[Order], limits: Limits) -> (Order, Ticks) {
    let blocks = pattern::blocks(model);
    let mut dice = Rng::with_seed(0);
    let best = TimedOrder::new(model, greedy::build(model, Genes::random(&mut dice)));
    let mut portfolio = Portfolio { model, limits, dice, work: 0, best };
    let mut fixed = Vec::new();
    let starts: Vec<_> = given.iter().map(Start::Given).collect();
    starts.chunks(BATCH).for_each(|batch| portfolio.rank(batch, &mut fixed));
    let starts: Vec<_> =
        alternating::all(model).map(Start::Alternation).chain(blocks.iter().map(Start::Pattern)).collect();
    portfolio.rank_while_allowed(&starts, &mut fixed);

    let mut fixed = fixed.into_iter().map(|(_, start)| start).cycle();
    let mut exact = Exact::new(model);
    for round in std::iter::once(OPENING).chain(later_rounds()) {
        if portfolio.is_over() {
            break;
        }
        let before = portfolio.work;
        let mut starts = portfolio.breed(&round);
        starts.extend(fixed.by_ref().take(FIXED));
        portfolio.run_round(&starts, &round);
        if let Some(exact) = exact.as_mut().filter(|_| !portfolio.is_over()) {
            portfolio.prove(exact, portfolio.work - before);
        }
    }
    (portfolio.best.order(), portfolio.limits.bound)
}

/// Recipes with their lengths: shortest first, and one for each length.
type Ranking<'a> = Vec<(Ticks, Start<'a>)>;

struct Portfolio<'a> {
    model: &'a Model,
    limits: Limits<'a>,
    dice: Rng,
    work: u64,
    best: TimedOrder,
}

impl Portfolio<'_> {
    fn is_over(&self) -> bool {
        self.limits.are_reached(self.best.length, self.work)
    }

    /// The best list schedulers of a few generations, each partly mutated from the last.
    fn breed<'r>(&mut self, round: &Round) -> Vec<Start<'r>> {
        let mut ranking = Ranking::new();
        for _ in 0..round.generations {
            let child = |index: usize| match ranking.get(index % 4) {
                Some((_, Start::Greedy(parent))) if index < 12 => parent.mutated(&mut self.dice),
                _ => Genes::random(&mut self.dice),
            };
            let children: Vec<_> = (0..2 * BATCH).map(child).map(Start::Greedy).collect();
            self.rank_while_allowed(&children, &mut ranking);
        }
        ranking.into_iter().take(round.listed).map(|(_, start)| start).collect()
    }

    fn rank_while_allowed<'r>(&mut self, starts: &[Start<'r>], ranking: &mut Ranking<'r>) {
        for batch in starts.chunks(BATCH) {
            if !self.is_over() {
                self.rank(batch, ranking);
            }
        }
    }

    /// Adds the starts that work to `ranking`.
    fn rank<'r>(&mut self, starts: &[Start<'r>], ranking: &mut Ranking<'r>) {
        let (starts, orders): (Vec<_>, Vec<_>) = self.build(starts);
        ranking.extend(orders.iter().map(|timed| timed.length).zip(starts));
        ranking.sort_by_key(|&(length, _)| length);
        ranking.dedup_by_key(|&mut (length, _)| length);
        self.keep_best(&orders);
    }

    fn build<'r>(&mut self, starts: &[Start<'r>]) -> (Vec<Start<'r>>, Vec<TimedOrder>) {
        let model = self.model;
        let timed = |start| {
            let order = match start {
                Start::Given(order) => order.clone(),
                Start::Pattern(block) => pattern::repeat(model, block)?,
                Start::Alternation(alternation) => alternating::build(model, alternation),
                Start::Greedy(genes) => greedy::build(model, genes),
            };
            Some(TimedOrder::new(model, order)).filter(|timed| timed.length < NEVER)
        };
        let entered = starts.par_iter().filter_map(|&start| Some((start, timed(start)?)));
        let (starts, orders): (Vec<_>, Vec<_>) = entered.unzip();
        let work = |start: &Start| match start {
            Start::Greedy(_) => greedy::work(model),
            _ => pattern::work(model),
        };
        self.work += starts.iter().map(work).sum::<u64>();
        (starts, orders)
    }

    fn run_round(&mut self, starts: &[Start], round: &Round) {
        if self.is_over() {
            return;
        }
        let (_, mut orders) = self.build(starts);
        for (places, passes) in round.phases {
            orders.sort_by_key(|timed| timed.length);
            orders.truncate(places);
            if places == 2 && round.with_best {
                orders.truncate(1);
                orders.push(self.best.clone());
            }
            orders = self.refine_all(orders, passes);
            self.keep_best(&orders);
            if self.is_over() {
                return;
            }
        }
    }

    fn refine_all(&mut self, orders: Vec<TimedOrder>, passes: u64) -> Vec<TimedOrder> {
        let allowance = self.limits.work.saturating_sub(self.work) / orders.len().max(1) as u64;
        let orders: Vec<_> = orders.into_iter().map(|timed| (timed, self.dice.fork())).collect();
        let Limits { bound, budget, .. } = self.limits;
        let enough = |length, work| length <= bound || work > allowance || budget.is_interrupted();
        let refined = orders
            .into_par_iter()
            .map(|(timed, mut dice)| refine(self.model, timed, passes, &mut dice, enough));
        let (orders, work): (Vec<_>, Vec<_>) = refined.unzip();
        // A phase that was cut short is the last, or a smaller budget would lead somewhere else.
        let cut = work.iter().any(|&work| work > allowance);
        self.work = if cut { self.limits.work } else { self.work + work.iter().sum::<u64>() };
        orders
    }

    /// Gives the exact search up to `allowance` of work to beat the best, or to show that nothing can.
    fn prove(&mut self, exact: &mut Exact, allowance: u64) {
        let outcome = exact.search(self.best.length, allowance.min(self.limits.work - self.work));
        self.work += outcome.work;
        self.keep_best(outcome.shorter.map(|order| TimedOrder::new(self.model, order)).as_slice());
        if outcome.closed {
            self.limits.bound = self.best.length;
        }
    }

    fn keep_best(&mut self, orders: &[TimedOrder]) {
        let best = orders.iter().min_by_key(|timed| timed.length);
        if let Some(best) = best.filter(|best| best.length <= self.best.length) {
            self.best.clone_from(best);
        }
        self.limits.report(self.work);
    }
}
