//! Orders made by repeating one micro-batch's building block (Qi et al., arXiv 2405.15362).
//!
//! Time is cut into beats, one action each. A block gives every lane a beat, and repeats as soon as
//! a rank has run all its lanes. The beats between neighbouring ranks set how long activations
//! live: 1 and 1 is V-Min, 2 and 1 is V-Half, 4 and 2 is ZB-V.

use std::collections::VecDeque;

use super::model::{Model, Order, Pass, SLOT, Step, Ticks};

/// The beat of each lane of the round trip.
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
    model.lanes_of[0].len()
}

/// Lays the trip down one crossing of the ranks at a time, trying every pause between crossings.
fn blocks_with(model: &Model, [down, up]: [usize; 2]) -> Vec<Block> {
    let mut blocks = vec![Block::new()];
    for crossing in model.lanes()[..2 * model.stages].chunks(model.ranks) {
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
    let mut cells = block.iter().zip(model.lanes()).map(|(beat, lane)| lane.rank * period + beat % period);
    cells.any(|cell| std::mem::replace(&mut taken[cell], true))
}

/// The work of building and timing an order.
pub(super) fn work(model: &Model) -> u64 {
    14 * model.actions() as u64
}

/// Repeats `block`, squeezes both ends, and puts each `W` on the first free beat; `None` if that
/// takes too much memory.
pub(super) fn repeat(model: &Model, block: &Block) -> Option<Order> {
    let mut score = Score::new(model, block)?;
    let filled = block.last()? + 1;
    let draining = (model.microbatches - 1) * period(model);
    for beat in (0..score.rows[0].len()).filter(|&beat| beat < filled || beat >= draining) {
        (0..model.ranks).for_each(|rank| score.advance(rank, beat));
    }
    score.rows.iter().map(|row| with_weights(model, row)).collect()
}

/// One beat of one rank.
#[derive(Clone, Copy, Default)]
struct Cell {
    step: Option<Step>,
    /// How many of the rank's activations are between `F` and `I` after it.
    flying: i64,
}

/// The forwards and input gradients of every rank, beat by beat.
struct Score<'a> {
    model: &'a Model,
    rows: Vec<Vec<Cell>>,
    /// The beat after each action.
    ends: Vec<Ticks>,
}

impl<'a> Score<'a> {
    fn new(model: &'a Model, block: &Block) -> Option<Self> {
        let beats = block.last()? + model.microbatches * period(model);
        let mut score = Self { model, rows: Vec::new(), ends: Vec::new() };
        model.clear(&mut score.ends);
        for rank in 0..model.ranks {
            let mut row = vec![Cell::default(); beats];
            for &lane in model.trip_of(rank) {
                for batch in 0..model.microbatches {
                    let (step, beat) = (model.step(lane, batch), block[lane] + batch * period(model));
                    row[beat].step = Some(step);
                    score.ends[step.cell()] = beat as Ticks + 1;
                }
            }
            let mut flying = 0;
            for cell in &mut row {
                flying += cell.step.map_or(0, |step| score.takes(step));
                cell.flying = flying;
                if flying * SLOT > model.capacity {
                    return None;
                }
            }
            score.rows.push(row);
        }
        Some(score)
    }

    fn takes(&self, step: Step) -> i64 {
        if self.model.lanes()[step.lane as usize].pass == Pass::Forward { 1 } else { -1 }
    }

    /// Moves the action on this beat, if any, to the earliest free beat that inputs and memory allow.
    fn advance(&mut self, rank: usize, beat: usize) {
        let Some(step) = self.rows[rank][beat].step else { return };
        let (lane, batch, takes) = (step.lane as usize, self.model.microbatch(step), self.takes(step));
        let input = self.model.source(lane).map(|source| self.model.step(source, batch));
        let previous = batch.checked_sub(1).map(|batch| self.model.step(lane, batch));
        let ready = input.into_iter().chain(previous).map(|step| self.ends[step.cell()]).max().unwrap_or(0);
        let row = &mut self.rows[rank];
        let fits = |&earlier: &usize| (row[earlier].flying + takes) * SLOT <= self.model.capacity;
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
        let lane = &model.lanes()[step.lane as usize];
        while (now < beat && !weights.is_empty()) || held + lane.memory > model.capacity {
            let weight = weights.pop_front()?;
            held += model.lanes()[weight.lane as usize].memory;
            steps.push(weight);
            now += 1;
        }
        now = beat + 1;
        held += lane.memory;
        steps.push(step);
        if lane.pass == Pass::Input {
            weights.push_back(Step { lane: step.lane + model.stages as u32, ..step });
        }
    }
    steps.extend(weights);
    Some(steps)
}
