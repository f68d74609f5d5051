//! Splits the work of every pass into what its stage, its GPU and its micro-batch explain:
//!
//! `work = usual time of the stage x slowness of the GPU x size of the micro-batch + variation`
//!
//! A long stage is long on every replica. A slow GPU is slow for every micro-batch, beside its peers. A large
//! micro-batch is slow on every stage. What is left happens to one pass alone.

use std::collections::{BTreeMap, HashMap};

use pipeplan_core::{Cell, Costs, Kind, MeasuredPass, MeasuredRun, StageCosts};

use super::peers::beside_peers;
use crate::dependencies::Dependencies;
use crate::statistics::{median_of, ratio};

/// How often the three parts are fitted in turn.
const ROUNDS: usize = 3;

/// A GPU this slow is not trusted to show the time of a stage or the size of a micro-batch, while others can.
const SUSPECT: f64 = 1.05;

/// Passes shorter than this share of the longest, such as the first stage's `I`, say nothing about their micro-batch.
const TELLING: f64 = 0.1;

/// No kind of pass follows the size of its micro-batch more than this many times as much as the usual one.
const MOST_SENSITIVE: f64 = 4.0;

/// A pass, by the indices of its step, its replica and its cell.
#[derive(Clone, Copy, Default)]
pub(super) struct At {
    pub(super) step: usize,
    pub(super) replica: usize,
    pub(super) cell: usize,
}

pub(super) struct Model<'r> {
    pub(super) run: &'r MeasuredRun,
    pub(super) dependencies: Dependencies,
    /// For each cell, its median work on sound GPUs. Cells that differ only in their micro-batch share it.
    pub(super) usual: Vec<f64>,
    /// For each replica and rank, the time that its GPU takes as a multiple of its peers'.
    pub(super) slowness: Vec<Vec<f64>>,
    /// For each step, replica and micro-batch, the share by which it is larger than the step's median one.
    pub(super) excess: Vec<Vec<Vec<f64>>>,
    /// For each cell, how much of that excess shows in its work. Attention grows with a sequence; a loss does not.
    sensitivity: Vec<f64>,
    /// For each step, its median micro-batch as a multiple of the usual one.
    paces: Vec<f64>,
    /// The cells that differ only in their micro-batch.
    groups: Vec<Vec<usize>>,
}

impl<'r> Model<'r> {
    pub(super) fn fit(run: &'r MeasuredRun, dependencies: Dependencies) -> Self {
        let (schedule, cells) = (run.timeline.schedule(), dependencies.cells.len());
        let mut groups = HashMap::<_, Vec<usize>>::new();
        for (number, &(at, cell)) in dependencies.cells.iter().enumerate() {
            let work: Vec<_> = cell.actions().map(|action| (action.stage, action.kind)).collect();
            groups.entry((at.rank, work)).or_default().push(number);
        }
        let mut model = Self {
            run,
            dependencies,
            usual: vec![0.0; cells],
            slowness: vec![vec![1.0; schedule.ranks() as usize]; run.replicas.len()],
            excess: vec![
                vec![vec![0.0; schedule.microbatches() as usize]; run.replicas.len()];
                run.steps.len()
            ],
            sensitivity: vec![1.0; cells],
            paces: vec![1.0; run.steps.len()],
            groups: groups.into_values().collect(),
        };
        model.fit_stages();
        // Uneven micro-batches can hide a slow GPU, which then shows once their sizes are known.
        for _ in 0..ROUNDS {
            model.fit_gpus();
            // A GPU that seems fast would make its micro-batches seem large, and its slow neighbour less slow.
            model.slowness.iter_mut().flatten().for_each(|slowness| *slowness = slowness.max(1.0));
            model.fit_stages();
            model.fit_microbatches();
        }
        model.fit_sensitivity();
        model.fit_gpus();
        model
    }

    pub(super) fn pass(&self, at: At) -> &MeasuredPass {
        &self.run.steps[at.step].replicas[at.replica][at.cell]
    }

