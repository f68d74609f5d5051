//! A lower bound on the objective of every order that keeps to the memory limit.

use super::model::{Model, Pass, SLOT, Ticks};

/// The largest of three relaxations: a rank's work, a rank's memory, and the longest path.
pub(super) fn lower_bound(model: &Model) -> Ticks {
    let tails = lane_tails(model);
    (0..model.ranks)
        .flat_map(|rank| [work_bound(model, rank, &tails), area_bound(model, rank, &tails)])
        .fold(path_bound(model), Ticks::max)
}

/// The least time from the end of a lane's action to the end of the step.
fn lane_tails(model: &Model) -> Vec<Ticks> {
    let lanes = model.lanes();
    let mut tails = vec![0; lanes.len()];
    for (index, lane) in model.behind.lanes.iter().enumerate().rev() {
        let paths = lane.inputs.iter().filter_map(|link| {
            let next = link.lane as usize;
            Some(link.lag + lanes.get(next)?.time + tails[next])
        });
        tails[index] = paths.fold(model.ahead.delivery[lane.rank], Ticks::max);
    }
    tails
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
    let states = model.trip_of(rank).iter().map(|&lane| {
        state.done += model.lanes()[lane].time;
        if model.lanes()[lane].pass == Pass::Forward {
            state.slots += 1;
        } else {
            let weight = model.lanes()[lane + model.stages].time;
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
/// Memory caps the work that it can do before a lane's first action, and the work that it can
/// keep for after a lane's last action. The rest has to fit in between.
fn work_bound(model: &Model, rank: usize, tails: &[Ticks]) -> Ticks {
    let states = progress(model, rank);
    let trip = model.trip_of(rank).iter().enumerate();
    let work = model.load(rank) * model.microbatches as Ticks;
    let fills = trip
        .clone()
        .map(|(position, &lane)| (model.first_start[lane], most_before(model, &states[..position], lane)));
    let fills: Vec<_> = fills.collect();
    let drains = trip.map(|(position, &lane)| (tails[lane], most_after(model, rank, &states[position..])));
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

/// The most work done before `lane` first runs, while micro-batches are in the given `states`.
fn most_before(model: &Model, states: &[Progress], lane: usize) -> Ticks {
    let Some(leader) = states.last() else {
        return 0;
    };
    let room = model.capacity / SLOT - leader.slots - i64::from(lane < model.stages);
    let others = states.iter().map(|state| scale(state.done, room, state.slots));
    let most = leader.done * (model.microbatches as Ticks - 1);
    leader.done + others.max().unwrap_or(0).min(most)
}

/// The most work left when the last micro-batch reaches `states[0]`; the others are further on.
fn most_after(model: &Model, rank: usize, states: &[Progress]) -> Ticks {
    let load = model.load(rank);
    let last = states[0];
    let room = model.capacity - last.slots * SLOT;
    let unfinished = states.iter().filter(|state| state.slots > 0);
    let others = unfinished.map(|state| scale(load - state.done, room, state.slots * SLOT));
    let weights = model.weights_of(rank).iter().map(|&lane| &model.lanes()[lane]);
    let deferred = weights.map(|weight| scale(weight.time, room, -weight.memory));
    let most = (load - last.done + last.weights) * model.microbatches as Ticks;
    let densest = others.chain(deferred).max().unwrap_or(0);
    densest.saturating_add(load - last.done).min(most)
}

/// `time * room / each`, rounded down. What takes no room is without limit.
fn scale(time: Ticks, room: i64, each: i64) -> Ticks {
    let scaled = (i128::from(time) * i128::from(room)).checked_div(each.into());
    scaled.and_then(|time| time.try_into().ok()).unwrap_or(Ticks::MAX)
}

/// Little's law: every activation is held for its whole round trip, and only so many fit at once.
fn area_bound(model: &Model, rank: usize, tails: &[Ticks]) -> Ticks {
    let stages = model.stages_of(rank);
    let (mut whole, mut partial) = (0, 0);
    for &stage in stages {
        let weight = model.lane(stage, Pass::Weight);
        let lane = &model.lanes()[weight];
        whole += model.first_start[weight] - model.first_start[stage];
        partial += scale(lane.time, -lane.memory, SLOT);
    }
    let count = model.microbatches as Ticks;
    let until_input = scale(whole, count, model.capacity / SLOT);
    let until_weight = scale(whole + partial, count * SLOT, model.capacity);
    let after = |pass| tails[model.lane(stages[0], pass)];
    model.first_start[stages[0]] + (until_input + after(Pass::Input)).max(until_weight + after(Pass::Weight))
}

/// What must have freed memory before a forward of `stage`: a lane, and how many micro-batches earlier.
pub(super) fn memory_waits(model: &Model, stage: usize) -> Vec<(usize, usize)> {
    let stages = model.stages_of(model.lanes()[stage].rank);
    let depth = stages.partition_point(|&other| other <= stage);
    let spare = ((model.capacity / SLOT) as usize).saturating_sub(depth);
    // A micro-batch that still holds a rank's n-th stage holds those before it too.
    let mut waits: Vec<_> =
        [1, depth].map(|nth| (model.lane(stages[nth - 1], Pass::Input), spare / nth + 1)).into();
    waits.dedup();
    let weight = model.lane(stage, Pass::Weight);
    let deferred = (model.capacity - depth as i64 * SLOT).checked_div(-model.lanes()[weight].memory);
    waits.extend(deferred.map(|deferred| (weight, deferred.min(model.microbatches as i64) as usize + 1)));
    waits
}

/// The longest path when each lane has a device to itself, but forwards still wait for memory.
fn path_bound(model: &Model) -> Ticks {
    let waits: Vec<_> = (0..model.stages).map(|stage| memory_waits(model, stage)).collect();
    let mut ends = Vec::new();
    model.clear(&mut ends);
    let mut bound = 0;
    for batch in 0..model.microbatches {
        for (index, lane) in model.lanes().iter().enumerate() {
            let step = model.step(index, batch);
            let earlier = waits.get(index).into_iter().flatten().copied().chain([(index, 1)]);
            let start = earlier
                .filter_map(|(lane, distance)| {
                    Some(ends[model.step(lane, batch.checked_sub(distance)?).cell()])
                })
                .fold(step.latest(&lane.inputs, &ends), Ticks::max);
            ends[step.cell()] = start + lane.time;
            bound = bound.max(start + lane.time + model.ahead.delivery[lane.rank]);
        }
    }
    bound
}
