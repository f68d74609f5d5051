//! The least time that must follow each action of a small pipeline, whatever the order.

use std::cmp::Reverse;

use super::bound::predecessors;
use super::model::{Model, Step, Ticks};

#[derive(Clone, Copy)]
struct Entry {
    op: usize,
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
        let ops = model.ops();
        let mut tails = Self { after: vec![0; model.cells()], ranks: vec![Vec::new(); model.ranks] };
        // For each action, the first micro-batch of each op that has to wait for it.
        let mut held_up = vec![vec![model.microbatches; ops.len()]; model.cells()];
        for batch in (0..model.microbatches).rev() {
            for (index, op) in ops.iter().enumerate().rev() {
                let (cell, time) = (model.step(index, batch).cell(), model.cost(index, batch).time);
                let mut first = std::mem::take(&mut held_up[cell]);
                let queued = tails.least_for(op.rank, |op, batch| usize::from(batch) >= first[op]);
                let after = tails.after[cell].max(model.ahead.delivery[op.rank]).max(queued.unwrap_or(0));
                tails.after[cell] = after;
                first[index] = batch;
                for (earlier, lag) in predecessors(model, index, batch) {
                    tails.after[earlier.cell()] = tails.after[earlier.cell()].max(lag + time + after);
                    held_up[earlier.cell()]
                        .iter_mut()
                        .zip(&first)
                        .for_each(|(its, &own)| *its = own.min(*its));
                }
                let entries = &mut tails.ranks[op.rank];
                entries.push(Entry { op: index, batch: batch as u8, time, after });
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
        let entries = self.ranks[rank].iter().filter(|entry| chosen(entry.op, entry.batch));
        let ends = entries.map(|entry| {
            busy += entry.time;
            busy + entry.after
        });
        ends.max()
    }
}
