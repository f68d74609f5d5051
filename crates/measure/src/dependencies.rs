//! What each cell of a schedule waits for, and a step run again with a time of its own for every cell.

use pipeplan_core::{Cell, CostSpec, Executor, Graph, Position, Rank, RunError, Schedule, Sends};

/// The cells of a schedule are numbered row after row.
pub(crate) struct Dependencies {
    pub(crate) cells: Vec<(Position, Cell)>,
    /// For each cell, the cells on other ranks that it needs. A pair may need two.
    sources: Vec<[Option<usize>; 2]>,
    /// For each cell, a cell on another rank that needs it.
    receivers: Vec<Option<usize>>,
    /// Every cell after those that it needs.
    order: Vec<usize>,
}

/// One cell's times in a replay, in milliseconds.
#[derive(Clone, Copy, Default)]
pub(crate) struct Timing {
    /// From the end of a cell that it needs until that input is there.
    pub(crate) delay: f64,
    /// From the moment at which it can start until it ends.
    pub(crate) length: f64,
}

impl Dependencies {
    /// Fails if the schedule is incomplete or hangs.
    pub(crate) fn of(schedule: &Schedule) -> Result<Self, RunError> {
        let graph = Graph::new(schedule, Sends::Buffered)?;
        let timeline = Executor::new().timeline(schedule, &CostSpec::default().resolve(schedule)?)?;
        let row = |rank| (0..).map(move |index| Position { rank, index }).zip(schedule.cells(rank));
        let cells: Vec<(Position, Cell)> = (0..schedule.ranks()).map(Rank).flat_map(row).collect();
        let sources = |&(at, _): &(Position, Cell)| {
            let remote = graph.inputs(at).filter(|input| input.at.rank != at.rank);
            let mut numbers = remote.map(|input| cells.partition_point(|cell| cell.0 < input.at));
            [numbers.next(), numbers.next()]
        };
        let mut order: Vec<usize> = (0..cells.len()).collect();
        order.sort_by_cached_key(|&cell| timeline.span(cells[cell].0).map(|span| span.start));
        let sources: Vec<[Option<usize>; 2]> = cells.iter().map(sources).collect();
        let mut receivers = vec![None; cells.len()];
        for (cell, sources) in sources.iter().enumerate() {
            sources.iter().flatten().for_each(|&source| receivers[source] = Some(cell));
        }
        Ok(Self { cells, sources, receivers, order })
    }

    pub(crate) fn sources(&self, cell: usize) -> impl Iterator<Item = usize> + use<> {
        self.sources[cell].into_iter().flatten()
    }

    pub(crate) fn receiver(&self, cell: usize) -> Option<usize> {
        self.receivers[cell]
    }

    /// The cell before this one on its rank.
    pub(crate) fn before(&self, cell: usize) -> Option<usize> {
        (self.cells[cell].0.index > 0).then(|| cell - 1)
    }

    pub(crate) fn rank(&self, cell: usize) -> usize {
        self.cells[cell].0.rank.index()
    }

    /// When each cell ends.
    pub(crate) fn ends(&self, timing: impl Fn(usize) -> Timing) -> Vec<f64> {
        let mut ends = vec![0.0; self.cells.len()];
        for &cell in &self.order {
            let Timing { delay, length } = timing(cell);
            let free = self.before(cell).map_or(0.0, |before| ends[before]);
            ends[cell] = self.sources(cell).map(|source| ends[source] + delay).fold(free, f64::max) + length;
        }
        ends
    }

    /// When the last cell ends.
    pub(crate) fn replay(&self, timing: impl Fn(usize) -> Timing) -> f64 {
        self.ends(timing).into_iter().fold(0.0, f64::max)
    }
}