    /// The passes of some cells in every step of one replica.
    fn passes(&self, replica: usize, cells: &[usize]) -> impl Iterator<Item = At> {
        (0..self.run.steps.len())
            .flat_map(move |step| cells.iter().map(move |&cell| At { step, replica, cell }))
    }

    fn cell(&self, cell: usize) -> Cell {
        self.dependencies.cells[cell].1
    }

    /// By how much the micro-batch of a pass, or the two of a pair, are larger than usual.
    pub(super) fn excess_at(&self, at: At) -> f64 {
        let excess = &self.excess[at.step][at.replica];
        match self.cell(at.cell) {
            Cell::Single(action) => excess[action.microbatch.index()],
            pair => {
                let parts = pair.actions().zip(parts(pair, &self.run.costs));
                parts.map(|(action, (.., share))| share * excess[action.microbatch.index()]).sum()
            }
        }
    }

    /// The work of a cell for a micro-batch of this excess, as a multiple of the usual.
    pub(super) fn size(&self, cell: usize, excess: f64) -> f64 {
        (1.0 + self.sensitivity[cell] * excess).max(0.0)
    }

    /// The work of a pass on its GPU, had its micro-batch been of the usual size.
    fn on_its_gpu(&self, at: At) -> f64 {
        self.usual[at.cell] * self.slowness_at(at.replica, at.cell)
    }

    fn over_usual(&self, at: At) -> f64 {
        ratio(self.pass(at).work, self.on_its_gpu(at))
    }

    fn explained(&self, at: At) -> f64 {
        self.on_its_gpu(at) * self.size(at.cell, self.excess_at(at))
    }

    pub(super) fn variation(&self, at: At) -> f64 {
        self.pass(at).work - self.explained(at)
    }

    fn slowness_at(&self, replica: usize, cell: usize) -> f64 {
        self.slowness[replica][self.dependencies.rank(cell)]
    }

    /// Takes every stage's time from the same micro-batches, so that their sizes do not set the stages apart.
    fn fit_stages(&mut self) {
        let is_sound = |replica: usize| self.slowness[replica].iter().all(|&slowness| slowness < SUSPECT);
        let replicas = those_or_all(0..self.run.replicas.len(), is_sound);
        for cells in &self.groups {
            let passes = replicas.iter().flat_map(|&replica| self.passes(replica, cells));
            let multiple =
                |at: At| self.slowness_at(at.replica, at.cell) * self.size(at.cell, self.excess_at(at));
            let usual = median_of(passes.map(|at| ratio(self.pass(at).work, multiple(at))));
            cells.iter().for_each(|&cell| self.usual[cell] = usual);
        }
    }

    fn fit_gpus(&mut self) {
        let cells: Vec<usize> = (0..self.usual.len()).collect();
        let rows =
            cells.chunk_by(|&one, &other| self.dependencies.rank(one) == self.dependencies.rank(other));
        let found: Vec<Vec<f64>> = rows.map(|row| beside_peers(self.unexplained(row))).collect();
        for (rank, factors) in found.into_iter().enumerate() {
            self.slowness.iter_mut().zip(factors).for_each(|(slowness, factor)| slowness[rank] *= factor);
        }
    }

    /// For each replica, step and micro-batch, the work of one rank's cells as a multiple of what is explained so far.
    fn unexplained(&self, row: &[usize]) -> Vec<Vec<Vec<f64>>> {
        // A pair would tie the samples of two micro-batches together.
        let row = those_or_all(row.iter().copied(), |cell| matches!(self.cell(cell), Cell::Single(_)));
        let in_step = |replica: usize, step: usize| {
            let mut sums = BTreeMap::<_, (f64, f64)>::new();
            for at in row.iter().map(|&cell| At { step, replica, cell }) {
                let sum = sums.entry(self.cell(at.cell).first().microbatch).or_default();
                *sum = (sum.0 + self.pass(at).work, sum.1 + self.explained(at));
            }
            sums.into_values().map(|(work, explained)| ratio(work, explained)).collect()
        };
        let steps = |replica| (0..self.run.steps.len()).map(|step| in_step(replica, step)).collect();
        (0..self.run.replicas.len()).map(steps).collect()
    }

