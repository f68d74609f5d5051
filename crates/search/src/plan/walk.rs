//! The search itself: best first, in rounds of a fixed size, so that threads cannot change what is pruned.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::sync::Arc;

use pipeplan_core::{Executor, RunError, Schedule};
use pipeplan_cost::{Estimator, Layout, Partition, Prediction, Recompute, Workload};
use rayon::prelude::*;

use super::bounds::{Bounds, partition};
use super::ranking::Ranking;
use super::{BrokenRule, Goal, LayoutRules, Outcome, Space, Staging, TooMany, Trial};
use crate::optimize::Watcher;

/// The nodes that are opened side by side.
const ROUND: usize = 64;

/// When this many layouts break a rule before any runs, as many of the plainest are tried. If they fail too, a
/// setting is at fault and the search gives up.
const PATIENCE: usize = 512;
/// Past this many forwards in a step the bubble is negligible, and more chunks only make the simulation long.
const MOST_CHUNKED_FORWARDS: u64 = 1 << 18;

/// The share of a simulated figure that counts as its bound. A flag that a rule adds can move the figure a little.
const BEFORE_RULES: f64 = 0.995;

/// A workload under every cut, or under one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Node {
    priority: u64,
    workload: usize,
    cut: Option<usize>,
    bounds: Bounds,
    /// Whether the bounds come from a simulation, so that only the rules are left to apply.
    is_tight: bool,
}

enum Opened {
    Tightened(Bounds),
    Branches(Vec<(usize, Bounds)>),
    Ran(Trial),
    Broke(BrokenRule),
}

/// The space, laid out.
struct Tree<'a> {
    space: &'a Space,
    rules: &'a dyn LayoutRules,
    workloads: Vec<Arc<Workload>>,
    /// By pp.
    cuts: BTreeMap<u32, Cuts>,
}

/// The cuts of one depth of pipeline.
struct Cuts {
    stagings: Vec<Arc<Staging>>,
    /// The distinct partitions, and which of them each staging has.
    partitions: Vec<Partition>,
    partition_of: Vec<usize>,
}

impl Cuts {
    fn new(stagings: Vec<Arc<Staging>>, pp: u32) -> Self {
        let mut partitions = Vec::new();
        let mut place = |own: Partition| {
            partitions.iter().position(|other| *other == own).unwrap_or_else(|| {
                partitions.push(own);
                partitions.len() - 1
            })
        };
        let partition_of = stagings.iter().map(|cut| place(partition(cut, pp))).collect();
        Self { stagings, partitions, partition_of }
    }
}

struct Walk<'a> {
    tree: Tree<'a>,
    queue: BinaryHeap<Reverse<Node>>,
    ranking: Ranking,
    outcome: Outcome,
    /// The layouts that were reviewed in full, and refused.
    refused: usize,
}

pub(super) fn run(
    space: &Space,
    rules: &dyn LayoutRules,
    goal: Goal,
    watcher: &dyn Watcher,
) -> Result<Outcome, TooMany> {
    let grids = space.grids()?;
    let mut tree = Tree { space, rules, workloads: Vec::new(), cuts: BTreeMap::new() };
    let roots: Vec<_> = grids.par_iter().flat_map_iter(|grid| tree.roots(grid, goal)).collect();
    // Cuts can take a framework's rules to find, so a depth without a workload gets none.
    let depths: BTreeSet<u32> = roots.iter().map(|(workload, _)| workload.layout.pp).collect();
    tree.cuts = depths.into_par_iter().map(|pp| (pp, Cuts::new(space.cuts(pp, rules), pp))).collect();
    let mut walk = Walk {
        tree,
        queue: BinaryHeap::new(),
        ranking: Ranking::new(goal, space.margin),
        outcome: Outcome::default(),
        refused: 0,
    };
    roots.into_iter().for_each(|(workload, bounds)| walk.add_workload(workload, bounds));
    let mut has_hope = space.exhaustive;
    while !walk.queue.is_empty() && !watcher.interrupted() {
        if !has_hope && walk.outcome.simulated == 0 && walk.refused >= PATIENCE {
            has_hope = walk.tree.admits_a_plain_layout();
            if !has_hope {
                break;
            }
        }
        walk.round();
        watcher.progress(walk.settled() as f64 / walk.outcome.searched.max(1) as f64);
    }
    let Walk { ranking: Ranking { best, frontier, .. }, mut outcome, queue, .. } = walk;
    outcome.broken.sort_by_key(|(broken, count)| (Reverse(*count), broken.rule));
    Ok(Outcome { best, frontier, unfinished: !queue.is_empty(), ..outcome })
}

