//! The bound on a rank's work that holds where all micro-batches are alike.

use super::model::{Model, Pass, Ticks};

/// The memory of one micro-batch in one stage.
fn slot(model: &Model) -> i64 {
    model.size(0..1)
}

/// Where a micro-batch stands on a rank after one of its forwards or input gradients.
#[derive(Clone, Copy, Default)]
struct Progress {
    /// The rank's work on it so far, counting each `W` with its `I`.
    done: Ticks,
    /// The time of those `W`s, which may as well be still to come.
    weights: Ticks,
    /// The stages that are between `F` and `I`.
    slots: i64,
}

fn progress(model: &Model, rank: usize) -> Vec<Progress> {
    let mut state = Progress::default();
    let states = model.trip_of(rank).iter().map(|&op| {
        state.done += model.ops()[op].mean.time;
        if model.ops()[op].pass == Pass::Forward {
            state.slots += 1;
        } else {
            let weight = model.ops()[op + model.stages].mean.time;
            state.done += weight;
            state.weights += weight;
            state.slots -= 1;
        }
        state
    });
    states.collect()
}

/// A rank's work, plus the idling that it cannot avoid while the pipeline fills and drains.
///
/// Memory caps the work that it can do before an op's first action, and the work that it can
/// keep for after an op's last action. The rest has to fit in between.
pub(super) fn work_bound(model: &Model, rank: usize, tails: &[Ticks]) -> Ticks {
    let states = progress(model, rank);
    let trip = model.trip_of(rank).iter().enumerate();
    let work = model.load(rank) * model.microbatches as Ticks;
    let fills = trip
        .clone()
        .map(|(position, &op)| (model.first_start[op], most_before(model, &states[..position], op)));
    let fills: Vec<_> = fills.collect();
    let drains = trip.map(|(position, &op)| (tails[op], most_after(model, rank, &states[position..])));
    let mut bound = 0;
    for (drain, after) in drains.chain([(model.ahead.delivery[rank], 0)]) {
        for &(fill, before) in &fills {
            // If the two stretches overlapped, they would cover all the work between them.
            if work > before + after {
                bound = bound.max(fill + work - before - after + drain);
            }
        }
    }
    bound
}

/// The most work done before `op` first runs, while micro-batches are in the given `states`.
fn most_before(model: &Model, states: &[Progress], op: usize) -> Ticks {
    let Some(leader) = states.last() else {
        return 0;
    };
    let spare = model.capacity / slot(model) - leader.slots - i64::from(op < model.stages);
    let others = states.iter().map(|state| scale(state.done, spare, state.slots));
    let most = leader.done * (model.microbatches as Ticks - 1);
    leader.done + others.max().unwrap_or(0).min(most)
}

/// The most work left when the last micro-batch reaches `states[0]`; the others are further on.
fn most_after(model: &Model, rank: usize, states: &[Progress]) -> Ticks {
    let load = model.load(rank);
    let last = states[0];
    let spare = model.capacity - last.slots * slot(model);
    let unfinished = states.iter().filter(|state| state.slots > 0);
    let others = unfinished.map(|state| scale(load - state.done, spare, state.slots * slot(model)));
    let weights = model.weights_of(rank).iter().map(|&op| &model.ops()[op]);
    let deferred = weights.map(|weight| scale(weight.mean.time, spare, -weight.mean.memory));
    let most = (load - last.done + last.weights) * model.microbatches as Ticks;
    let densest = others.chain(deferred).max().unwrap_or(0);
    densest.saturating_add(load - last.done).min(most)
}

/// `time * spare / each`, rounded down. What takes no room is without limit.
fn scale(time: Ticks, spare: i64, each: i64) -> Ticks {
    let scaled = (i128::from(time) * i128::from(spare)).checked_div(each.into());
    scaled.and_then(|time| time.try_into().ok()).unwrap_or(Ticks::MAX)
}
