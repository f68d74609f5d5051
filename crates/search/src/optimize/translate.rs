//! Between the executor's schedules and costs and the search's ops.

use pipeplan_core::{Action, Kind, MicroBatch, Rank, Schedule, Stage, StageCosts, Time};

use super::model::{Cost, Home, Model, Order, Pass, SLOT, Step, Ticks};
use super::problem::{Objective, Problem, TOLERANCE};

/// By [`Pass`].
const KINDS: [Kind; 3] = [Kind::Forward, Kind::Input, Kind::Weight];

/// A model, and how its lengths read as the objective.
pub(super) struct Translation {
    pub model: Model,
    shift: Ticks,
}

impl Translation {
    /// The model of a checked problem.
    pub(super) fn new(problem: &Problem) -> Self {
        Self::with_times(problem, |stage, kind| stage.duration(kind, false))
    }

    /// The model in which `F`, `I` and `W` take these `times` of a stage's costs.
    pub(super) fn with_times(problem: &Problem, times: impl Fn(&StageCosts, Kind) -> Time) -> Self {
        let (costs, chunks) = (&problem.costs, problem.chunks());
        let mut homes = vec![Home::default(); costs.stages.len()];
        for rank in (0..problem.ranks).map(Rank) {
            for stage in problem.placement.stages_on(rank, problem.ranks, chunks) {
                homes[stage.index()] =
                    Home { rank: rank.index(), comm: costs.stages[stage.index()].comm.0 as Ticks };
            }
        }
        let row = |microbatch| {
            let memory = KINDS.map(|kind| costs.activation_change(kind, microbatch));
            let stage = |(stage, home): (u32, &Home)| {
                let costs = costs.scaled(Stage(stage), microbatch, Rank(home.rank as u32));
                std::array::from_fn(|pass| Cost {
                    time: times(&costs, KINDS[pass]).0 as Ticks,
                    memory: memory[pass],
                })
            };
            (0..).zip(&homes).map(stage).collect::<Vec<[Cost; 3]>>()
        };
        let count = if problem.is_even() { 1 } else { problem.microbatches };
        let rows: Vec<_> = (0..count).map(MicroBatch).map(row).collect();
        let held = (problem.max_activations + TOLERANCE).min(problem.all_activations() + TOLERANCE);
        let mut capacity = (held * f64::from(chunks) * SLOT as f64) as i64;
        if let [row] = &rows[..] {
            capacity = highest_level(capacity, row[0][0].memory, -row[0][2].memory);
        }
        let mut model = Model::new(&homes, &rows, problem.microbatches as usize, capacity);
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
        let mut done = vec![0; self.model.ops().len()];
        let mut steps = |rank| {
            let ops = schedule.actions(Rank(rank)).flat_map(|action| {
                passes(action.kind).iter().map(move |&pass| self.model.op(action.stage.index(), pass))
            });
            let numbered = ops.map(|op| {
                done[op] += 1;
                self.model.step(op, done[op] - 1)
            });
            numbered.collect()
        };
        (0..schedule.ranks()).map(&mut steps).collect()
    }

    pub(super) fn schedule(&self, order: &Order) -> Option<Schedule> {
        let rows = order.iter().map(|steps| steps.iter().filter_map(|&step| self.action(step)));
        Schedule::new(rows, self.model.microbatches as u32).ok()
    }

    /// A backward whose `W` takes no time stays whole.
    fn action(&self, step: Step) -> Option<Action> {
        let op = &self.model.ops()[step.op as usize];
        let batch = self.model.microbatch(step);
        let split = self.model.cost(self.model.op(op.stage, Pass::Weight), batch).time > 0;
        let kind = match (op.pass, split) {
            (Pass::Forward, _) => Kind::Forward,
            (Pass::Input, true) => Kind::Input,
            (Pass::Input, false) => Kind::Backward,
            (Pass::Weight, true) => Kind::Weight,
            (Pass::Weight, false) => return None,
        };
        Some(Action::new(Stage(op.stage as u32), kind, MicroBatch(batch as u32)))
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

/// The most of `limit` that equal activations can fill, which take `whole` until their `I` and `rest` until their
/// `W`. What is above that is of no use, and would weaken the bound.
fn highest_level(limit: i64, whole: i64, rest: i64) -> i64 {
    let level =
        |count: i64| limit - (limit - count * whole).checked_rem(rest).unwrap_or(limit - count * whole);
    (0..=limit / whole).map(level).max().unwrap_or(0)
}
