//! Splits a schedule file into lines and cells, each with its place.
//!
//! No action holds a comma, a tab, a quote or a line break, and a semicolon only inside a pair's brackets. So every
//! separator that a spreadsheet might choose ends a cell, and there is no dialect to guess. The `csv` crate would need
//! one, and it gives neither a cell's place nor its stray quotes, which findings point at.

use std::ops::Range;

/// One cell, without its padding and quotes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Field<'t> {
    pub(super) text: &'t str,
    /// The offset of `text` in the file.
    pub(super) start: usize,
    /// From 1.
    pub(super) column: u32,
    /// The character that ends it, unless it is the last of its line.
    pub(super) separator: Option<char>,
    /// Whether it has quotes that are not its first and last character, which Python's `csv` keeps.
    pub(super) stray_quotes: bool,
}

impl Field<'_> {
    pub(super) fn bytes(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }
}

/// One line, without its ending.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line<'t> {
    pub(super) text: &'t str,
    pub(super) start: usize,
}

pub(super) fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    text.split_terminator('\n').scan(0, |next, text| {
        let start = *next;
        *next += text.len() + 1;
        Some(Line { text, start })
    })
}

impl<'t> Line<'t> {
    pub(super) fn bytes(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// Every cell, the empty ones too.
    pub(super) fn fields(self) -> impl Iterator<Item = Field<'t>> {
        let mut next = Some(0);
        (1..).map_while(move |column| {
            let from = next?;
            let end = cell_end(&self.text[from..]);
            next = end.map(|(length, _)| from + length + 1);
            let raw = &self.text[from..end.map_or(self.text.len(), |(length, _)| from + length)];
            let is_padding = |c: char| c.is_whitespace() || c == '"';
            let unpadded = raw.trim_start_matches(is_padding);
            let start = self.start + from + raw.len() - unpadded.len();
            let stray_quotes = raw.contains('"') && !(raw.starts_with('"') && raw.matches('"').count() == 2);
            Some(Field {
                text: unpadded.trim_end_matches(is_padding),
                start,
                column,
                separator: end.map(|end| end.1),
                stray_quotes,
            })
        })
    }
}

fn cell_end(text: &str) -> Option<(usize, char)> {
    let mut in_pair = false;
    text.char_indices().find(|&(_, c)| {
        in_pair = (in_pair || c == '(') && c != ')';
        matches!(c, ',' | '\t') || (c == ';' && !in_pair)
    })
}
