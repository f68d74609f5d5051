//! Looks for good orders of micro-batches that differ in size.
//!
//! Several searches climb from different orders. Each step moves a micro-batch, and prices the new order by the
//! better of the schedule so far and a fresh list schedule, briefly refined. After each round the worst search
//! goes on from where the best stands.

use fastrand::Rng;
use pipeplan_core::{Schedule, Time};
use rayon::prelude::*;

use super::greedy::{self, Genes};
use super::model::{Order, Ticks};
use super::portfolio::Limits;
use super::problem::Problem;
use super::refine::refine;
use super::sweep::TimedOrder;
use super::translate::Translation;
use crate::arrangements::Arrangement;

const STEPS_PER_ROUND: usize = 32;
const PASSES: u64 = 6;
/// A step is taken if it is at most this share slower, so that a search can leave a local optimum.
const TOLERATED: f64 = 0.01;

/// An order of the micro-batches, with a schedule for it.
#[derive(Clone)]
struct Point {
    microbatches: Vec<usize>,
    genes: Genes,
    order: Order,
    time: Time,
}

#[derive(Clone)]
struct Climb {
    now: Point,
    best: Point,
}

/// The best orders found, the best first, each with a schedule. `limits` counts its bound in the objective.
pub(super) fn promising(problem: &Problem, limits: Limits) -> Vec<(Vec<usize>, Schedule)> {
    let sizes = problem.costs.work(&problem.costs.microbatch_scale);
    let (mut dice, mut work) = (Rng::with_seed(0), 0);
    let start = |microbatches| {
        let (point, _) = price(problem, microbatches, Genes::random(&mut dice), None, &mut dice);
        Climb { now: point.clone(), best: point }
    };
    let orders = Arrangement::ALL.map(|arrangement| arrangement.of(&sizes));
    let mut climbs: Vec<Climb> = [(0..sizes.len()).collect()].into_iter().chain(orders).map(start).collect();
    let mut found = Vec::new();
    for round in 0.. {
        climbs.sort_by_key(|climb| climb.best.time);
        found.extend(climbs.iter().map(|climb| climb.best.clone()));
        found.sort_by(|one: &Point, other| {
            (one.time, &one.microbatches).cmp(&(other.time, &other.microbatches))
        });
        found.dedup_by(|one, other| one.microbatches == other.microbatches);
        found.truncate(climbs.len());
        if limits.are_reached(found[0].time.0 as Ticks, work) {
            break;
        }
        if round > 1 {
            climbs.pop();
            climbs.push(climbs[0].clone());
        }
        let allowance = (limits.work - work).div_ceil(climbs.len() as u64);
        let searches: Vec<_> = climbs.iter_mut().map(|climb| (climb, dice.fork())).collect();
        let run = |(climb, mut dice): (&mut Climb, Rng)| {
            let step = |work: u64, _| {
                let goes_on = work < allowance && !limits.budget.is_interrupted();
                work + if goes_on { climb.step(problem, &mut dice) } else { 0 }
            };
            (0..STEPS_PER_ROUND).fold(0, step)
        };
        work += searches.into_par_iter().map(run).sum::<u64>();
        limits.report(work);
    }
    let with_schedule = |point: Point| {
        let schedule = Translation::new(&problem.reordered(&point.microbatches)).schedule(&point.order)?;
        Some((point.microbatches, schedule))
    };
    found.into_iter().filter_map(with_schedule).collect()
}

impl Climb {
    /// Returns the work done.
    fn step(&mut self, problem: &Problem, dice: &mut Rng) -> u64 {
        let mut microbatches = self.now.microbatches.clone();
        // A `usize` would draw other numbers in WebAssembly, where it has 32 bits.
        let [from, to] = [(); 2].map(|()| dice.u64(..microbatches.len() as u64) as usize);
        if dice.bool() {
            microbatches.swap(from, to);
        } else {
            let moved = microbatches.remove(from);
            microbatches.insert(to, moved);
        }
        let (point, work) = price(problem, microbatches, self.now.genes.mutated(dice), Some(&self.now), dice);
        if point.time < self.best.time {
            self.best = point.clone();
        }
        if point.time <= self.now.time.scaled(1.0 + TOLERATED * dice.f64().powi(3)) {
            self.now = point;
        }
        work
    }
}

fn price(
    problem: &Problem,
    microbatches: Vec<usize>,
    genes: Genes,
    before: Option<&Point>,
    dice: &mut Rng,
) -> (Point, u64) {
    let translation = Translation::new(&problem.reordered(&microbatches));
    let model = &translation.model;
    let fresh = (TimedOrder::new(model, greedy::build(model, genes)), genes);
    let kept = before.map(|before| (TimedOrder::new(model, before.order.clone()), before.genes));
    let (start, genes) = kept.filter(|kept| kept.0.length < fresh.0.length).unwrap_or(fresh);
    let (refined, work) = refine(model, start, PASSES, dice, |_, _| false);
    let point =
        Point { microbatches, genes, order: refined.order(), time: translation.objective(refined.length) };
    (point, work + 2 * greedy::work(model))
}
