//! The least time that must follow each action of a small pipeline, whatever the order.

use std::cmp::Reverse;

use super::bound::memory_waits;
use super::model::{Model, Step, Ticks};

#[derive(Clone, Copy)]
struct Entry {
    lane: usize,
    batch: u8,
    time: Ticks,
    after: Ticks,
}

pub(super) struct Tails {
    after: Vec<Ticks>,
    /// Each rank's actions, longest tail first.
    ranks: Vec<Vec<Entry>>,
}

impl Tails {
    pub(super) fn new(model: &Model) -> Self {
        let lanes = model.lanes();
        let mut tails = Self { after: Vec::new(), ranks: vec![Vec::new(); model.ranks] };
        model.clear(&mut tails.after);
        // For each action, the first micro-batch of each lane that has to wait for it.
        let mut held_up = vec![Vec::<usize>::new(); tails.after.len()];
        for batch in (0..model.microbatches).rev() {
            for (index, lane) in lanes.iter().enumerate().rev() {
                let mut first = vec![model.microbatches; lanes.len()];
                let mut after = model.ahead.delivery[lane.rank];
                for (next, next_batch, lag) in successors(model, index, batch) {
                    let cell = model.step(next, next_batch).cell();
                    after = after.max(lag + lanes[next].time + tails.after[cell]);
                    first.iter_mut().zip(&held_up[cell]).for_each(|(own, &its)| *own = its.min(*own));
                    first[next] = first[next].min(next_batch);
                }
                let queued = tails.least_for(lane.rank, |lane, batch| usize::from(batch) >= first[lane]);
                let (after, cell) = (after.max(queued.unwrap_or(0)), model.step(index, batch).cell());
                (tails.after[cell], held_up[cell]) = (after, first);
                let entries = &mut tails.ranks[lane.rank];
                entries.push(Entry { lane: index, batch: batch as u8, time: lane.time, after });
                entries.sort_by_key(|entry| Reverse(entry.after));
            }
        }
        tails
    }

    /// The least time from the end of `step` to the end of the whole step.
    pub(super) fn after(&self, step: Step) -> Ticks {
        self.after[step.cell()]
    }

    /// The least time in which `rank` runs the chosen actions and their tails pass (Jackson's rule).
    pub(super) fn least_for(&self, rank: usize, chosen: impl Fn(usize, u8) -> bool) -> Option<Ticks> {
        let mut busy = 0;
        let entries = self.ranks[rank].iter().filter(|entry| chosen(entry.lane, entry.batch));
        let ends = entries.map(|entry| {
            busy += entry.time;
            busy + entry.after
        });
        ends.max()
    }
}

/// The lane, micro-batch and lag of each action that waits for this one.
fn successors(model: &Model, lane: usize, batch: usize) -> impl Iterator<Item = (usize, usize, Ticks)> {
    let consumers = model.behind.lanes[lane].inputs.map(|link| (link.lane as usize, batch, link.lag));
    let forwards = model.stages_of(model.lanes()[lane].rank).iter().flat_map(move |&stage| {
        let waits = memory_waits(model, stage).into_iter().filter(move |&(freeing, _)| freeing == lane);
        waits.map(move |(_, distance)| (stage, batch + distance, 0))
    });
    let all = consumers.into_iter().chain([(lane, batch + 1, 0)]).chain(forwards);
    all.filter(|&(lane, batch, _)| lane < model.lanes().len() && batch < model.microbatches)
}
