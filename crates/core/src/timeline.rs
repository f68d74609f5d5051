//! When each cell runs, and why not sooner.

use crate::memory::{self, Peaks, Swing};
use crate::summary::{MILESTONES, Reading, milestones};
use crate::{
    Action, Bytes, Cell, Costs, Deadlock, Graph, Kind, Position, Rank, RankSummary, Schedule, Sends,
    SizeError, Summary, Time,
};

/// The most actions in a schedule for which a [`Timeline`] is made.
pub const MAX_TIMELINE_ACTIONS: u64 = 10_000_000;

/// One cell on the time axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// What runs.
    pub cell: Cell,
    /// When it starts.
    pub start: Time,
    /// When it ends. Communication actions end as they start.
    pub end: Time,
    /// The cell that decided its start: the input from another rank that came last, if the rank stood idle
    /// for it, or else the cell before it. `None` if it waited for nothing.
    pub waited_for: Option<Position>,
}

/// The start and end of every cell of one step, simulated or measured.
#[derive(Clone, Debug, PartialEq)]
pub struct Timeline {
    schedule: Schedule,
    costs: Costs,
    lanes: Vec<Vec<Span>>,
    summary: Summary,
    deadlock: Option<Deadlock>,
}

impl Timeline {
    pub(crate) fn new(
        graph: &Graph,
        costs: &Costs,
        lanes: Vec<Vec<Span>>,
        deadlock: Option<Deadlock>,
    ) -> Self {
        let peaks = Peaks::new(graph.schedule(), costs);
        let ranks = graph.schedule().all_ranks().zip(&lanes);
        let summary =
            Summary::new(ranks.map(|(rank, spans)| summarise(graph, &peaks, rank, spans)).collect());
        Self { schedule: graph.schedule().clone(), costs: costs.clone(), lanes, summary, deadlock }
    }

    /// A timeline from measured `(cell, start, end)` spans, one list for each rank in the order they ran.
    ///
    /// The order is not validated, and times are taken as they are, with the step starting at 0.
    pub fn measured(rows: &[Vec<(Cell, Time, Time)>], microbatches: u32) -> Result<Self, SizeError> {
        let schedule = Schedule::new(rows.iter().map(|row| row.iter().map(|span| span.0)), microbatches)?;
        SizeError::check_actions(schedule.action_count(), MAX_TIMELINE_ACTIONS)?;
        let (graph, _) = Graph::index(&schedule, Sends::Buffered);
        let times = |at: Position| rows[at.rank.index()][at.index as usize];
        let mut lanes = vec![Vec::new(); rows.len()];
        for at in graph.positions() {
            let (cell, start, end) = times(at);
            let before = at.before();
            // Ranks' clocks are skewed, so only what started sooner can be a cause; that rules out loops.
            let remote = graph.inputs(at).map(|input| input.at).filter(|input| input.rank != at.rank);
            let causes = remote.filter(|&input| times(input).1 < start).chain(before);
            let waited_for = causes.max_by_key(|&cause| times(cause).2);
            lanes[at.rank.index()].push(Span { cell, start, end: end.max(start), waited_for });
        }
        Ok(Self::new(&graph, &Costs::new(Vec::new()), lanes, None))
    }

    /// The schedule that ran.
    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// The figures of the step; after a deadlock, of the part that ran.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The costs that it ran under. A measured timeline has no stages in them.
    pub fn costs(&self) -> &Costs {
        &self.costs
    }

    /// Where the ranks stand, if the step did not finish.
    pub fn deadlock(&self) -> Option<&Deadlock> {
        self.deadlock.as_ref()
    }

    /// The spans of `rank`, in order. A span's place is the `index` of its [`Position`].
    pub fn spans(&self, rank: Rank) -> &[Span] {
        self.lanes.get(rank.index()).map_or(&[], Vec::as_slice)
    }

    /// The span at a position, if it ran.
    pub fn span(&self, at: Position) -> Option<&Span> {
        self.spans(at.rank).get(at.index as usize)
    }

    /// The chain of cells, first to last, in which each decided the start of the next and the last ends the step.
    pub fn critical_path(&self) -> Vec<Position> {
        let ends = (0..).zip(&self.lanes).filter_map(|(rank, lane)| {
            let index = lane.iter().rposition(|span| span.cell.first().kind.is_compute())?;
            Some((lane[index].end, Position { rank: Rank(rank), index: index as u32 }))
        });
        let last = ends.min_by_key(|&(end, at)| (std::cmp::Reverse(end), at)).map(|(_, at)| at);
        let causes = std::iter::successors(last, |&at| self.span(at)?.waited_for);
        let mut path: Vec<_> = causes.take(self.lanes.iter().map(Vec::len).sum()).collect();
        path.reverse();
        path
    }

    /// The activations on `rank` as a step function: each level holds from its time until the next, from 0.
    pub fn activations(&self, rank: Rank) -> Vec<(Time, f64)> {
        let (trains, share) = (self.schedule.trains(), self.schedule.stage_share());
        let levels = self.levels(rank, |action| Swing::of_activations(action, &self.costs, trains));
        levels.into_iter().map(|(time, parts)| (time, memory::in_microbatches(parts, share))).collect()
    }

    /// The bytes held on `rank`, in the same form, by the stages' [`HeldBytes`](crate::HeldBytes).
    pub fn held_bytes(&self, rank: Rank) -> Vec<(Time, Bytes)> {
        let trains = self.schedule.trains();
        let early = self.schedule.actions(rank).filter(|action| action.kind == Kind::Recompute);
        let early: std::collections::HashSet<Action> = early.collect();
        let levels = self.levels(rank, |action| {
            Swing::of_bytes(action, &self.costs, early.contains(&action.with_kind(Kind::Recompute)), trains)
        });
        levels.into_iter().map(|(time, level)| (time, memory::to_bytes(level))).collect()
    }

    fn levels(&self, rank: Rank, swing: impl Fn(Action) -> Swing) -> Vec<(Time, i128)> {
        let (mut levels, mut level) = (Vec::<(Time, i128)>::new(), 0);
        for span in self.spans(rank) {
            let Swing { at_start, at_end } = Swing::of_cell(span.cell, &swing);
            for (time, change) in [(span.start, at_start), (span.end, at_end)] {
                level += change;
                if change != 0 {
                    levels.pop_if(|last| last.0 == time);
                    levels.push((time, level));
                }
            }
        }
        levels
    }
}

/// The figures of `rank` from the spans that it ran.
fn summarise(graph: &Graph, peaks: &Peaks, rank: Rank, spans: &[Span]) -> RankSummary {
    let width = |span: &Span| span.cell.actions().count();
    let row = &graph.schedule().row(rank)[..spans.iter().map(width).sum()];
    let milestones = milestones(row, graph.schedule().trains());
    let (mut readings, mut now, mut ran) = ([Reading::default(); MILESTONES], Reading::default(), 0);
    for span in spans {
        if span.cell.actions().any(|action| action.kind.is_compute()) {
            now = Reading { clock: now.clock.max(span.end), busy: now.busy + (span.end - span.start) };
        }
        ran += width(span);
        for (reading, _) in readings.iter_mut().zip(milestones).filter(|&(_, milestone)| milestone == ran) {
            *reading = now;
        }
    }
    RankSummary::new(
        readings,
        peaks.activations(row, [(row, 1)].into_iter()),
        peaks.bytes(row, |action| graph.rebuilt(action)),
    )
}
