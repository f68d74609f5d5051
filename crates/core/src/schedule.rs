//! A schedule: one list of cells for each rank.

use crate::packed::{KindSet, Packed, split_cell};
use crate::rows::Rows;
use crate::{Action, Cell, Kind, Placement, Rank, Recompute, Stage, StageCosts};

/// The most actions in one schedule. An overlapped pair counts as two.
pub const MAX_ACTIONS: u64 = 100_000_000;

/// The most stages in one schedule, and the most ranks.
pub const MAX_STAGES: u32 = 65_536;

/// A schedule that is empty or past a limit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SizeError {
    /// There are no actions or no micro-batches.
    #[error("the schedule has no actions")]
    Empty,
    /// More stages or ranks than [`MAX_STAGES`].
    #[error("{0} stages or ranks are more than the limit of {MAX_STAGES}")]
    TooManyStages(u64),
    /// More actions than the limit.
    #[error("{actions} actions are more than the limit of {limit}")]
    TooManyActions {
        /// How many the schedule has, or would have if it were complete.
        actions: u64,
        /// [`MAX_ACTIONS`], or [`MAX_TIMELINE_ACTIONS`](crate::MAX_TIMELINE_ACTIONS) for a timeline.
        limit: u64,
    },
}

impl SizeError {
    pub(crate) fn check_actions(actions: u64, limit: u64) -> Result<(), Self> {
        if actions > limit { Err(Self::TooManyActions { actions, limit }) } else { Ok(()) }
    }

    pub(crate) fn check_stages(stages: u64) -> Result<(), Self> {
        if stages > MAX_STAGES.into() { Err(Self::TooManyStages(stages)) } else { Ok(()) }
    }
}

/// Where a cell is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// The row.
    pub rank: Rank,
    /// The cell's place in the row, from 0. A pair is one cell.
    pub index: u32,
}

impl Position {
    /// The cell before this one on its rank.
    pub(crate) fn before(self) -> Option<Self> {
        self.index.checked_sub(1).map(|index| Self { index, ..self })
    }
}

/// What each rank does in one step, in order. It is not known to run until an executor has run it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    rows: Rows,
    /// The stages that appear in each row, ascending.
    held: Vec<Vec<Stage>>,
    placement: Placement,
    stages: u32,
    microbatches: u32,
    recompute: Recompute,
}

impl Schedule {
    /// A schedule from one list of [`Action`]s or [`Cell`]s for each rank. A stage lies where it appears.
    ///
    /// ```
    /// # use pipeplan_core::{Cell, Placement, Schedule};
    /// let rows = ["0F0 0B0", "1F0 1B0"].map(|row| row.split(' ').map(|cell| cell.parse::<Cell>().unwrap()));
    /// assert_eq!(Schedule::new(rows, 1).unwrap().placement(), Placement::Linear);
    /// ```
    pub fn new<Row>(rows: impl IntoIterator<Item = Row>, microbatches: u32) -> Result<Self, SizeError>
    where
        Row: IntoIterator<Item: Into<Cell>>,
    {
        let mut packed = Rows::default();
        for row in rows {
            SizeError::check_stages(packed.len() as u64 + 1)?;
            pack_row(row.into_iter().map(Into::into), &mut packed)?;
        }
        if packed.entry_count() == 0 || microbatches == 0 {
            return Err(SizeError::Empty);
        }
        let held = (0..packed.len()).map(|row| stages_in(packed.get(row))).collect();
        let early = packed.kinds.has(Kind::Recompute);
        let recompute = if early { Recompute::ByDefault } else { Recompute::OnRequest };
        let schedule = Self::assemble(packed, held, microbatches, recompute);
        SizeError::check_actions(u64::from(schedule.stages) * u64::from(microbatches), MAX_ACTIONS)?;
        Ok(schedule)
    }

    /// For generators, which know their placement and have checked their size.
    pub(crate) fn assemble(
        rows: Rows,
        held: Vec<Vec<Stage>>,
        microbatches: u32,
        recompute: Recompute,
    ) -> Self {
        let stages = held.iter().flatten().map(|stage| stage.0 + 1).max().unwrap_or(0);
        Self { rows, placement: Placement::recognise(&held), held, stages, microbatches, recompute }
    }

    /// The number of ranks, `pp`.
    pub fn ranks(&self) -> u32 {
        self.rows.len() as u32
    }

    /// The number of slices that the model is cut into.
    pub fn stages(&self) -> u32 {
        self.stages
    }

    /// The number of micro-batches in a step.
    pub fn microbatches(&self) -> u32 {
        self.microbatches
    }

    /// The most stages on one rank.
    pub fn chunks(&self) -> u32 {
        self.held.iter().map(Vec::len).max().unwrap_or(0) as u32
    }

    /// The number of actions. A pair counts as two.
    pub fn action_count(&self) -> u64 {
        self.rows.entry_count() as u64
    }

    /// The pattern in which the stages lie on the ranks.
    pub fn placement(&self) -> Placement {
        self.placement
    }

