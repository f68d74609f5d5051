//! Explains a stall: what each rank waits for, and the cycle among them.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::cursor::Cursor;
use crate::{Deadlock, Graph, Position, Rank, Wait};

/// `None` if all ranks have finished.
pub(super) fn find(graph: &Graph, cursors: &[Cursor]) -> Option<Deadlock> {
    let done: Vec<u32> = cursors.iter().map(Cursor::cells_run).collect();
    let wait = |(rank, &index): (u32, &u32)| {
        let at = Position { rank: Rank(rank), index };
        let input = graph.inputs(at).find(|input| input.at.index >= done[input.at.rank.index()])?;
        Some(Wait { at, cell: graph.cell(at)?, needs: input.action, needs_at: input.at })
    };
    let by_rank: Vec<Option<Wait>> = (0..).zip(&done).map(wait).collect();
    let waits: Vec<Wait> = by_rank.iter().flatten().copied().collect();
    let waits_for =
        DiGraph::<(), ()>::from_edges(waits.iter().map(|wait| (wait.at.rank.0, wait.needs_at.rank.0)));
    // Each rank waits for one other, so a component with an edge in it is exactly one cycle.
    let cycles = kosaraju_scc(&waits_for).into_iter();
    let cycles = cycles.filter(|ranks| ranks.len() > 1 || waits_for.contains_edge(ranks[0], ranks[0]));
    let (lowest, length) = cycles.filter_map(|ranks| Some((*ranks.iter().min()?, ranks.len()))).min()?;
    let cycle = std::iter::successors(by_rank[lowest.index()], |wait| by_rank[wait.needs_at.rank.index()]);
    Some(Deadlock { cycle: cycle.take(length).collect(), waits })
}