impl Tree<'_> {
    /// A grid's workloads, each with its bounds or the rule that it breaks. A goal without a tally gets only those with a chance.
    fn roots(&self, grid: &Layout, goal: Goal) -> Vec<(Arc<Workload>, Result<Bounds, BrokenRule>)> {
        let (batch, mut screened) = (self.space.global_batch, None);
        let has_tally = goal != Goal::Any;
        let may_fit =
            |workload: &Workload, bounds: &Bounds| bounds.bytes <= self.space.margin.limit(workload);
        let mut judge = |workload: &Workload| {
            let Layout { dp, micro_batch, .. } = workload.layout;
            if !batch.is_multiple_of(dp.saturating_mul(micro_batch)) {
                let message = format!(
                    "the global batch of {batch} is not a multiple of dp {dp} x micro-batch {micro_batch}"
                );
                return Err(BrokenRule { rule: "batch-divisible", message });
            }
            let bounds = Bounds::of_workload(workload, &self.space.schedules);
            // Without a tally, memory is the cheaper test.
            if !self.space.exhaustive && (has_tally || may_fit(workload, &bounds)) {
                screened.get_or_insert_with(|| self.rules.screen(workload)).clone()?;
            }
            Ok(bounds)
        };
        let root = |workload| {
            let bounds = judge(&workload);
            let is_kept = has_tally || bounds.as_ref().is_ok_and(|bounds| may_fit(&workload, bounds));
            is_kept.then(|| (Arc::new(workload), bounds))
        };
        self.space.workloads(grid, self.rules).into_iter().filter_map(root).collect()
    }

    /// Unless they are asked for, chunks go only with a step that is short enough to gain from them, and a schedule
    /// that exists to move recomputation only with that.
    fn cuts(&self, workload: &Workload) -> impl Iterator<Item = (usize, &Arc<Staging>)> {
        let is_pinned = self.space.schedules.len() == 1;
        let recomputes = workload.training.recompute == Recompute::Full;
        let most_stages = match is_pinned || self.space.chunks.is_some() {
            true => u64::MAX,
            false => MOST_CHUNKED_FORWARDS / u64::from(workload.layout.microbatches.max(1)),
        };
        self.cuts[&workload.layout.pp].stagings.iter().enumerate().filter(move |(_, cut)| {
            (is_pinned || recomputes || !cut.schedule.recompute.by_default())
                && (cut.chunks == 1 || cut.layers.len() as u64 <= most_stages)
        })
    }

    fn admits_a_plain_layout(&self) -> bool {
        let sample = self.workloads.par_iter().step_by(self.workloads.len() / PATIENCE + 1);
        sample.any(|workload| {
            self.cuts(workload).next().is_some_and(|(_, cut)| self.rules.admit(workload, cut).is_ok())
        })
    }

    fn open(&self, node: &Node, executor: &mut Executor) -> Opened {
        let workload = &self.workloads[node.workload];
        match node.cut {
            Some(cut) if let Some(bounds) = self.tighten(node, cut, executor) => Opened::Tightened(bounds),
            Some(cut) => {
                self.simulate((node.workload, cut), executor).map_or_else(Opened::Broke, Opened::Ran)
            }
            None => {
                let (estimator, cuts) = (Estimator::new(workload), &self.cuts[&workload.layout.pp]);
                let mut pipelines = vec![None; cuts.partitions.len()];
                let branch = |(index, cut): (usize, &Arc<Staging>)| {
                    let shared = cuts.partition_of[index];
                    let pipeline =
                        pipelines[shared].get_or_insert_with(|| estimator.pipeline(&cuts.partitions[shared]));
                    (index, Bounds::of_layout(pipeline, workload, cut, self.space.group_size))
                };
                Opened::Branches(self.cuts(workload).map(branch).collect())
            }
        }
    }

    /// A simulation costs far less than a framework's rules, and rules out most layouts that the bounds leave.
    fn tighten(&self, node: &Node, cut: usize, executor: &mut Executor) -> Option<Bounds> {
        let workload = &self.workloads[node.workload];
        let cut = &self.cuts[&workload.layout.pp].stagings[cut];
        let is_wanted = !node.is_tight && !self.space.exhaustive && workload.layout.pp > 1;
        let schedule = is_wanted.then(|| self.rules.order(&workload.layout, cut))??;
        let partition = Partition::of(&cut.layers, &[], &schedule);
        let prediction = predict(workload, &partition, &schedule, executor).ok()?;
        Some(Bounds {
            time: prediction.step_time.scaled(BEFORE_RULES).max(node.bounds.time),
            bytes: prediction.fill.1.scaled(BEFORE_RULES).max(node.bounds.bytes),
        })
    }

    fn simulate(&self, place: (usize, usize), executor: &mut Executor) -> Result<Trial, BrokenRule> {
        let workload = Arc::clone(&self.workloads[place.0]);
        let cut = Arc::clone(&self.cuts[&workload.layout.pp].stagings[place.1]);
        let (admitted, partition, schedule) = self.rules.admit(&workload, &cut)?;
        let prediction = predict(&admitted, &partition, &schedule, executor)
            .map_err(|error| BrokenRule { rule: "deadlock", message: error.to_string() })?;
        Ok(Trial {
            workload,
            cut,
            step_time: prediction.step_time,
            peak_bytes: prediction.fill.1,
            fullest: (prediction.fill.0, prediction.peak_bytes()),
            place,
        })
    }
}

