//! Keeps the start and end of every cell: for a timeline, and for the sends and receives that wait on them.

use super::walk::Observer;
use crate::{Costs, Graph, Input, Position, Rank, Span, Time};

pub(super) struct Recorder<'a> {
    graph: &'a Graph<'a>,
    costs: &'a Costs,
    pub(super) rows: Vec<Vec<Span>>,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(graph: &'a Graph<'a>, costs: &'a Costs) -> Self {
        let row = |rank| Vec::with_capacity(graph.row_len(rank) as usize);
        Self { graph, costs, rows: graph.schedule().all_ranks().map(row).collect() }
    }

    fn next(&self, rank: Rank) -> Position {
        Position { rank, index: self.rows[rank.index()].len() as u32 }
    }

    fn arrival(&self, input: Input) -> Option<Time> {
        let source = self.rows[input.at.rank.index()].get(input.at.index as usize)?;
        Some(source.end + input.delay(self.costs))
    }
}

impl Observer for Recorder<'_> {
    fn transfers_done(&self, rank: Rank) -> Option<Time> {
        if self.graph.schedule().only_computes() {
            return Some(Time::ZERO);
        }
        let mut transfers =
            self.graph.inputs(self.next(rank)).filter(|input| !input.action.kind.is_compute());
        transfers.try_fold(Time::ZERO, |latest, input| Some(latest.max(self.arrival(input)?)))
    }

    fn ran(&mut self, rank: Rank, start: Time, end: Time) {
        let at = self.next(rank);
        let waited_for = if self.rows[rank.index()].last().map_or(Time::ZERO, |span| span.end) < start {
            self.graph.inputs(at).find(|&input| self.arrival(input) == Some(start)).map(|input| input.at)
        } else {
            at.before()
        };
        self.rows[rank.index()].extend(self.graph.cell(at).map(|cell| Span { cell, start, end, waited_for }));
    }
}
