//! Orders made by repeating one micro-batch's building block (Qi et al., arXiv 2405.15362).
//!
//! Time is cut into beats, one action each. A block gives every lane a beat, and repeats as soon as
//! a rank has run all its lanes. The beats between neighbouring ranks set how long activations
//! live: 1 and 1 is V-Min, 2 and 1 is V-Half, 4 and 2 is ZB-V.

use std::collections::VecDeque;

use super::model::{Model, Order, Pass, SLOT, Step};

/// The beat of each lane of the round trip.
pub(super) type Block = Vec<usize>;

/// How many ways of turning around are kept for each pair of hops.
const TURNS_KEPT: usize = 2;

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
        longer.truncate(TURNS_KEPT);
        blocks = longer;
    }
    blocks
}

fn collides(model: &Model, block: &Block) -> bool {
    let period = period(model);
    let mut taken = vec![false; model.ranks * period];
    let mut cells = block.iter().zip(model.lanes()).map(|(beat, lane)| lane.rank * period + beat % period);
    cells.any(|cell| std::mem::replace(&mut taken[cell], true))
}

/// Repeats `block`, with each `W` on the first free beat; `None` if that takes too much memory.
pub(super) fn repeat(model: &Model, block: &Block) -> Option<Order> {
    (0..model.ranks).map(|rank| repeat_on(model, block, rank)).collect()
}

fn repeat_on(model: &Model, block: &Block, rank: usize) -> Option<Vec<Step>> {
    let trip = model.trip_of(rank).iter();
    let mut beats: Vec<_> = (0..model.microbatches)
        .flat_map(|batch| trip.clone().map(move |&lane| (block[lane] + batch * period(model), lane, batch)))
        .collect();
    beats.sort_unstable();
    let mut steps = Vec::new();
    let mut weights = VecDeque::<Step>::new();
    let (mut now, mut held) = (0, 0);
    for (beat, index, batch) in beats {
        let lane = &model.lanes()[index];
        while (now < beat && !weights.is_empty())
            || (lane.pass == Pass::Forward && held + SLOT > model.capacity)
        {
            let weight = weights.pop_front()?;
            held += model.lanes()[weight.lane as usize].memory;
            steps.push(weight);
            now += 1;
        }
        now = beat + 1;
        held += lane.memory;
        steps.push(model.step(index, batch));
        if lane.pass == Pass::Input {
            weights.push_back(model.step(index + model.stages, batch));
        }
    }
    steps.extend(weights);
    Some(steps)
}
