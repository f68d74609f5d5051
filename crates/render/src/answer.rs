//! What the command concluded, which the interactive page shows around its timelines. All of it is plain text.

use serde::Serialize;

/// The words and tables of a result. The default has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Answer {
    /// The first thing on the page.
    pub verdict: Option<Verdict>,
    /// What is wrong, or worth knowing.
    pub findings: Vec<Finding>,
    /// The few numbers that a reader came for.
    pub figures: Vec<KeyFigure>,
    /// The tables above the timelines, such as where the time goes.
    pub tables: Vec<Table>,
    /// The tables under them.
    pub details: Vec<Table>,
}

impl Answer {
    /// Every text that may quote a user's words, to be rewritten in place.
    pub fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let findings =
            self.findings.iter_mut().flat_map(|Finding { message, places, notes, fixes, .. }| {
                let places = places.iter_mut().flat_map(|place| [&mut place.source, &mut place.text]);
                [message].into_iter().chain(places).chain(notes).chain(fixes)
            });
        let tables = self.tables.iter_mut().chain(&mut self.details);
        let cells = tables.flat_map(|table| table.rows.iter_mut().flatten().chain([&mut table.title]));
        self.verdict.iter_mut().map(|verdict| &mut verdict.reason).chain(findings).chain(cells)
    }
}

/// The result in one line.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Verdict {
    /// Its colour.
    pub tone: Tone,
    /// A few words, such as "Does not fit".
    pub headline: String,
    /// What follows them.
    pub reason: String,
}

/// Whether a verdict is good news.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    /// The job runs.
    Good,
    /// It fails, hangs or does not fit.
    Bad,
    /// A question is open.
    Unsure,
}

/// A finding, as it is shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Finding {
    /// `error`, `warning` or `note`.
    pub severity: &'static str,
    /// The id of its rule; empty if it has none.
    pub rule: &'static str,
    /// What is wrong.
    pub message: String,
    /// Where.
    pub places: Vec<Place>,
    /// Why.
    pub notes: Vec<String>,
    /// What would work.
    pub fixes: Vec<String>,
}

/// A place in a file that takes part in a finding.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Place {
    /// The file's name.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The column, in characters from 1.
    pub column: usize,
    /// What is written there.
    pub source: String,
    /// Its part in the finding.
    pub text: String,
}

/// A number with its name.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KeyFigure {
    /// What it is.
    pub name: String,
    /// The number.
    pub value: String,
    /// Small words after it, such as "ms".
    pub unit: String,
}

/// Rows of text.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Table {
    /// A heading; may be empty.
    pub title: String,
    /// The columns' names. If all are empty, the table has no header.
    pub header: Vec<String>,
    /// Which columns are aligned to the right.
    pub numeric: Vec<bool>,
    /// The cells.
    pub rows: Vec<Vec<String>>,
    /// How many more rows there are.
    pub left_out: usize,
}