    /// The stages on `rank`, ascending.
    pub fn stages_on(&self, rank: Rank) -> &[Stage] {
        self.held.get(rank.index()).map_or(&[], Vec::as_slice)
    }

    /// The ranks that hold `stage`: one, or two in a bidirectional schedule.
    pub fn ranks_of(&self, stage: Stage) -> impl Iterator<Item = Rank> {
        self.all_ranks().filter(move |&rank| self.stages_on(rank).binary_search(&stage).is_ok())
    }

    /// The cells of `rank`, in order.
    pub fn cells(&self, rank: Rank) -> impl Iterator<Item = Cell> + Clone {
        let mut row = self.row(rank);
        std::iter::from_fn(move || {
            let (cell, rest) = split_cell(row)?;
            row = rest;
            Some(cell)
        })
    }

    /// The actions of `rank`, in order, with each pair taken apart.
    pub fn actions(&self, rank: Rank) -> impl DoubleEndedIterator<Item = Action> + ExactSizeIterator + Clone {
        self.row(rank).iter().map(|entry| entry.action())
    }

    /// Whether any action is of this kind.
    pub fn uses(&self, kind: Kind) -> bool {
        self.rows.kinds.has(kind)
    }

    /// False for a forward-only schedule.
    pub fn trains(&self) -> bool {
        [Kind::Backward, Kind::Input, Kind::Weight, Kind::Recompute].into_iter().any(|kind| self.uses(kind))
    }

    /// How the schedule treats recomputation. The executor applies its override by itself.
    pub fn recompute(&self) -> Recompute {
        self.recompute
    }

    /// The share that `stage` recomputes when `requested` is asked for.
    pub fn recompute_share(&self, stage: Stage, requested: f64) -> f64 {
        if self.recompute.spares_last_stage() && stage.0 == self.stages - 1 { 0.0 } else { requested }
    }

    /// The costs of `stage` with the share that it really recomputes.
    #[inline]
    pub(crate) fn as_run(&self, stage: Stage, costs: StageCosts) -> StageCosts {
        StageCosts { recompute: self.recompute_share(stage, costs.recompute), ..costs }
    }

    /// The first forward of the last stage that follows one of a later micro-batch, or `None` if they
    /// ascend. PyTorch stores losses in the order they run and fetches them by id, so it needs `None`.
    pub fn descending_last_forward(&self) -> Option<(Position, Action)> {
        let last = Stage(self.stages - 1);
        self.ranks_of(last).find_map(|rank| {
            let mut highest = None;
            self.located(rank)
                .filter(|(_, action)| action.stage == last && action.kind == Kind::Forward)
                .find(|(_, action)| highest.replace(action.microbatch) > Some(action.microbatch))
        })
    }

    /// The actions of `rank`, each with the position of its cell.
    pub fn located(&self, rank: Rank) -> impl Iterator<Item = (Position, Action)> {
        let cells = self.cells(rank).zip(0..);
        cells.flat_map(move |(cell, index)| {
            cell.actions().map(move |action| (Position { rank, index }, action))
        })
    }

    /// Every action with the position of its cell, row after row.
    pub fn all_located(&self) -> impl Iterator<Item = (Position, Action)> {
        self.all_ranks().flat_map(|rank| self.located(rank))
    }

    /// The part of 1/pp of the model that one stage is.
    pub(crate) fn stage_share(&self) -> f64 {
        f64::from(self.ranks()) / f64::from(self.stages)
    }

    pub(crate) fn row(&self, rank: Rank) -> &[Packed] {
        self.rows.get(rank.index())
    }

    /// See [`Rows::outline`].
    pub(crate) fn outline(&self, rank: Rank) -> impl Iterator<Item = (&[Packed], usize)> {
        self.rows.outline(rank.index())
    }

    pub(crate) fn all_ranks(&self) -> impl Iterator<Item = Rank> + use<> {
        (0..self.ranks()).map(Rank)
    }

    pub(crate) fn kinds(&self) -> KindSet {
        self.rows.kinds
    }

    pub(crate) fn has_pairs(&self) -> bool {
        self.rows.pairs
    }

    /// Whether it has no sends, receives or other actions that take no time.
    pub(crate) fn only_computes(&self) -> bool {
        self.kinds().iter().all(Kind::is_compute)
    }
}

fn pack_row(cells: impl Iterator<Item = Cell>, rows: &mut Rows) -> Result<(), SizeError> {
    for cell in cells {
        for action in cell.actions() {
            SizeError::check_stages(u64::from(action.stage.0) + 1)?;
        }
        match cell {
            Cell::Single(action) => rows.push(action.into()),
            Cell::Pair(first, second) => {
                rows.push(Packed::from(first).opening_pair());
                rows.push(second.into());
            }
        }
        SizeError::check_actions(rows.entry_count() as u64, MAX_ACTIONS)?;
    }
    rows.finish_row();
    Ok(())
}

fn stages_in(row: &[Packed]) -> Vec<Stage> {
    let mut stages = Vec::new();
    for stage in row.iter().map(|entry| entry.stage()) {
        if let Err(place) = stages.binary_search(&stage) {
            stages.insert(place, stage);
        }
    }
    stages
}
