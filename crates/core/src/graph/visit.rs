//! petgraph's visit traits over the flat arrays.

use petgraph::visit::{
    GraphBase, GraphProp, IntoNeighbors, IntoNeighborsDirected, IntoNodeIdentifiers, NodeCompactIndexable,
    NodeCount, NodeIndexable, Visitable,
};
use petgraph::{Directed, Direction};
use std::collections::HashSet;

use super::Graph;
use crate::{Action, Cell, Kind, Position, Stage};

impl Graph<'_> {
    /// The cells that must end before the one at `at` starts.
    fn predecessors(&self, at: Position) -> Vec<Position> {
        let before = at.before();
        distinct(self.inputs(at).map(|input| input.at).chain(before))
    }

    /// Whatever needs an action has its micro-batch and is at most one stage away, so those are asked.
    fn successors(&self, at: Position) -> Vec<Position> {
        let nearby = self.cell(at).into_iter().flat_map(Cell::actions).flat_map(|action| {
            let stages = (action.stage.0.saturating_sub(1)..=action.stage.0 + 1).map(Stage);
            stages.flat_map(move |stage| Kind::ALL.iter().map(move |&kind| Action { stage, kind, ..action }))
        });
        let needing = nearby.filter_map(|action| self.find(action));
        let needing = needing.filter(|&other| self.inputs(other).any(|input| input.at == at));
        let after = Position { index: at.index.saturating_add(1), ..at };
        distinct(needing.chain(self.cell(after).map(|_| after)))
    }
}

fn distinct(positions: impl Iterator<Item = Position>) -> Vec<Position> {
    let mut positions: Vec<_> = positions.collect();
    positions.sort_unstable();
    positions.dedup();
    positions
}

impl GraphBase for Graph<'_> {
    type NodeId = Position;
    type EdgeId = (Position, Position);
}

impl GraphProp for Graph<'_> {
    type EdgeType = Directed;
}

impl NodeCount for Graph<'_> {
    fn node_count(&self) -> usize {
        self.nodes.len()
    }
}

impl NodeIndexable for Graph<'_> {
    fn node_bound(&self) -> usize {
        self.nodes.len()
    }

    fn to_index(&self, at: Position) -> usize {
        self.number(at)
    }

    fn from_index(&self, number: usize) -> Position {
        self.position(number)
    }
}

impl NodeCompactIndexable for Graph<'_> {}

impl Visitable for Graph<'_> {
    type Map = HashSet<Position>;

    fn visit_map(&self) -> Self::Map {
        HashSet::with_capacity(self.nodes.len())
    }

    fn reset_map(&self, map: &mut Self::Map) {
        map.clear();
    }
}

impl<'g> IntoNodeIdentifiers for &'g Graph<'_> {
    type NodeIdentifiers = Box<dyn Iterator<Item = Position> + 'g>;

    fn node_identifiers(self) -> Self::NodeIdentifiers {
        Box::new(self.positions())
    }
}

impl IntoNeighbors for &Graph<'_> {
    type Neighbors = std::vec::IntoIter<Position>;

    fn neighbors(self, at: Position) -> Self::Neighbors {
        self.successors(at).into_iter()
    }
}

impl IntoNeighborsDirected for &Graph<'_> {
    type NeighborsDirected = std::vec::IntoIter<Position>;

    fn neighbors_directed(self, at: Position, direction: Direction) -> Self::NeighborsDirected {
        match direction {
            Direction::Outgoing => self.successors(at).into_iter(),
            Direction::Incoming => self.predecessors(at).into_iter(),
        }
    }
}
