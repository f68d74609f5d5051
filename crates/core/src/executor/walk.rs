//! Walks the graph, keeping every cell's times.

use crate::{Costs, Graph, Position, Rank, Span, Time};

/// The spans of each rank, as far as it gets.
pub(super) fn run(graph: &Graph, costs: &Costs) -> Vec<Vec<Span>> {
    let ranks = (0..graph.schedule().ranks()).map(Rank);
    let mut lanes: Vec<Vec<Span>> =
        ranks.map(|rank| Vec::with_capacity(graph.row_len(rank) as usize)).collect();
    let mut moved = true;
    while std::mem::take(&mut moved) {
        for rank in (0..lanes.len()).chain((0..lanes.len()).rev()) {
            while let Some(span) = next_span(graph, costs, &lanes, Rank(rank as u32)) {
                lanes[rank].push(span);
                moved = true;
            }
        }
    }
    lanes
}

fn next_span(graph: &Graph, costs: &Costs, lanes: &[Vec<Span>], rank: Rank) -> Option<Span> {
    let lane = &lanes[rank.index()];
    let at = Position { rank, index: lane.len() as u32 };
    let cell = graph.cell(at)?;
    let mut start = lane.last().map_or(Time::ZERO, |span| span.end);
    let mut waited_for = at.index.checked_sub(1).map(|index| Position { rank, index });
    for input in graph.inputs(at) {
        let arrival = lanes[input.at.rank.index()].get(input.at.index as usize)?.end + input.delay(costs);
        if arrival > start {
            (start, waited_for) = (arrival, Some(input.at));
        }
    }
    Some(Span { cell, start, end: start + graph.duration(cell, costs), waited_for })
}
