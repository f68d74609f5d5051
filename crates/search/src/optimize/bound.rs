//! Lower bounds on the objective of every order that keeps to the memory limit.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::even_bound::work_bound;
use super::model::{Model, Pass, Step, Ticks};

/// The largest of three relaxations: a rank's work, a rank's memory, and the longest path.
pub(super) fn lower_bound(model: &Model) -> Ticks {
    let tails = tails_alone(model, model.microbatches - 1);
    let (ends, path) = earliest_ends(model);
    let work = if model.is_even() {
        (0..model.ranks).map(|rank| work_bound(model, rank, &tails)).max()
    } else {
        let after = least_after(model);
        (0..model.ranks).map(|rank| one_rank_bound(model, rank, &ends, &after)).max()
    };
    let memory = least_holding_times(model).into_iter().enumerate().map(|(rank, times)| {
        let first = model.stages_of(rank)[0];
        let [input, weight] = [Pass::Input, Pass::Weight].map(|pass| tails[model.op(first, pass)]);
        model.first_start[first] + (times[0] + input).max(times[1] + weight)
    });
    memory.chain(work).fold(path, Ticks::max)
}

/// A bound on the step time, or on the longest span, that holds in whatever order the micro-batches are taken.
pub(super) fn any_order_bound(model: &Model, spans: bool) -> Ticks {
    let batches = 0..model.microbatches;
    let starts: Vec<_> = batches.clone().map(|batch| model.starts_alone(batch)).collect();
    let work = |ops: &[usize]| -> Ticks {
        ops.iter().flat_map(|&op| batches.clone().map(move |batch| model.cost(op, batch).time)).sum()
    };
    let last = model.op(0, Pass::Weight);
    let trips = batches.clone().map(|batch| starts[batch][last] + model.cost(last, batch).time);
    let ranks = least_holding_times(model).into_iter().enumerate().map(|(rank, [_, holding])| {
        let (first, alone) = (model.stages_of(rank)[0], starts.iter().filter(|_| !spans));
        // The rank's last gradient still has to reach the first stage.
        let drains = alone.clone().map(|starts| starts[last] - starts[model.op(first, Pass::Weight)]);
        let busy = work(&model.ops_of[rank]).max(work(model.trip_of(rank)) + drains.min().unwrap_or(0));
        alone.map(|starts| starts[first]).min().unwrap_or(0) + busy.max(holding)
    });
    ranks.chain(trips).max().unwrap_or(0)
}

/// The least time from the end of each op's action on `batch` to the end of the step.
fn tails_alone(model: &Model, batch: usize) -> Vec<Ticks> {
    let mut tails = vec![0; model.ops().len()];
    for (index, op) in model.behind.ops.iter().enumerate().rev() {
        let paths = op.inputs.iter().filter_map(|link| {
            let next = link.op as usize;
            Some(link.lag + tails.get(next)? + model.cost(next, batch).time)
        });
        tails[index] = paths.fold(model.ahead.delivery[op.rank], Ticks::max);
    }
    tails
}

/// Little's law: every activation is held for its whole round trip, and only so many fit at once. For each rank,
/// the least time from its first `F` until its last `I`, and until its last `W`.
fn least_holding_times(model: &Model) -> Vec<[Ticks; 2]> {
    let (batches, each) = if model.is_even() { (1, model.microbatches) } else { (model.microbatches, 1) };
    let mut areas = vec![[0_i128; 2]; model.ranks];
    for batch in 0..batches {
        let (starts, size) = (model.starts_alone(batch), i128::from(model.size(batch..batch + 1)));
        for stage in 0..model.stages {
            let weight = model.op(stage, Pass::Weight);
            let (area, cost) = (&mut areas[model.ops()[stage].rank], model.cost(weight, batch));
            area[0] += size * i128::from(starts[weight] - starts[stage]);
            area[1] -= i128::from(cost.memory) * i128::from(cost.time);
        }
    }
    let of_whole = model.capacity - if model.is_even() { model.capacity % model.size(0..1) } else { 0 };
    let time = |area: i128, capacity: i64| (area * each as i128 / i128::from(capacity)) as Ticks;
    areas.iter().map(|&[whole, rest]| [time(whole, of_whole), time(whole + rest, model.capacity)]).collect()
}

