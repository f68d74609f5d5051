//! Finds the cell of each action, and from that what each cell needs.

use super::needs::{self, Route, Sends};
use crate::packed::split_cell;
use crate::{Action, Cell, Costs, Defect, Defects, Kind, Position, Rank, Schedule, Stage, Time};

/// Something that a cell needs, besides the cell before it on its rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Input {
    /// The action that must have ended.
    pub action: Action,
    /// Where it is.
    pub at: Position,
    /// If data crosses between ranks here, the lower of the two stages; its `comm` is the delay.
    pub boundary: Option<Stage>,
}

impl Input {
    /// The time from the end of the action until its result can be used.
    pub fn delay(&self, costs: &Costs) -> Time {
        self.boundary.and_then(|stage| costs.stages.get(stage.index())).map_or(Time::ZERO, |stage| stage.comm)
    }
}

/// A schedule's cells and what each needs. It has every action once, but may still hold a cycle.
///
/// `&Graph` implements petgraph's visit traits. Nodes are [`Position`]s, and an edge runs from a cell to the
/// next on its rank and to each cell that needs it.
#[derive(Clone, Debug)]
pub struct Graph<'a> {
    pub(super) schedule: &'a Schedule,
    pub(super) sends: Sends,
    pub(super) route: Route,
    /// The number of each rank's first cell, then the number of cells.
    row_starts: Vec<u32>,
    /// For each cell, its rank and its offset in that rank's packed row.
    pub(super) nodes: Vec<(Rank, u32)>,
    /// For each kind in use, by stage and micro-batch: the cell's number plus one, or 0.
    pub(super) homes: Vec<Vec<u32>>,
}

impl<'a> Graph<'a> {
    /// Indexes whatever is there, leaving out actions that are out of range or repeated.
    pub(crate) fn index(schedule: &'a Schedule, sends: Sends) -> (Self, Defects) {
        let nodes = Vec::with_capacity(schedule.action_count() as usize);
        let homes = vec![Vec::new(); Kind::ALL.len()];
        let mut graph =
            Self { schedule, sends, route: Route::of(schedule), row_starts: vec![0], nodes, homes };
        let mut defects = Defects::default();
        for rank in schedule.all_ranks() {
            let mut offset = 0;
            for (cell, index) in schedule.cells(rank).zip(0..) {
                graph.nodes.push((rank, offset));
                for action in cell.actions() {
                    offset += 1;
                    graph
                        .register(action, Position { rank, index })
                        .unwrap_or_else(|defect| defects.push(defect));
                }
            }
            graph.row_starts.push(graph.nodes.len() as u32);
        }
        (graph, defects)
    }

    fn register(&mut self, action: Action, at: Position) -> Result<(), Defect> {
        let microbatches = self.schedule.microbatches();
        if !action.kind.has_microbatch() {
            return Ok(());
        }
        let slot = self.slot(action).ok_or(Defect::OutOfRange { at, action, microbatches })?;
        let rivals = needs::rivals(action.kind).iter().map(|&kind| action.with_kind(kind));
        for first in std::iter::once(action).chain(rivals) {
            if let Some(first_at) = self.find(first) {
                return Err(Defect::Repeated { at, action, first, first_at });
            }
        }
        let homes = &mut self.homes[action.kind as usize];
        if homes.is_empty() {
            *homes = vec![0; self.schedule.stages() as usize * microbatches as usize];
        }
        homes[slot] = self.nodes.len() as u32;
        Ok(())
    }

    fn slot(&self, action: Action) -> Option<usize> {
        let microbatches = self.schedule.microbatches();
        (action.microbatch.0 < microbatches && action.stage.0 < self.schedule.stages())
            .then(|| action.stage.index() * microbatches as usize + action.microbatch.index())
    }

    /// The schedule behind the graph.
    pub fn schedule(&self) -> &'a Schedule {
        self.schedule
    }

    /// The cell that holds `action`. Kinds without a micro-batch may repeat, and are not indexed.
    #[inline]
    pub fn find(&self, action: Action) -> Option<Position> {
        if !self.schedule.uses(action.kind) {
            return None;
        }
        let node = self.homes[action.kind as usize].get(self.slot(action)?)?.checked_sub(1)?;
        Some(self.position(node as usize))
    }

    /// The cell at a position.
    pub fn cell(&self, at: Position) -> Option<Cell> {
        if at.index >= self.row_len(at.rank) {
            return None;
        }
        let (_, offset) = self.nodes[self.number(at)];
        split_cell(&self.schedule.row(at.rank)[offset as usize..]).map(|(cell, _)| cell)
    }

    /// What the cell at `at` needs, besides the cell before it on its rank.
    pub fn inputs(&self, at: Position) -> impl Iterator<Item = Input> {
        let actions = self.cell(at).into_iter().flat_map(Cell::actions);
        actions.flat_map(move |action| self.inputs_of(action, at.rank))
    }

    /// What `action` on `rank` needs.
    pub(crate) fn inputs_of(&self, action: Action, rank: Rank) -> impl Iterator<Item = Input> {
        let [data, receive] = self.outside_inputs(action, rank);
        let own =
            needs::own_inputs(action.kind).iter().filter_map(move |&kind| self.input(action.with_kind(kind)));
        data.into_iter().chain(own).chain(receive)
    }

    /// What `action` on `rank` needs of other stages: their result, and the receive for its send.
    #[inline]
    pub(crate) fn outside_inputs(&self, action: Action, rank: Rank) -> [Option<Input>; 2] {
        let data = self.route.source(action.stage, action.kind).and_then(|(stage, kinds)| {
            let source = kinds.iter().find_map(|&kind| self.input(Action { stage, kind, ..action }))?;
            Some(Input { boundary: (source.at.rank != rank).then_some(stage.min(action.stage)), ..source })
        });
        let send = needs::awaited_send(action.kind, self.sends);
        [data, send.and_then(|send| self.input(action.with_kind(send).partner()?))]
    }

    #[inline]
    fn input(&self, action: Action) -> Option<Input> {
        self.find(action).map(|at| Input { action, at, boundary: None })
    }

    /// Whether the stage and micro-batch of `action` have an `R`.
    pub(crate) fn rebuilt(&self, action: Action) -> bool {
        self.find(action.with_kind(Kind::Recompute)).is_some()
    }

    pub(crate) fn row_len(&self, rank: Rank) -> u32 {
        match self.row_starts.get(rank.index()..) {
            Some([start, end, ..]) => end - start,
            _ => 0,
        }
    }

    /// The cell's place among all cells, row after row.
    pub(crate) fn number(&self, at: Position) -> usize {
        (self.row_starts[at.rank.index()] + at.index) as usize
    }

    pub(super) fn position(&self, number: usize) -> Position {
        let (rank, _) = self.nodes[number];
        Position { rank, index: number as u32 - self.row_starts[rank.index()] }
    }

    /// Every cell's position, row after row.
    pub(crate) fn positions(&self) -> impl Iterator<Item = Position> {
        (0..self.nodes.len()).map(|number| self.position(number))
    }
}
