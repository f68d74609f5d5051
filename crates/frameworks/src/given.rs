//! Orders that a job's own files spell out: a schedule file, or the traces of a run.

use std::ops::Range;
use std::sync::Arc;

use pipeplan_core::{Cell, Kind, Position, Rank, Schedule};
use pipeplan_diagnostics::{Source, Span};
use pipeplan_job::Finding;

/// An order read from a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GivenOrder {
    /// The file's name, or `traced` for traces.
    pub name: String,
    /// The order. `None` if `findings` say why there is none.
    pub schedule: Option<Arc<Schedule>>,
    /// What the reader found on the way.
    pub findings: Vec<Finding>,
    /// What PyTorch's loader refuses in the file as it is saved. How bad that is depends on the job's framework.
    pub(crate) as_saved: Option<Finding>,
    /// Where each cell is written.
    pub sheet: Option<Sheet>,
    /// Whether the order is that of [`Documents::measured`](crate::Documents::measured), and so is known to run.
    pub is_traced: bool,
    /// The order with `I` for each `B`, if it has `W` and no `I`. PyTorch 2.5 reads it so.
    pub(crate) b_as_input: Option<Arc<Schedule>>,
}

impl GivenOrder {
    /// An order with no findings and no place.
    pub fn new(name: impl Into<String>, schedule: Option<Schedule>) -> Self {
        Self {
            name: name.into(),
            b_as_input: schedule.as_ref().and_then(b_as_input).map(Arc::new),
            schedule: schedule.map(Arc::new),
            findings: vec![],
            as_saved: None,
            sheet: None,
            is_traced: false,
        }
    }

    /// Underlines a cell, and says where it is before `text`.
    pub(crate) fn label(&self, finding: &mut Finding, at: Position, text: &str) {
        if let Some(sheet) = &self.sheet {
            sheet.label(finding, at, text);
        }
    }
}

fn b_as_input(schedule: &Schedule) -> Option<Schedule> {
    let split = |cell| match cell {
        Cell::Single(action) if action.kind == Kind::Backward => action.with_kind(Kind::Input).into(),
        cell => cell,
    };
    let rows = (0..schedule.ranks()).map(|rank| schedule.cells(Rank(rank)).map(split));
    (schedule.uses(Kind::Weight) && !schedule.uses(Kind::Input))
        .then(|| Schedule::new(rows, schedule.microbatches()).ok())?
}

/// The places of a schedule file's cells.
#[derive(Clone, Debug)]
pub struct Sheet {
    source: Arc<Source>,
    ranks: Vec<Vec<Place>>,
}

/// Where one cell is written.
#[derive(Clone, Debug)]
pub struct Place {
    /// Its bytes in the file.
    pub bytes: Range<u32>,
    /// Its column, from 1, counting empty cells as a spreadsheet does.
    pub column: u32,
}

impl Sheet {
    /// A sheet with a place for each cell of each rank.
    pub fn new(source: Arc<Source>, ranks: Vec<Vec<Place>>) -> Self {
        Self { source, ranks }
    }

    /// Underlines a cell, and says where it is before `text`.
    pub fn label(&self, finding: &mut Finding, at: Position, text: &str) {
        if let Some((span, column)) = self.find(at) {
            let colon = if text.is_empty() { "" } else { ": " };
            finding.label(&span, format!("row {}, cell {column}{colon}{text}", span.position().0));
        }
    }

    /// The first cell that follows a space.
    pub(crate) fn first_indented(&self) -> Option<Position> {
        let is_indented = |place: &Place| self.source.text()[..place.bytes.start as usize].ends_with(' ');
        (0..).zip(&self.ranks).find_map(|(rank, places)| {
            Some(Position { rank: Rank(rank), index: places.iter().position(is_indented)? as u32 })
        })
    }

    fn find(&self, at: Position) -> Option<(Span, u32)> {
        let Place { bytes, column } = self.ranks.get(at.rank.index())?.get(at.index as usize)?;
        Some((self.source.span(bytes.start as usize..bytes.end as usize), *column))
    }
}
