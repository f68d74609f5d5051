//! Between the executor's schedules and costs and the search's lanes.

use pipeplan_core::{Action, Kind, MicroBatch, Rank, Schedule, Stage, StageCosts, Time};

use super::model::{Model, Order, Pass, SLOT, StageTimes, Step, Ticks};
use super::problem::{Objective, Problem, TOLERANCE};

/// A model, and how its lengths read as the objective.
pub(super) struct Translation {
    pub model: Model,
    shift: Ticks,
}

impl Translation {
    /// The model of a checked problem.
    pub(super) fn new(problem: &Problem) -> Self {
        Self::with_times(problem, |stage| {
            let rebuild = stage.forward.scaled(stage.recompute);
            [stage.forward, stage.backward - stage.weight + rebuild, stage.weight]
        })
    }

    /// The model in which each stage's `F`, `I` and `W` take these `times`.
    pub(super) fn with_times(problem: &Problem, times: impl Fn(&StageCosts) -> [Time; 3]) -> Self {
        let chunks = problem.chunks();
        let stage = |costs: &StageCosts| {
            let [forward, input, weight] = times(costs).map(|time| time.0 as Ticks);
            StageTimes { rank: 0, forward, input, weight, comm: costs.comm.0 as Ticks }
        };
        let mut stages: Vec<_> = problem.costs.stages.iter().map(stage).collect();
        for rank in (0..problem.ranks).map(Rank) {
            for stage in problem.placement.stages_on(rank, problem.ranks, chunks) {
                stages[stage.index()].rank = rank.index();
            }
        }
        let held = (problem.max_activations + TOLERANCE).min(problem.microbatches.into());
        let weight_memory = (problem.costs.weight_memory * SLOT as f64).round() as i64;
        let capacity = highest_level((held * f64::from(chunks) * SLOT as f64) as i64, weight_memory);
        let mut model = Model::new(&stages, problem.microbatches as usize, capacity, weight_memory);
        let shift = match problem.objective {
            Objective::StepTime => 0,
            Objective::LongestSpan => model.measure_spans(),
        };
        Self { model, shift }
    }

    pub(super) fn objective(&self, length: Ticks) -> Time {
        Time((length - self.shift).try_into().unwrap_or(0))
    }

    /// The order of a valid schedule, with pairs and whole backwards split and micro-batches ascending.
    pub(super) fn order(&self, schedule: &Schedule) -> Order {
        let mut done = vec![0; self.model.lanes().len()];
        let mut steps = |rank| {
            let lanes = schedule.actions(Rank(rank)).flat_map(|action| {
                passes(action.kind).iter().map(move |&pass| self.model.lane(action.stage.index(), pass))
            });
            let numbered = lanes.map(|lane| {
                done[lane] += 1;
                self.model.step(lane, done[lane] - 1)
            });
            numbered.collect()
        };
        (0..schedule.ranks()).map(&mut steps).collect()
    }

    pub(super) fn schedule(&self, order: &Order) -> Option<Schedule> {
        let rows = order.iter().map(|steps| steps.iter().filter_map(|&step| self.action(step)));
        Schedule::new(rows, self.model.microbatches as u32).ok()
    }

    /// A stage whose `W` takes no time keeps its backward whole.
    fn action(&self, step: Step) -> Option<Action> {
        let lane = &self.model.lanes()[step.lane as usize];
        let split = self.model.lanes()[self.model.lane(lane.stage, Pass::Weight)].time > 0;
        let kind = match (lane.pass, split) {
            (Pass::Forward, _) => Kind::Forward,
            (Pass::Input, true) => Kind::Input,
            (Pass::Input, false) => Kind::Backward,
            (Pass::Weight, true) => Kind::Weight,
            (Pass::Weight, false) => return None,
        };
        Some(Action::new(Stage(lane.stage as u32), kind, MicroBatch(self.model.microbatch(step) as u32)))
    }
}

fn passes(kind: Kind) -> &'static [Pass] {
    match kind {
        Kind::Forward => &[Pass::Forward],
        Kind::Input => &[Pass::Input],
        Kind::Weight => &[Pass::Weight],
        Kind::Backward => &[Pass::Input, Pass::Weight],
        _ => &[],
    }
}

/// The most of `room` that activations can fill. The rest is of no use, and would weaken the bound.
fn highest_level(room: i64, weight_memory: i64) -> i64 {
    let level =
        |slots: i64| room - (room - slots * SLOT).checked_rem(weight_memory).unwrap_or(room - slots * SLOT);
    (0..=room / SLOT).map(level).max().unwrap_or(0)
}