fn predict(
    workload: &Workload,
    partition: &Partition,
    schedule: &Schedule,
    executor: &mut Executor,
) -> Result<Prediction, RunError> {
    let estimator = Estimator::new(workload);
    let pipeline = estimator.pipeline(partition);
    Ok(pipeline.predict(&executor.summary(schedule, &pipeline.costs())?))
}

impl Walk<'_> {
    fn add_workload(&mut self, workload: Arc<Workload>, bounds: Result<Bounds, BrokenRule>) {
        let layouts = self.tree.cuts(&workload).count() as u64;
        self.outcome.searched += layouts;
        match bounds {
            _ if layouts == 0 => {}
            Err(broken) => self.count_broken(broken, layouts),
            Ok(bounds) => {
                self.tree.workloads.push(workload);
                self.push(self.tree.workloads.len() - 1, None, bounds);
            }
        }
    }

    fn push(&mut self, workload: usize, cut: Option<usize>, bounds: Bounds) {
        self.enqueue(Node { priority: 0, workload, cut, bounds, is_tight: false });
    }

    fn enqueue(&mut self, node: Node) {
        let node = Node { priority: self.ranking.priority(node.bounds), ..node };
        if self.survives(&node) {
            self.queue.push(Reverse(node));
        }
    }

    /// Counts the layouts of a node that does not.
    fn survives(&mut self, node: &Node) -> bool {
        let workload = &self.tree.workloads[node.workload];
        let tally = match node.bounds {
            _ if self.tree.space.exhaustive => return true,
            bounds if bounds.bytes > self.ranking.limit(workload) => &mut self.outcome.too_large,
            bounds if !self.ranking.has_chance(workload, bounds) => &mut self.outcome.pruned,
            _ => return true,
        };
        *tally += if node.cut.is_some() { 1 } else { self.tree.cuts(workload).count() as u64 };
        false
    }

    fn round(&mut self) {
        let mut nodes = Vec::with_capacity(ROUND);
        while nodes.len() < ROUND
            && let Some(Reverse(node)) = self.queue.pop()
        {
            nodes.extend(self.survives(&node).then_some(node));
        }
        let opened: Vec<Opened> = nodes
            .par_iter()
            .map_init(Executor::new, |executor, node| self.tree.open(node, executor))
            .collect();
        for (node, opened) in nodes.iter().zip(opened) {
            match opened {
                Opened::Branches(cuts) => {
                    cuts.into_iter().for_each(|(cut, bounds)| self.push(node.workload, Some(cut), bounds));
                }
                Opened::Tightened(bounds) => self.enqueue(Node { bounds, is_tight: true, ..*node }),
                Opened::Broke(broken) => {
                    self.refused += 1;
                    self.count_broken(broken, 1);
                }
                Opened::Ran(trial) => self.record(trial),
            }
        }
    }

    fn record(&mut self, trial: Trial) {
        self.outcome.simulated += 1;
        if trial.peak_bytes > self.ranking.limit(&trial.workload) {
            self.outcome.too_large += 1;
        } else {
            self.ranking.enter(&trial);
            self.outcome.fitting.push(trial);
        }
    }

    fn count_broken(&mut self, broken: BrokenRule, layouts: u64) {
        match self.outcome.broken.iter_mut().find(|(held, _)| held.rule == broken.rule) {
            Some((_, count)) => *count += layouts,
            None => self.outcome.broken.push((broken, layouts)),
        }
    }

    fn settled(&self) -> u64 {
        let Outcome { broken, too_large, pruned, fitting, .. } = &self.outcome;
        broken.iter().map(|(_, count)| count).sum::<u64>() + too_large + pruned + fitting.len() as u64
    }
}
