//! The graph as Graphviz text.

use petgraph::dot::{Config, Dot};
use petgraph::graph::{DiGraph, EdgeReference, NodeIndex};

use super::Graph;
use crate::{Cell, Position};

/// Why one cell follows another.
#[derive(Clone, Copy, Debug)]
enum Edge {
    /// It is next on its rank.
    Order,
    /// It needs the other's result.
    Data,
}

impl Edge {
    fn attributes(self) -> &'static str {
        match self {
            // The weight keeps each rank on one straight line.
            Edge::Order => "color = gray60 weight = 100 ",
            Edge::Data => "color = black ",
        }
    }
}

impl Graph<'_> {
    /// The graph in Graphviz's DOT language: a line of boxes for each rank, joined in grey, and a black
    /// arrow for each other dependency.
    pub fn to_dot(&self) -> String {
        let mut drawn = DiGraph::<(Position, Cell), Edge>::new();
        for node in self.positions().filter_map(|at| Some((at, self.cell(at)?))) {
            drawn.add_node(node);
        }
        let node = |at| NodeIndex::new(self.number(at));
        for at in self.positions() {
            let before = at.before();
            if let Some(before) = before {
                drawn.add_edge(node(before), node(at), Edge::Order);
            }
            for input in self.inputs(at).filter(|input| Some(input.at) != before) {
                drawn.update_edge(node(input.at), node(at), Edge::Data);
            }
        }
        let edge = |_, edge: EdgeReference<Edge>| edge.weight().attributes().to_owned();
        let node = |_, (_, (at, cell)): (_, &(Position, Cell))| {
            format!("label = \"{cell}\" group = rank{} ", at.rank)
        };
        let bare = [Config::NodeNoLabel, Config::EdgeNoLabel, Config::GraphContentOnly];
        let body = Dot::with_attr_getters(&drawn, &bare, &edge, &node);
        format!("digraph schedule {{\n    rankdir = LR\n    node [ shape = box ]\n{body:?}}}\n")
    }
}
