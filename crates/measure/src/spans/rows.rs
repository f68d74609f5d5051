//! Streams the rows of a span table.

use std::io::Read;
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder, Trim};
use pipeplan_core::Cell;
use pipeplan_diagnostics::Refusal;
use pipeplan_diagnostics::words::list;
use pipeplan_syntax::{Files, stream};

use crate::files::{COLUMNS, column_name, unreadable};
use crate::recording::Interval;

/// The most text that is read for one row.
const MAX_ROW_BYTES: u64 = 1 << 20;

/// The most characters of a bad cell that a message quotes.
const QUOTED: usize = 40;

/// Beyond any clock's reading, in milliseconds.
const LATEST_MS: f64 = 1e15;

pub(super) struct Row {
    pub(super) step: u64,
    pub(super) replica: u64,
    pub(super) rank: u64,
    pub(super) cell: Cell,
    pub(super) span: Interval,
}

/// Shows `visit` every row. An error from `visit` ends the reading, and is reported with the row's line.
pub(super) fn scan(
    files: &Files,
    path: &Path,
    separator: u8,
    mut visit: impl FnMut(Row) -> Result<(), String>,
) -> Result<(), Refusal> {
    let text = stream(files, path).map_err(|error| unreadable(path, error))?.take(MAX_ROW_BYTES);
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All).comment(Some(b'#'));
    let (mut reader, mut record, mut columns) = (builder.from_reader(text), ByteRecord::new(), None);
    let header = || format!("a span table has the columns {}", COLUMNS.join(","));
    loop {
        reader.get_mut().set_limit(MAX_ROW_BYTES);
        let has_row = reader.read_byte_record(&mut record).map_err(|error| unreadable(path, error))?;
        let line = record.position().map_or(0, csv::Position::line);
        let refuse = |problem| Refusal::new(format!("{}:{line}: {problem}", path.display()));
        if reader.get_ref().limit() == 0 {
            return Err(refuse(format!("the row is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20)));
        }
        if !has_row {
            return columns.map(drop).ok_or_else(|| unreadable(path, "it has no header").help(header()));
        }
        // Files that were joined have a header each.
        if record.iter().any(|cell| cell.eq_ignore_ascii_case(b"action")) {
            columns = Some(find_columns(&record).map_err(|problem| refuse(problem).help(header()))?);
        } else if let Some(columns) = columns.filter(|_| !record.as_slice().is_empty()) {
            row(&record, columns, separator).and_then(&mut visit).map_err(refuse)?;
        }
    }
}

/// Where each column is, and how many the header has.
type Columns = ([usize; COLUMNS.len()], usize);

fn find_columns(header: &ByteRecord) -> Result<Columns, String> {
    let names: Vec<String> = header.iter().map(|cell| column_name(&String::from_utf8_lossy(cell))).collect();
    let places = COLUMNS.map(|column| names.iter().position(|name| name == column));
    let absent: Vec<_> =
        COLUMNS.iter().zip(places).filter(|(_, place)| place.is_none()).map(|(name, _)| name).collect();
    match absent.is_empty() {
        true => Ok((places.map(Option::unwrap_or_default), names.len())),
        false => Err(format!("the header lacks {}", list(absent, "and"))),
    }
}

fn row(record: &ByteRecord, (places, width): Columns, separator: u8) -> Result<Row, String> {
    if record.iter().skip(width).any(|cell| !cell.is_empty()) {
        return Err(format!("the row has {} cells, and the header {width}", record.len()));
    }
    let cell = |column: usize| String::from_utf8_lossy(record.get(places[column]).unwrap_or_default());
    let wrong = |column: usize, wanted: &str| match cell(column).chars().take(QUOTED).collect::<String>() {
        text if text.is_empty() => format!("{} is missing", COLUMNS[column]),
        text => format!("{} is `{text}`, but it must be {wanted}", COLUMNS[column]),
    };
    // A spreadsheet puts semicolons between cells where its numbers have a decimal comma.
    let number = |column| match separator {
        b';' => cell(column).replace(',', ".").parse::<f64>().ok(),
        _ => cell(column).parse().ok(),
    };
    let whole = |column| {
        let whole = number(column).filter(|number| *number >= 0.0 && number.fract() == 0.0);
        whole.map(|number| number as u64).ok_or_else(|| wrong(column, "a whole number from 0"))
    };
    let instant = |column| {
        let ms = number(column).filter(|ms| ms.abs() < LATEST_MS);
        ms.map(|ms| (ms * 1e6).round() as i128).ok_or_else(|| wrong(column, "milliseconds, such as 1234.5"))
    };
    let (step, replica, rank) = (whole(0)?, whole(1)?, whole(2)?);
    let action = cell(3).to_ascii_uppercase().parse();
    let action = action.map_err(|_| wrong(3, "a stage, then F, B, I or W, then a micro-batch, as in 2F0"))?;
    let span = Interval { start: instant(4)?, end: instant(5)? };
    if span.end < span.start {
        return Err(wrong(5, "at least start_ms"));
    }
    Ok(Row { step, replica, rank, cell: action, span })
}
