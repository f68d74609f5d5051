//! Orders made by repeating one micro-batch's building block (Qi et al., arXiv 2405.15362).
//!
//! Time is cut into beats, one action each. A block gives every op a beat, and repeats as soon as
//! a rank has run all its ops. The beats between neighbouring ranks set how long activations
//! live: 1 and 1 is V-Min, 2 and 1 is V-Half, 4 and 2 is ZB-V.

use std::collections::VecDeque;

use super::model::{Model, Order, Pass, Step, Ticks};

/// The beat of each op of the round trip.
pub(super) type Block = Vec<usize>;

/// How many ways of turning around are kept for each pair of hops.
const TURNS_KEPT: usize = 2;

/// How many unfinished blocks are kept. The shortest start seldom has the shortest end.
const BEAM: usize = 36;

/// With more chunks, a block takes long to find and gains nothing over the list schedulers.
const MOST_CHUNKS: usize = 4;

/// Blocks in which no rank has two actions on one beat.
pub(super) fn blocks(model: &Model) -> Vec<Block> {
    if model.stages > MOST_CHUNKS * model.ranks {
        return Vec::new();
    }
    let hops = (1..=4).flat_map(|down| (1..=4).map(move |up| [down, up]));
    hops.flat_map(|hops| blocks_with(model, hops)).collect()
}

fn period(model: &Model) -> usize {
    model.ops_of[0].len()
}

/// Lays the trip down one crossing of the ranks at a time, trying every pause between crossings.
fn blocks_with(model: &Model, [down, up]: [usize; 2]) -> Vec<Block> {
    let mut blocks = vec![Block::new()];
    for crossing in model.ops()[..2 * model.stages].chunks(model.ranks) {
        let hop = if crossing[0].rank == 0 { down } else { up };
        let mut longer = Vec::new();
        for block in &blocks {
            let starts = block.last().map_or(0..=0, |last| last + 1..=last + period(model).min(8));
            let extended = starts.map(|start| {
                let beats = (0..crossing.len()).map(|position| start + position * hop);
                block.iter().copied().chain(beats).collect::<Block>()
            });
            longer.extend(extended.filter(|block| !collides(model, block)));
        }
        longer.sort_by_key(|block| block.last().copied());
        longer.truncate(BEAM);
        blocks = longer;
    }
    blocks.truncate(TURNS_KEPT);
    blocks
}

fn collides(model: &Model, block: &Block) -> bool {
    let period = period(model);
    let mut taken = vec![false; model.ranks * period];
    let mut cells = block.iter().zip(model.ops()).map(|(beat, op)| op.rank * period + beat % period);
    cells.any(|cell| std::mem::replace(&mut taken[cell], true))
}

/// The work of building and timing an order.
pub(super) fn work(model: &Model) -> u64 {
    14 * model.actions() as u64
}

/// Repeats `block`, squeezes both ends, and puts each `W` on the first free beat; `None` if that
/// takes too much memory.
pub(super) fn repeat(model: &Model, block: &Block) -> Option<Order> {
    let mut grid = Grid::new(model, block)?;
    let filled = block.last()? + 1;
    let draining = (model.microbatches - 1) * period(model);
    for beat in (0..grid.rows[0].len()).filter(|&beat| beat < filled || beat >= draining) {
        (0..model.ranks).for_each(|rank| grid.advance(rank, beat));
    }
    grid.rows.iter().map(|row| with_weights(model, row)).collect()
}

/// One beat of one rank.
#[derive(Clone, Copy, Default)]
struct Cell {
    step: Option<Step>,
    /// The memory of the rank's activations that are between `F` and `I` after it.
    flying: i64,
}

/// The forwards and input gradients of every rank, beat by beat.
struct Grid<'a> {
    model: &'a Model,
    rows: Vec<Vec<Cell>>,
    /// The beat after each action.
    ends: Vec<Ticks>,
}

impl<'a> Grid<'a> {
    fn new(model: &'a Model, block: &Block) -> Option<Self> {
        let beats = block.last()? + model.microbatches * period(model);
        let mut grid = Self { model, rows: Vec::new(), ends: Vec::new() };
        model.clear(&mut grid.ends);
        for rank in 0..model.ranks {
            let mut row = vec![Cell::default(); beats];
            for &op in model.trip_of(rank) {
                for batch in 0..model.microbatches {
                    let (step, beat) = (model.step(op, batch), block[op] + batch * period(model));
                    row[beat].step = Some(step);
                    grid.ends[step.cell()] = beat as Ticks + 1;
                }
            }
            let mut flying = 0;
            for cell in &mut row {
                flying += cell.step.map_or(0, |step| grid.takes(step));
                cell.flying = flying;
                if flying > model.capacity {
                    return None;
                }
            }
            grid.rows.push(row);
        }
        Some(grid)
    }

    fn takes(&self, step: Step) -> i64 {
        let batch = self.model.microbatch(step);
        let size = self.model.size(batch..batch + 1);
        if self.model.ops()[step.op as usize].pass == Pass::Forward { size } else { -size }
    }

    /// Moves the action on this beat, if any, to the earliest free beat that inputs and memory allow.
    fn advance(&mut self, rank: usize, beat: usize) {
        let Some(step) = self.rows[rank][beat].step else { return };
        let (op, batch, takes) = (step.op as usize, self.model.microbatch(step), self.takes(step));
        let input = self.model.source(op).map(|source| self.model.step(source, batch));
        let previous = batch.checked_sub(1).map(|batch| self.model.step(op, batch));
        let ready = input.into_iter().chain(previous).map(|step| self.ends[step.cell()]).max().unwrap_or(0);
        let row = &mut self.rows[rank];
        let fits = |&earlier: &usize| row[earlier].flying + takes <= self.model.capacity;
        let open = (ready as usize..beat).rev().take_while(fits);
        let Some(target) = open.filter(|&earlier| row[earlier].step.is_none()).last() else { return };
        row[target].step = row[beat].step.take();
        row[target..beat].iter_mut().for_each(|cell| cell.flying += takes);
        self.ends[step.cell()] = target as Ticks + 1;
    }
}

fn with_weights(model: &Model, row: &[Cell]) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    let mut weights = VecDeque::<Step>::new();
    let (mut now, mut held) = (0, 0);
    for (beat, step) in row.iter().enumerate().filter_map(|(beat, cell)| Some((beat, cell.step?))) {
        let (op, memory) = (&model.ops()[step.op as usize], model.ahead.cost(step).memory);
        while (now < beat && !weights.is_empty()) || held + memory > model.capacity {
            let weight = weights.pop_front()?;
            held += model.ahead.cost(weight).memory;
            steps.push(weight);
            now += 1;
        }
        now = beat + 1;
        held += memory;
        steps.push(step);
        if op.pass == Pass::Input {
            weights.push_back(Step { op: step.op + model.stages as u32, ..step });
        }
    }
    steps.extend(weights);
    Some(steps)
}
