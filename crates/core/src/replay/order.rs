//! Lays the cells of a graph out as the steps of a [`Replay`].

use super::steps::{NOTHING, Op, Replay, Step, UNREAD, Work, span_slots};
use crate::packed::Packed;
use crate::{Action, Cell, Graph, Input, MicroBatch, Position, Rank, Stage};

/// The graph must have no cycle. The sweeps over the ranks turn as those of the executor do.
pub(super) fn fix<'a>(graph: &Graph<'a>) -> Replay<'a> {
    let (mut writer, ranks, mut downward) = (Writer::new(graph), graph.schedule().ranks(), true);
    loop {
        let rank = |index| Rank(if downward { index } else { ranks - 1 - index });
        match (0..ranks).map(|index| writer.write_row(rank(index))).sum() {
            0 => return writer.finish(),
            written => downward ^= written < ranks,
        }
    }
}

/// Writes the steps. Until [`finish`](Self::finish), each cell has a slot of its own.
struct Writer<'g, 'a> {
    graph: &'g Graph<'a>,
    steps: Vec<Step>,
    ops: Vec<Op>,
    /// The numbers of the ops that were met with each stage and kind.
    known: Vec<Vec<u32>>,
    /// How many cells of each rank are written.
    written: Vec<u32>,
    /// Where each rank's first and last compute cell are.
    spans: Vec<[Option<usize>; 2]>,
    first_cell_slot: u32,
    /// What the current cell needs from other ranks.
    remote: Vec<Input>,
}

impl<'g, 'a> Writer<'g, 'a> {
    fn new(graph: &'g Graph<'a>) -> Self {
        let schedule = graph.schedule();
        let span = |rank| {
            let mut computing =
                schedule.cells(rank).enumerate().filter(|(_, cell)| cell.first().kind.is_compute());
            let first = computing.next();
            [first, computing.last().or(first)].map(|cell| cell.map(|(index, _)| index))
        };
        Self {
            graph,
            steps: Vec::with_capacity(schedule.action_count() as usize + 3 * schedule.ranks() as usize),
            ops: vec![Op { boundary: None, work: None }],
            known: vec![Vec::new(); Packed::op_count(schedule.stages())],
            written: vec![0; schedule.ranks() as usize],
            spans: schedule.all_ranks().map(span).collect(),
            remote: Vec::new(),
            first_cell_slot: span_slots(Rank(schedule.ranks()))[0],
        }
    }

    fn slot(&self, at: Position) -> u32 {
        self.first_cell_slot + self.graph.number(at) as u32
    }

    /// Writes the cells of `rank` until one has to wait, and counts them.
    fn write_row(&mut self, rank: Rank) -> u32 {
        let first = self.written[rank.index()];
        let mut remote = std::mem::take(&mut self.remote);
        loop {
            let at = Position { rank, index: self.written[rank.index()] };
            let Some(cell) = self.graph.cell(at) else { break };
            remote.clear();
            cell.actions().for_each(|action| {
                for input in self.graph.outside_inputs(action, rank) {
                    remote.extend(input.filter(|input| input.at.rank != rank));
                }
            });
            if remote.iter().any(|input| input.at.index >= self.written[input.at.rank.index()]) {
                break;
            }
            let [is_first, is_last] = self.spans[rank.index()].map(|end| end == Some(at.index as usize));
            // The last wait is part of the step that does the work, unless the start has to be noted.
            let joined = if is_first { None } else { remote.pop() };
            for input in &remote {
                let op = self.op(cell.first(), Op { boundary: input.boundary, work: None });
                self.steps.push(Step { op, from: self.slot(input.at), ..note(rank, UNREAD) });
            }
            self.steps.extend(is_first.then(|| note(rank, span_slots(rank)[0])));
            self.write_work(
                at,
                cell,
                joined.map_or((NOTHING, None), |input| (self.slot(input.at), input.boundary)),
            );
            self.steps.extend(is_last.then(|| note(rank, span_slots(rank)[1])));
            self.written[rank.index()] += 1;
        }
        self.remote = remote;
        self.written[rank.index()] - first
    }

    /// The parts of a pair run one after the other, each in its share of the time.
    fn write_work(&mut self, at: Position, cell: Cell, (from, boundary): (u32, Option<Stage>)) {
        let (graph, to) = (self.graph, self.slot(at));
        let general = |action| (Action { microbatch: MicroBatch(0), ..action }, graph.rebuilt(action));
        let mut write = |action: Action, other: Option<Action>, boundary, from, to| {
            let work = Work { rank: at.rank, action: general(action), paired_with: other.map(general) };
            let op = self.op(action, Op { boundary, work: Some(work) });
            self.steps.push(Step { rank: at.rank.0, op, microbatch: action.microbatch.0, from, to });
        };
        match cell {
            Cell::Single(action) => write(action, None, boundary, from, to),
            Cell::Pair(first, second) => {
                write(first, Some(second), boundary, from, UNREAD);
                write(second, Some(first), None, NOTHING, to);
            }
        }
    }

    fn op(&mut self, action: Action, op: Op) -> u32 {
        let known = &mut self.known[Packed::from(action).op_index()];
        known.iter().copied().find(|&number| self.ops[number as usize] == op).unwrap_or_else(|| {
            known.push(self.ops.len() as u32);
            self.ops.push(op);
            self.ops.len() as u32 - 1
        })
    }

    /// Lets cells share slots: going backwards, one is taken at the last read and freed at the write.
    fn finish(mut self) -> Replay<'a> {
        let first = self.first_cell_slot;
        let mut taken = vec![UNREAD; self.written.iter().sum::<u32>() as usize];
        let (mut free, mut slots) = (Vec::new(), first);
        for step in self.steps.iter_mut().rev() {
            if let Some(cell) = step.to.checked_sub(first) {
                step.to = taken[cell as usize];
                free.extend((step.to != UNREAD).then_some(step.to));
            }
            if let Some(slot) = step.from.checked_sub(first).map(|cell| &mut taken[cell as usize]) {
                if *slot == UNREAD {
                    *slot = free.pop().unwrap_or(slots);
                    slots = slots.max(*slot + 1);
                }
                step.from = *slot;
            }
        }
        Replay { schedule: self.graph.schedule(), steps: self.steps, ops: self.ops, slots: slots as usize }
    }
}

/// The step that puts the clock of `rank` into a slot.
fn note(rank: Rank, to: u32) -> Step {
    Step { rank: rank.0, op: 0, microbatch: 0, from: NOTHING, to }
}
