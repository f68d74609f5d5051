//! The portfolio: rounds in which fresh starting points are refined and the better half goes on.
//!
//! Every entrant has its own random numbers and results are read in a fixed order, so threads
//! change nothing. A larger budget plays the same rounds and then more, so it is never worse.

use fastrand::Rng;
use rayon::prelude::*;

use super::greedy::{self, Genes};
use super::model::{Model, NEVER, Order, Ticks};
use super::pattern::{self, Block};
use super::refine::refine;
use super::sweep::Walk;

/// The entrants of a round's first heat.
const FIELD: usize = 8;

/// How many of them are list schedules. The rest are given orders and patterns, which start slower
/// but can end faster.
const LISTED: usize = 6;

/// The entrants of each heat, and their passes in the shortest round.
const HEATS: [(usize, u64); 3] = [(FIELD, 6), (4, 12), (2, 48)];

/// Rounds double in length this many times, then start short again.
const DOUBLINGS: u32 = 4;

/// When a tournament ends.
pub(super) struct Rules<'a> {
    /// No order is shorter.
    pub bound: Ticks,
    pub budget: u64,
    pub interrupted: &'a (dyn Fn() -> bool + Sync),
    /// Hears of the work done.
    pub report: &'a (dyn Fn(u64) + Sync),
}

/// How to make a starting point. Orders are large, so they are made again rather than kept.
#[derive(Clone, Copy)]
enum Recipe<'a> {
    Given(&'a Order),
    Pattern(&'a Block),
    Greedy(Genes),
}

/// The best order found. Even with no budget, it is no worse than those `given`.
pub(super) fn play(model: &Model, given: &[Order], rules: Rules) -> Order {
    let blocks = pattern::blocks(model);
    let mut dice = Rng::with_seed(0);
    let champion = Walk::new(model, greedy::build(model, Genes::random(&mut dice)));
    let mut tournament = Tournament { model, rules, dice, work: 0, champion };
    let mut fixed = Vec::new();
    let recipes: Vec<_> = given.iter().map(Recipe::Given).collect();
    recipes.chunks(FIELD).for_each(|batch| tournament.audition(batch, &mut fixed));
    let recipes: Vec<_> = blocks.iter().map(Recipe::Pattern).collect();
    tournament.audition_all(&recipes, &mut fixed);

    let mut fixed = fixed.into_iter().map(|(_, recipe)| recipe).cycle();
    let mut scales = (0..=DOUBLINGS).map(|doublings| 1 << doublings).cycle();
    while !tournament.is_over() {
        let scale = scales.next().unwrap_or(1);
        let mut recipes = tournament.breed(scale);
        recipes.extend(fixed.by_ref().take(FIELD - LISTED));
        tournament.round(&recipes, scale);
    }
    tournament.champion.order()
}

/// Recipes with their lengths: shortest first, and one for each length.
type Ranking<'a> = Vec<(Ticks, Recipe<'a>)>;

struct Tournament<'a> {
    model: &'a Model,
    rules: Rules<'a>,
    dice: Rng,
    work: u64,
    champion: Walk,
}

impl Tournament<'_> {
    fn is_over(&self) -> bool {
        self.champion.length <= self.rules.bound
            || self.work >= self.rules.budget
            || (self.rules.interrupted)()
    }

    /// The best list schedulers of a few generations, each partly mutated from the last.
    fn breed<'r>(&mut self, scale: u64) -> Vec<Recipe<'r>> {
        let mut ranking = Ranking::new();
        for _ in 0..=scale.min(4) {
            let child = |index: usize| match ranking.get(index % 4) {
                Some((_, Recipe::Greedy(parent))) if index < 12 => parent.mutated(&mut self.dice),
                _ => Genes::random(&mut self.dice),
            };
            let children: Vec<_> = (0..2 * FIELD).map(child).map(Recipe::Greedy).collect();
            self.audition_all(&children, &mut ranking);
        }
        ranking.into_iter().take(LISTED).map(|(_, recipe)| recipe).collect()
    }

    fn audition_all<'r>(&mut self, recipes: &[Recipe<'r>], ranking: &mut Ranking<'r>) {
        for batch in recipes.chunks(FIELD) {
            if !self.is_over() {
                self.audition(batch, ranking);
            }
        }
    }

    /// Adds the recipes that work to `ranking`.
    fn audition<'r>(&mut self, recipes: &[Recipe<'r>], ranking: &mut Ranking<'r>) {
        let (recipes, field): (Vec<_>, Vec<_>) = self.enter(recipes);
        ranking.extend(field.iter().map(|walk| walk.length).zip(recipes));
        ranking.sort_by_key(|&(length, _)| length);
        ranking.dedup_by_key(|&mut (length, _)| length);
        self.crown(&field);
    }

    fn enter<'r>(&mut self, recipes: &[Recipe<'r>]) -> (Vec<Recipe<'r>>, Vec<Walk>) {
        let model = self.model;
        let walk = |recipe| {
            let order = match recipe {
                Recipe::Given(order) => order.clone(),
                Recipe::Pattern(block) => pattern::repeat(model, block)?,
                Recipe::Greedy(genes) => greedy::build(model, genes),
            };
            Some(Walk::new(model, order)).filter(|walk| walk.length < NEVER)
        };
        let entered = recipes.par_iter().filter_map(|&recipe| Some((recipe, walk(recipe)?)));
        let (recipes, field): (Vec<_>, Vec<_>) = entered.unzip();
        self.work += field.len() as u64 * greedy::work(model);
        (recipes, field)
    }

    fn round(&mut self, recipes: &[Recipe], scale: u64) {
        if self.is_over() {
            return;
        }
        let (_, mut field) = self.enter(recipes);
        for (places, passes) in HEATS {
            field.sort_by_key(|walk| walk.length);
            field.truncate(places);
            if places == 2 && scale > 1 {
                // The round's winner meets the champion.
                field.truncate(1);
                field.push(self.champion.clone());
            }
            field = self.heat(field, passes * scale);
            self.crown(&field);
            if self.is_over() {
                return;
            }
        }
    }

    fn heat(&mut self, field: Vec<Walk>, passes: u64) -> Vec<Walk> {
        let allowance = self.rules.budget.saturating_sub(self.work) / field.len().max(1) as u64;
        let field: Vec<_> = field.into_iter().map(|walk| (walk, self.dice.fork())).collect();
        let Rules { bound, interrupted, .. } = self.rules;
        let enough = |length, work| length <= bound || work > allowance || interrupted();
        let refined =
            field.into_par_iter().map(|(walk, mut dice)| refine(self.model, walk, passes, &mut dice, enough));
        let (field, work): (Vec<_>, Vec<_>) = refined.unzip();
        // A heat that was cut short is the last, or a smaller budget would lead somewhere else.
        let cut = work.iter().any(|&work| work > allowance);
        self.work = if cut { self.rules.budget } else { self.work + work.iter().sum::<u64>() };
        field
    }

    fn crown(&mut self, field: &[Walk]) {
        let best = field.iter().min_by_key(|walk| walk.length);
        if let Some(best) = best.filter(|best| best.length <= self.champion.length) {
            self.champion.clone_from(best);
        }
        (self.rules.report)(self.work);
    }
}