    fn fit_microbatches(&mut self) {
        let shortest = TELLING * self.usual.iter().copied().fold(0.0, f64::max);
        let mut witnesses = vec![Vec::new(); self.run.timeline.schedule().microbatches() as usize];
        for cell in (0..self.usual.len()).filter(|&cell| self.usual[cell] >= shortest) {
            self.cell(cell).actions().for_each(|action| witnesses[action.microbatch.index()].push(cell));
        }
        let (mut excess, mut paces) = (Vec::new(), Vec::new());
        for step in 0..self.run.steps.len() {
            // A micro-batch is as large as most of its passes say, so that one pass that stalls does not count.
            let size = |replica: usize, (microbatch, cells): (usize, &Vec<usize>)| {
                let cells =
                    those_or_all(cells.iter().copied(), |cell| self.slowness_at(replica, cell) < SUSPECT);
                // A pair also holds another micro-batch, whose size is known from the round before.
                let other =
                    |at: At| self.paces[step] * (self.excess_at(at) - self.excess[step][replica][microbatch]);
                let passes = cells.into_iter().map(|cell| At { step, replica, cell });
                median_of(passes.map(|at| self.over_usual(at) - other(at)))
            };
            let sizes =
                |replica| witnesses.iter().enumerate().map(|it| size(replica, it)).collect::<Vec<f64>>();
            let mut sizes: Vec<Vec<f64>> = (0..self.run.replicas.len()).map(sizes).collect();
            let pace = median_of(sizes.iter().flatten().copied());
            sizes.iter_mut().flatten().for_each(|size| *size = ratio(*size, pace) - 1.0);
            excess.push(sizes);
            paces.push(pace);
        }
        (self.excess, self.paces) = (excess, paces);
    }

    fn fit_sensitivity(&mut self) {
        let slope = |cells: &Vec<usize>| {
            let passes = (0..self.run.replicas.len()).flat_map(|replica| self.passes(replica, cells));
            let points =
                passes.map(|at| (self.excess_at(at), ratio(self.over_usual(at), self.paces[at.step]) - 1.0));
            let (along, squares) = points.fold((0.0, 0.0), |sums, (x, y)| (sums.0 + x * y, sums.1 + x * x));
            ratio(along, squares).clamp(0.0, MOST_SENSITIVE)
        };
        let slopes: Vec<f64> = self.groups.iter().map(slope).collect();
        for (cells, slope) in self.groups.iter().zip(slopes) {
            cells.iter().for_each(|&cell| self.sensitivity[cell] = slope);
        }
    }
}

/// The items that are wanted, or all of them if none is.
fn those_or_all(items: impl Iterator<Item = usize> + Clone, wanted: impl Fn(usize) -> bool) -> Vec<usize> {
    let any = items.clone().any(&wanted);
    items.filter(|&item| !any || wanted(item)).collect()
}

/// The stage and kind of each action of a cell, with its share of the cell's time.
pub(super) fn parts(cell: Cell, costs: &Costs) -> impl Iterator<Item = (usize, Kind, f64)> {
    let time = |stage: &StageCosts, kind| match kind {
        Kind::Backward => stage.backward,
        Kind::Input => stage.backward - stage.weight,
        Kind::Weight => stage.weight,
        _ => stage.forward,
    };
    let times = cell
        .actions()
        .map(move |it| (it.stage.index(), it.kind, time(&costs.stages[it.stage.index()], it.kind).as_ms()));
    let whole: f64 = times.clone().map(|(.., ms)| ms).sum();
    times.map(move |(stage, kind, ms)| (stage, kind, ratio(ms, whole)))
}

/// One micro-batch through the stage, there and back, in milliseconds.
pub(super) fn work(stage: &StageCosts) -> f64 {
    (stage.forward + stage.forward.scaled(stage.recompute) + stage.backward).as_ms()
}

/// Rounded to the nanosecond, which is all that a timeline has. Adding 0 turns -0 into 0.
pub(super) fn nanoseconds(ms: f64) -> f64 {
    (ms * 1e6).round() / 1e6 + 0.0
}