/// What an action waits for in every order, each with its lag: its input, its op's action before it, and for a
/// forward the actions that must have freed memory.
pub(super) fn predecessors(model: &Model, op: usize, batch: usize) -> impl Iterator<Item = (Step, Ticks)> {
    let input = model.source(op).map(|source| (model.step(source, batch), model.ops()[op].inputs[0].lag));
    let mut earlier = [batch.checked_sub(1).map(|before| model.step(op, before)), None, None, None];
    if op < model.stages {
        let stages = model.stages_of(model.ops()[op].rank);
        let depth = stages.partition_point(|&other| other <= op);
        let spare = model.capacity - depth as i64 * model.size(batch..batch + 1);
        let freeing = |stage, pass, spare| {
            Some(model.step(model.op(stage, pass), model.last_to_leave(pass, batch, spare)?))
        };
        // A micro-batch that still holds a rank's n-th stage holds those before it too.
        earlier[1] = freeing(stages[0], Pass::Input, spare);
        earlier[2] = freeing(op, Pass::Input, spare / depth as i64);
        earlier[3] = freeing(op, Pass::Weight, spare);
    }
    input.into_iter().chain(earlier.into_iter().flatten().map(|step| (step, 0)))
}

/// Each action's end when every op has a device to itself but forwards still wait for memory, and the longest path.
fn earliest_ends(model: &Model) -> (Vec<Ticks>, Ticks) {
    let (mut ends, mut longest) = (vec![0; model.cells()], 0);
    for batch in 0..model.microbatches {
        for (index, op) in model.ops().iter().enumerate() {
            let start = predecessors(model, index, batch).map(|(step, lag)| ends[step.cell()] + lag).max();
            let end = start.unwrap_or(0) + model.cost(index, batch).time;
            ends[model.step(index, batch).cell()] = end;
            longest = longest.max(end + model.ahead.delivery[op.rank]);
        }
    }
    (ends, longest)
}

/// In the same relaxation, the longest path from each action's end.
fn least_after(model: &Model) -> Vec<Ticks> {
    let mut after = vec![0; model.cells()];
    for batch in (0..model.microbatches).rev() {
        for (index, op) in model.ops().iter().enumerate().rev() {
            let cell = model.step(index, batch).cell();
            after[cell] = after[cell].max(model.ahead.delivery[op.rank]);
            let path = model.cost(index, batch).time + after[cell];
            for (step, lag) in predecessors(model, index, batch) {
                after[step.cell()] = after[step.cell()].max(lag + path);
            }
        }
    }
    after
}

/// The optimum of one rank alone if it could break off an action for one with a longer path after it (Jackson's
/// preemptive schedule).
fn one_rank_bound(model: &Model, rank: usize, ends: &[Ticks], after: &[Ticks]) -> Ticks {
    let steps = model.ops_of[rank]
        .iter()
        .flat_map(|&op| (0..model.microbatches).map(move |batch| model.step(op, batch)));
    let action = |step: Step| {
        let time = model.ahead.cost(step).time;
        (ends[step.cell()] - time, after[step.cell()], time)
    };
    let mut coming: Vec<_> = steps.map(action).collect();
    coming.sort_unstable_by_key(|&(release, ..)| Reverse(release));
    let (mut ready, mut now, mut bound) = (BinaryHeap::new(), 0, 0);
    while let Some((release, tail, time)) = coming.pop() {
        now = release.max(now);
        ready.push((tail, time));
        let next = coming.last().map_or(Ticks::MAX, |&(release, ..)| release);
        while now < next
            && let Some((tail, left)) = ready.pop()
        {
            let ran = left.min(next - now);
            now += ran;
            if ran < left {
                ready.push((tail, left - ran));
            } else {
                bound = bound.max(now + tail);
            }
        }
    }
    bound
}
