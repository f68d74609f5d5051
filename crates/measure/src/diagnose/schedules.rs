//! The built-in schedule that a run followed, and one under which its passes would take less time.

use pipeplan_core::{Action, Builtin, CostSpec, Executor, Kind, Rank, Schedule, Shape};
use pipeplan_diagnostics::words::{count, figure};

use super::details::rank_of;
use super::model::{Model, parts};
use super::{Known, Remedy, nanoseconds};
use crate::dependencies::{Dependencies, Timing};
use crate::statistics::{middle, ratio};

/// The most activations that another schedule may hold, as a multiple of the run's. Interleaving 1F1B stays below it.
const MOST_ACTIVATIONS: f64 = 1.5;

pub(super) fn built_in(schedule: &Schedule) -> Option<&'static str> {
    let shape = Shape::new(schedule.ranks(), schedule.microbatches()).with_chunks(schedule.chunks());
    let shapes = [shape, shape.with_group_size(shape.round_size())];
    let same = |other: Schedule| {
        (0..schedule.ranks()).map(Rank).all(|rank| other.cells(rank).eq(schedule.cells(rank)))
    };
    let matches = |builtin: &&Builtin| shapes.iter().any(|&shape| builtin.generate(shape).is_ok_and(same));
    Builtin::all().iter().find(matches).map(|builtin| builtin.name)
}

pub(super) fn faster(model: &Model<'_>, known: &Known) -> Option<Remedy> {
    let (run, traced) = (model.run, model.run.timeline.schedule());
    // Every framework takes whole rounds of micro-batches. What the parts of a real overlap take alone is unknown.
    if !traced.microbatches().is_multiple_of(traced.ranks()) || run.costs.stages[0].overlap.is_some() {
        return None;
    }
    let (now, held) =
        (step_ms(model, traced, &model.dependencies), run.timeline.summary().peak_activations());
    let tried = candidates(traced, known).filter_map(|(name, schedule)| {
        let costs = CostSpec::default().resolve(&schedule).ok()?;
        let memory = ratio(Executor::new().summary(&schedule, &costs).ok()?.peak_activations(), held);
        let dependencies = Dependencies::of(&schedule).ok().filter(|_| memory <= MOST_ACTIVATIONS)?;
        Some(((name, schedule.chunks(), memory), nanoseconds(now - step_ms(model, &schedule, &dependencies))))
    });
    // A framework lists its commonest schedules first, so a later one has to be noticeably faster.
    let ((name, chunks, memory), gain_ms) =
        tried.reduce(|best, next| if next.1 > best.1 + Remedy::NOTICEABLE * now { next } else { best })?;
    let memory = match memory > 1.0 {
        true => format!(", if {} times the activations fit", figure((memory * 100.0).ceil() / 100.0)),
        false => String::new(),
    };
    Some(Remedy {
        cause: None,
        gain_ms,
        action: format!("run {name} with {}{memory}", count(chunks.into(), "chunk")),
    })
}

/// The schedules of the job's framework whose passes the run has measured.
fn candidates<'a>(
    traced: &'a Schedule,
    known: &Known,
) -> impl Iterator<Item = (&'static str, Schedule)> + use<'a> {
    let names = known.schedules.clone().into_iter();
    let can_halve = traced.chunks() == 1
        && known
            .layers_per_stage
            .as_ref()
            .is_none_or(|layers| layers.iter().all(|count| count.is_multiple_of(2)))
        && known.layers.is_none_or(|layers| layers.is_multiple_of(2 * u64::from(traced.ranks())));
    let chunks = [Some(traced.chunks()), can_halve.then_some(2)];
    let shape = Shape::new(traced.ranks(), traced.microbatches());
    let generate = move |builtin: &'static Builtin| {
        let suits = move |&chunks: &u32| chunks >= builtin.chunks.default_count();
        let shapes = chunks.into_iter().flatten().filter(suits).map(move |chunks| shape.with_chunks(chunks));
        shapes.filter_map(|shape| Some((builtin.name, builtin.generate(shape).ok()?)))
    };
    let builtins = names.filter_map(Builtin::find).filter(|it| !it.recompute.by_default());
    builtins.flat_map(generate).filter(|(_, schedule)| {
        let is_cut_alike = schedule.stages() == traced.stages() || traced.stages() == traced.ranks();
        is_cut_alike
            && schedule.trains() == traced.trains()
            && (traced.uses(Kind::Weight) || !schedule.uses(Kind::Weight))
    })
}

/// The median step with the run's passes in another order, the usual delay, and no gaps.
fn step_ms(model: &Model<'_>, schedule: &Schedule, dependencies: &Dependencies) -> f64 {
    let (run, traced) = (model.run, model.run.timeline.schedule());
    let delay = run.costs.stages[0].comm.as_ms();
    // A rank that gets two stages for one keeps its work.
    let origin = |action: Action| match schedule.stages() == traced.stages() {
        true => (action.stage.index(), 1.0),
        false => (rank_of(schedule, action.stage.index()), 0.5),
    };
    let on_replica = |step: usize, replica: usize| {
        let times = pass_times(model, step, replica);
        let time = |action: Action| {
            let (stage, share) = origin(action);
            let [forward, input, weight] = times[stage][action.microbatch.index()];
            let ms = match action.kind {
                Kind::Forward => forward,
                Kind::Backward => input + weight,
                Kind::Input => input,
                Kind::Weight => weight,
                _ => 0.0,
            };
            share * ms
        };
        dependencies.replay(|cell| {
            let slowness = model.slowness[replica][dependencies.rank(cell)];
            Timing { delay, length: slowness * dependencies.cells[cell].1.actions().map(time).sum::<f64>() }
        })
    };
    let step = |step| (0..run.replicas.len()).map(|replica| on_replica(step, replica)).fold(0.0, f64::max);
    middle((0..run.steps.len()).map(step))
}

/// For each stage and micro-batch, the times of `F`, `I` and `W` on a GPU of the usual speed.
fn pass_times(model: &Model<'_>, step: usize, replica: usize) -> Vec<Vec<[f64; 3]>> {
    let costs = &model.run.costs;
    let mut times =
        vec![vec![[0.0; 3]; model.run.timeline.schedule().microbatches() as usize]; costs.stages.len()];
    for (&(at, cell), pass) in model.dependencies.cells.iter().zip(&model.run.steps[step].replicas[replica]) {
        let length = ratio(pass.length() - pass.peer_wait, model.slowness[replica][at.rank.index()]);
        for (action, (stage, kind, share)) in cell.actions().zip(parts(cell, costs)) {
            let of_weight = ratio(costs.stages[stage].weight.as_ms(), costs.stages[stage].backward.as_ms());
            let shares = match kind {
                Kind::Forward => [1.0, 0.0, 0.0],
                Kind::Backward => [0.0, 1.0 - of_weight, of_weight],
                Kind::Weight => [0.0, 0.0, 1.0],
                _ => [0.0, 1.0, 0.0],
            };
            let times = times[stage][action.microbatch.index()].iter_mut();
            times.zip(shares).for_each(|(time, part)| *time += length * share * part);
        }
    }
    times
}
