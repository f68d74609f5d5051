//! A run played again with some of its causes of lost time taken out.

use pipeplan_core::{Cell, Kind};

use super::Cause;
use super::model::{At, Model, parts};
use crate::dependencies::Timing;
use crate::statistics::{mean, middle, ratio};

/// The sizes of the micro-batches in a replay.
#[derive(Clone, Copy)]
pub(super) enum Sizes {
    Measured,
    /// Each as large as the median one.
    Usual,
    /// The step's work shared evenly, which is the best that packing can do.
    Balanced,
}

/// How a replay differs from the run. Each flag says whether that part of the measured time stays in.
#[derive(Clone)]
pub(super) struct Replay {
    /// For each stage, the multiple of its usual work forwards and backwards.
    pub(super) stages: Vec<[f64; 2]>,
    pub(super) slowness: Vec<Vec<f64>>,
    pub(super) sizes: Sizes,
    /// Communication inside passes.
    pub(super) exposed: bool,
    /// Sends and waits between passes.
    pub(super) held_up: bool,
    /// In place of the measured delays, the one from each stage to the next.
    pub(super) delays: Option<Vec<f64>>,
    pub(super) variation: bool,
    pub(super) idle: bool,
    pub(super) gaps: bool,
}

impl Replay {
    pub(super) fn as_measured(model: &Model<'_>) -> Self {
        Self {
            stages: vec![[1.0; 2]; model.run.costs.stages.len()],
            slowness: model.slowness.clone(),
            sizes: Sizes::Measured,
            exposed: true,
            held_up: true,
            delays: None,
            variation: true,
            idle: true,
            gaps: true,
        }
    }

    #[must_use]
    pub(super) fn without(mut self, cause: Cause, model: &Model<'_>) -> Self {
        match cause {
            Cause::Stages => {
                let work = stage_work(model);
                let even = [0, 1].map(|way| mean(work.iter().map(|stage| stage[way])));
                self.stages =
                    work.iter().map(|stage| [0, 1].map(|way| ratio(even[way], stage[way]))).collect();
            }
            Cause::SlowRank => self.slowness.iter_mut().for_each(|ranks| ranks.fill(1.0)),
            Cause::UnevenMicrobatches => self.sizes = Sizes::Usual,
            Cause::Communication => {
                (self.exposed, self.held_up, self.delays) = (false, false, Some(vec![0.0; self.stages.len()]))
            }
            Cause::Variation => self.variation = false,
            Cause::IdleInPasses => self.idle = false,
            Cause::HostGaps => self.gaps = false,
        }
        self
    }

    /// The median step.
    pub(super) fn step_ms(&self, model: &Model<'_>) -> f64 {
        let scale = |&(_, cell): &(_, Cell)| {
            parts(cell, &model.run.costs)
                .map(|(stage, kind, share)| share * self.stages[stage][way(kind)])
                .sum()
        };
        let scales: Vec<f64> = model.dependencies.cells.iter().map(scale).collect();
        middle((0..model.run.steps.len()).map(|step| self.step(model, step, &scales)))
    }

    fn step(&self, model: &Model<'_>, step: usize, scales: &[f64]) -> f64 {
        let (dependencies, cells) = (&model.dependencies, 0..scales.len());
        let balanced = mean(model.excess[step].iter().flatten().copied());
        let kept = |is_kept: bool, ms: f64| if is_kept { ms } else { 0.0 };
        let own_time = |at: At| {
            let excess = match self.sizes {
                Sizes::Measured => model.excess_at(at),
                Sizes::Usual => 0.0,
                Sizes::Balanced => balanced,
            };
            let slowness = self.slowness[at.replica][dependencies.rank(at.cell)];
            let explained = model.usual[at.cell] * scales[at.cell] * slowness * model.size(at.cell, excess);
            (explained + kept(self.variation, model.variation(at))).max(0.0)
                + kept(self.idle, model.pass(at).idle)
        };
        let on = |replica| cells.clone().map(|cell| own_time(At { step, replica, cell })).collect();
        let own: Vec<Vec<f64>> = (0..model.run.replicas.len()).map(on).collect();
        let slowest: Vec<f64> =
            cells.map(|cell| own.iter().map(|own| own[cell]).fold(0.0, f64::max)).collect();

        let timing = |replica: usize, cell: usize| {
            let (pass, own) = (model.pass(At { step, replica, cell }), own[replica][cell]);
            let delay = match &self.delays {
                None => pass.delay.max(0.0),
                Some(delays) => delays[boundary(dependencies.cells[cell].1)],
            };
            let inside = own + pass.peer_wait.min(slowest[cell] - own) + kept(self.exposed, pass.exposed);
            // A pass that seems to start before its input was sent is no gain of communication's.
            let delay = delay + kept(self.variation, pass.delay.min(0.0));
            Timing { delay, length: kept(self.held_up, pass.held_up) + kept(self.gaps, pass.gap) + inside }
        };
        (0..own.len()).map(|replica| dependencies.replay(|cell| timing(replica, cell))).fold(0.0, f64::max)
    }
}

/// 0 for forwards and 1 for backwards.
fn way(kind: Kind) -> usize {
    usize::from(kind != Kind::Forward)
}

/// The earlier of the two stages between which a cell's input travels.
fn boundary(cell: Cell) -> usize {
    cell.first().stage.index().saturating_sub(1 - way(cell.first().kind))
}

/// Each stage's usual work for one micro-batch, forwards and backwards.
pub(super) fn stage_work(model: &Model<'_>) -> Vec<[f64; 2]> {
    let microbatches = f64::from(model.run.timeline.schedule().microbatches());
    let mut work = vec![[0.0; 2]; model.run.costs.stages.len()];
    for (&(_, cell), usual) in model.dependencies.cells.iter().zip(&model.usual) {
        parts(cell, &model.run.costs)
            .for_each(|(stage, kind, share)| work[stage][way(kind)] += share * usual);
    }
    work.into_iter().map(|stage| stage.map(|ms| ms / microbatches)).collect()
}
