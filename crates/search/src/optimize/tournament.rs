//! The portfolio: rounds in which fresh starting points are refined and the better half goes on.
//!
//! Every entrant has its own random numbers and results are read in a fixed order, so threads
//! change nothing. A larger budget plays the same rounds and then more, so it is never worse.

use fastrand::Rng;
use rayon::prelude::*;

use super::exact::Exact;
use super::greedy::{self, Genes};
use super::model::{Model, NEVER, Order, Ticks};
use super::pattern::{self, Block};
use super::refine::refine;
use super::sweep::Walk;
use super::wave::{self, Wave};

/// How many starting points are made at once.
const BATCH: usize = 8;

/// The size of a round.
struct Round {
    /// Generations of list schedulers to breed.
    generations: u64,
    /// How many of them enter.
    listed: usize,
    /// The entrants of each heat, and their passes.
    heats: [(usize, u64); 3],
    /// Whether the winner of the early heats meets the champion in the last.
    challenge: bool,
}

/// Given orders and patterns in each round. They start slower than list schedules but can end faster.
const FIXED: usize = 2;

/// Short enough to finish on a large pipeline at a low effort.
const OPENING: Round =
    Round { generations: 1, listed: 1, heats: [(3, 4), (2, 6), (1, 24)], challenge: false };

/// Later rounds double in length, then start short again.
fn later_rounds() -> impl Iterator<Item = Round> {
    [1, 2, 4, 8, 16].into_iter().cycle().map(|scale: u64| Round {
        generations: 1 + scale.min(4),
        listed: 6,
        heats: [(8, 6 * scale), (4, 12 * scale), (2, 48 * scale)],
        challenge: scale > 1,
    })
}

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
    Wave(Wave),
    Greedy(Genes),
}

/// The best order found, and the bound, which a proof may have raised. Even with no budget, the order is
/// no worse than those `given`.
pub(super) fn play(model: &Model, given: &[Order], rules: Rules) -> (Order, Ticks) {
    let blocks = pattern::blocks(model);
    let mut dice = Rng::with_seed(0);
    let champion = Walk::new(model, greedy::build(model, Genes::random(&mut dice)));
    let mut tournament = Tournament { model, rules, dice, work: 0, champion };
    let mut fixed = Vec::new();
    let recipes: Vec<_> = given.iter().map(Recipe::Given).collect();
    recipes.chunks(BATCH).for_each(|batch| tournament.audition(batch, &mut fixed));
    let recipes: Vec<_> =
        wave::waves(model).map(Recipe::Wave).chain(blocks.iter().map(Recipe::Pattern)).collect();
    tournament.audition_all(&recipes, &mut fixed);

    let mut fixed = fixed.into_iter().map(|(_, recipe)| recipe).cycle();
    let mut exact = Exact::new(model);
    for round in std::iter::once(OPENING).chain(later_rounds()) {
        if tournament.is_over() {
            break;
        }
        let before = tournament.work;
        let mut recipes = tournament.breed(&round);
        recipes.extend(fixed.by_ref().take(FIXED));
        tournament.play(&recipes, &round);
        if let Some(exact) = exact.as_mut().filter(|_| !tournament.is_over()) {
            tournament.prove(exact, tournament.work - before);
        }
    }
    (tournament.champion.order(), tournament.rules.bound)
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
    fn breed<'r>(&mut self, round: &Round) -> Vec<Recipe<'r>> {
        let mut ranking = Ranking::new();
        for _ in 0..round.generations {
            let child = |index: usize| match ranking.get(index % 4) {
                Some((_, Recipe::Greedy(parent))) if index < 12 => parent.mutated(&mut self.dice),
                _ => Genes::random(&mut self.dice),
            };
            let children: Vec<_> = (0..2 * BATCH).map(child).map(Recipe::Greedy).collect();
            self.audition_all(&children, &mut ranking);
        }
        ranking.into_iter().take(round.listed).map(|(_, recipe)| recipe).collect()
    }

    fn audition_all<'r>(&mut self, recipes: &[Recipe<'r>], ranking: &mut Ranking<'r>) {
        for batch in recipes.chunks(BATCH) {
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
                Recipe::Wave(wave) => wave::build(model, wave),
                Recipe::Greedy(genes) => greedy::build(model, genes),
            };
            Some(Walk::new(model, order)).filter(|walk| walk.length < NEVER)
        };
        let entered = recipes.par_iter().filter_map(|&recipe| Some((recipe, walk(recipe)?)));
        let (recipes, field): (Vec<_>, Vec<_>) = entered.unzip();
        let work = |recipe: &Recipe| match recipe {
            Recipe::Greedy(_) => greedy::work(model),
            _ => pattern::work(model),
        };
        self.work += recipes.iter().map(work).sum::<u64>();
        (recipes, field)
    }

    fn play(&mut self, recipes: &[Recipe], round: &Round) {
        if self.is_over() {
            return;
        }
        let (_, mut field) = self.enter(recipes);
        for (places, passes) in round.heats {
            field.sort_by_key(|walk| walk.length);
            field.truncate(places);
            if places == 2 && round.challenge {
                field.truncate(1);
                field.push(self.champion.clone());
            }
            field = self.heat(field, passes);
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

    /// Gives the exact search up to `allowance` of work to beat the champion, or to show that nothing can.
    fn prove(&mut self, exact: &mut Exact, allowance: u64) {
        let outcome = exact.search(self.champion.length, allowance.min(self.rules.budget - self.work));
        self.work += outcome.work;
        self.crown(outcome.shorter.map(|order| Walk::new(self.model, order)).as_slice());
        if outcome.closed {
            self.rules.bound = self.champion.length;
        }
    }

    fn crown(&mut self, field: &[Walk]) {
        let best = field.iter().min_by_key(|walk| walk.length);
        if let Some(best) = best.filter(|best| best.length <= self.champion.length) {
            self.champion.clone_from(best);
        }
        (self.rules.report)(self.work);
    }
}
