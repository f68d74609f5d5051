//! Reads the lines of a schedule file into one row of cells for each rank.

use std::ops::Range;

use pipeplan_core::{Cell, MAX_STAGES, ParseActionError};

use super::cells::{Field, Line, lines};
use super::extras::{Extra, Seen};
use crate::Place;

/// The most bad cells that are shown.
const SHOWN: usize = 5;

/// No action is longer, even with spaces inside a pair.
const LONGEST_CELL: usize = 200;

/// A cell that is no action.
pub(super) struct BadCell {
    pub(super) bytes: Range<usize>,
    pub(super) column: u32,
    pub(super) error: ParseActionError,
}

#[derive(Default)]
pub(super) struct Rows {
    pub(super) cells: Vec<Vec<Cell>>,
    pub(super) places: Vec<Vec<Place>>,
    /// The first few.
    pub(super) bad: Vec<BadCell>,
    pub(super) bad_count: usize,
    pub(super) seen: Seen,
}

impl Rows {
    /// Stops after more rows than a schedule may have.
    pub(super) fn read(text: &str) -> Self {
        let mut rows = Self::default();
        for line in lines(text) {
            match rows.decoration(line) {
                Some(extras) => rows.seen.note(extras, line.bytes()),
                None if rows.cells.len() > MAX_STAGES as usize => break,
                None => rows.add(line),
            }
        }
        if rows.cells.iter().flatten().all(|cell| cell.first().kind.is_compute()) {
            rows.seen.forget(Extra::EmptyCell);
        }
        rows
    }

    /// Reads cells that are apart already, and writes the text that their places refer to.
    pub(super) fn of_lists(ranks: &[Vec<String>]) -> (String, Self) {
        let (mut text, mut rows) = (String::new(), Self::default());
        for cells in ranks {
            rows.start_row();
            for (column, cell) in (1..).zip(cells) {
                text.extend((column > 1).then_some(','));
                let cell = cell.trim().replace(['\r', '\n'], " ");
                if !cell.is_empty() {
                    rows.add_cell(&Field {
                        text: &cell,
                        start: text.len(),
                        column,
                        separator: None,
                        stray_quotes: false,
                    });
                }
                text += &cell;
            }
            text.push('\n');
        }
        (text, Self { seen: Seen::default(), ..rows })
    }

    /// What a line is, if it is not a rank's row.
    fn decoration(&self, line: Line<'_>) -> Option<Extra> {
        let mut filled = line.fields().filter(|field| !field.text.is_empty());
        match filled.next() {
            None => Some(Extra::EmptyLine),
            Some(first) if first.text.starts_with('#') => Some(Extra::Comment),
            Some(first) if self.cells.is_empty() => {
                // A title may well start like an action: `1F1B on 4 ranks`.
                let is_row = parse(first.text).is_ok() || filled.any(|field| starts_like_action(field.text));
                (!is_row && !is_list_of_actions(first.text)).then_some(Extra::Heading)
            }
            Some(_) => None,
        }
    }

    fn start_row(&mut self) {
        self.cells.push(vec![]);
        self.places.push(vec![]);
    }

    fn add(&mut self, line: Line<'_>) {
        let rank = self.cells.len();
        self.start_row();
        for field in line.fields() {
            self.note_dress(&field);
            if field.text.is_empty() {
                self.seen.note(Extra::EmptyCell, field.bytes());
            } else if self.cells[rank].is_empty() && names_rank(field.text, rank) {
                self.seen.note(Extra::RankNames, field.bytes());
            } else {
                self.add_cell(&field);
            }
        }
    }

    fn note_dress(&mut self, field: &Field<'_>) {
        let end = field.bytes().end;
        match field.separator {
            Some(';') => self.seen.note(Extra::Semicolons, end..end + 1),
            Some('\t') => self.seen.note(Extra::Tabs, end..end + 1),
            _ => {}
        }
        if field.stray_quotes {
            self.seen.note(Extra::StrayQuotes, field.bytes());
        }
    }

    /// Adds a cell to the last row.
    fn add_cell(&mut self, field: &Field<'_>) {
        let (rank, bytes, column) = (self.cells.len() - 1, field.bytes(), field.column);
        match parse(field.text) {
            Ok(cell) => {
                self.cells[rank].push(cell);
                self.places[rank].push(Place { bytes: bytes.start as u32..bytes.end as u32, column });
                if has_lower_case(field.text) {
                    self.seen.note(Extra::LowerCase, bytes);
                }
            }
            Err(error) => {
                self.bad_count += 1;
                self.bad.extend((self.bad_count <= SHOWN).then_some(BadCell { bytes, column, error }));
            }
        }
    }
}

fn has_lower_case(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_lowercase())
}

fn parse(text: &str) -> Result<Cell, ParseActionError> {
    match text {
        _ if text.len() > LONGEST_CELL => Err(ParseActionError::NoStage),
        // The error quotes the text, so it comes from the text as written unless only the case was wrong.
        _ if has_lower_case(text) => text.to_ascii_uppercase().parse().or_else(|upper| match upper {
            ParseActionError::TooLarge(_) | ParseActionError::NoMicroBatch(_) => Err(upper),
            _ => text.parse(),
        }),
        _ => text.parse(),
    }
}

fn starts_like_action(text: &str) -> bool {
    let unbracketed = text.trim_start_matches('(');
    let kind = unbracketed.trim_start_matches(|c: char| c.is_ascii_digit());
    kind.len() < unbracketed.len()
        && kind.starts_with(|c: char| "FBIWRSU".contains(c.to_ascii_uppercase()))
        && kind.ends_with(|c: char| c.is_ascii_digit())
}

/// Actions with something other than a separator between them, which make a bad cell and not a title.
pub(super) fn is_list_of_actions(text: &str) -> bool {
    text.split([' ', '|']).filter(|word| !word.is_empty()).take(2).filter(|word| parse(word).is_ok()).count()
        == 2
}

/// `3`, `Rank 3`, `rank_3:` or `GPU3`, in the row of rank 3.
fn names_rank(text: &str, rank: usize) -> bool {
    let text = text.trim_end_matches(':');
    let (word, number) = text.split_at(text.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let word = word.trim_end_matches([' ', '_', '-']);
    number.parse() == Ok(rank)
        && ["", "rank", "pp rank", "gpu", "device"].iter().any(|known| known.eq_ignore_ascii_case(word))
}
