//! PyTorch's schedule CSV, `compute_only` and `compute_comms`: one row of actions for each rank.

mod cells;
mod extras;
mod ids;
mod rows;

use std::path::Path;
use std::sync::Arc;

use crate::rules::given::{ACTION_OUT_OF_RANGE, BAD_CELL};
use pipeplan_core::{Cell, Kind, MAX_STAGES, ParseActionError, Rank, Schedule, SizeError};
use pipeplan_diagnostics::words::did_you_mean;
use pipeplan_diagnostics::{Refusal, Severity, Source};
use pipeplan_job::Finding;
use pipeplan_syntax::{Encoding, Files, load};

use crate::{CsvLoader, GivenOrder, Sheet};
use extras::Extra;
use rows::{BadCell, Rows, is_list_of_actions};

const MAX_BYTES: u64 = 64 << 20;

/// The most characters of a bad cell that a message quotes.
const QUOTED: usize = 40;

pub(crate) fn read(files: &Files, path: &Path) -> Result<GivenOrder, Refusal> {
    let text = load(files, path, MAX_BYTES)?;
    // A finding counts rows by their line feeds, and old Macs end a line with CR alone.
    let source =
        &Source::new(text.source.name(), text.source.text().replace("\r\n", "\n").replace('\r', "\n"));
    let mut rows = Rows::read(source.text());
    if matches!(text.encoding, Encoding::Utf8WithMark | Encoding::Utf16) {
        rows.seen.note(Extra::ByteOrderMark, 0..0);
    }
    order(source, rows)
}

/// A schedule that is in no file. Findings show it as a file with one line for each rank.
pub(crate) fn from_lists(name: &str, ranks: &[Vec<String>]) -> Result<GivenOrder, Refusal> {
    if ranks.iter().flatten().map(|cell| cell.len() as u64 + 1).sum::<u64>() > MAX_BYTES {
        return Err(Refusal::new(format!("{name} is larger than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    let (text, rows) = Rows::of_lists(ranks);
    order(&Source::new(name, text), rows)
}

fn order(source: &Arc<Source>, rows: Rows) -> Result<GivenOrder, Refusal> {
    let too_large = |error: SizeError| Refusal::new(format!("{}: {error}", source.name()));
    if rows.cells.len() > MAX_STAGES as usize {
        return Err(Refusal::new(format!(
            "{} has more rows than the limit of {MAX_STAGES} ranks",
            source.name()
        )));
    }
    if rows.bad_count == 0 && rows.cells.iter().all(Vec::is_empty) {
        let help = "a schedule file has one row for each rank, with cells such as 0F0,0F1,0B0,0B1";
        return Err(Refusal::new(format!("{} holds no actions", source.name())).help(help.to_owned()));
    }
    let sheet = Sheet::new(Arc::clone(source), rows.places);
    let error =
        bad_cells(source, &rows.bad, rows.bad_count).or_else(|| ids::check_stages(&rows.cells, &sheet));
    let microbatches = ids::microbatches(&rows.cells);
    let schedule =
        error.is_none().then(|| Schedule::new(rows.cells, microbatches)).transpose().map_err(too_large)?;
    let mut given = GivenOrder::new(source.name(), schedule);
    given.findings.extend(error);
    given.as_saved = rows.seen.warning(source);
    given.sheet = Some(sheet);
    Ok(given)
}

fn bad_cells(source: &Arc<Source>, shown: &[BadCell], count: usize) -> Option<Finding> {
    let first = shown.first()?;
    let text = &source.text()[first.bytes.clone()];
    let quoted: String =
        text.chars().take(QUOTED).chain((text.chars().count() > QUOTED).then_some('…')).collect();
    let mut finding = match first.error {
        ParseActionError::TooLarge(_) => {
            Finding::new(&ACTION_OUT_OF_RANGE, Severity::Error, format!("`{quoted}` is out of range"))
        }
        _ => Finding::new(&BAD_CELL, Severity::Error, format!("`{quoted}` is not an action")),
    };
    for BadCell { bytes, column, error } in shown {
        let span = source.span(bytes.clone());
        finding.label(&span, format!("row {}, cell {column}: {error}", span.position().0));
    }
    finding.notes.extend(advice(text, &first.error));
    if count > shown.len() {
        finding.note(format!("{} more cells are not actions", count - shown.len()));
    }
    Some(finding)
}

fn advice(cell: &str, error: &ParseActionError) -> Option<String> {
    let advice = match error {
        _ if is_list_of_actions(cell) => {
            "put a comma between actions: PyTorch would read only the first of a cell"
        }
        ParseActionError::TooLarge(_) => "stages and micro-batches are numbered from 0, without gaps",
        ParseActionError::Trailing(_) => "PyTorch would drop the rest of the cell without a word",
        ParseActionError::UnknownKind(kind) if kind.len() > 1 => {
            return did_you_mean(kind, Kind::ALL.iter().map(|kind| kind.symbol()));
        }
        _ => "an action is a stage, then F, B, I or W, then a micro-batch, as in 2F0",
    };
    Some(advice.to_owned())
}

/// A schedule that runs as the file that `loader` takes, or why PyTorch cannot express it.
///
/// The file is `compute_only`, unless the schedule has its own communication.
pub fn schedule_csv(name: &str, schedule: &Schedule, loader: CsvLoader) -> Result<String, Refusal> {
    let late_loss = schedule.descending_last_forward().map(|(_, late)| {
        format!("its last stage runs {late} out of order, and PyTorch fetches losses by position")
    });
    let reasons: Vec<String> =
        loader.obstacles(schedule).into_iter().map(|(reason, _)| reason).chain(late_loss).collect();
    if !reasons.is_empty() {
        return Err(Refusal::new(format!("{loader} cannot express {name}: {}", reasons.join("; "))));
    }
    let row =
        |rank| loader.row(schedule, rank).iter().map(Cell::to_string).collect::<Vec<_>>().join(",") + "\r\n";
    Ok((0..schedule.ranks()).map(Rank).map(row).collect())
}
