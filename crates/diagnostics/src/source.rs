//! Users' files and places in them.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// A text that a user gave, under the name they know it by.
pub struct Source {
    name: String,
    text: String,
    shown: OnceLock<String>,
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.text) == (&other.name, &other.text)
    }
}

impl Eq for Source {}

impl Source {
    /// A shared source.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into(), shown: OnceLock::new() })
    }

    /// The path as the user wrote it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is words that were typed, which are in no file. Their name is in angle brackets.
    pub fn is_command_line(&self) -> bool {
        self.name.starts_with('<')
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The text as a report may show it: of the same length, with its secrets masked.
    pub fn shown(&self) -> &str {
        self.shown.get_or_init(|| crate::secrets::masked(&self.text))
    }

    /// These bytes of the text, cut down to whole characters that exist.
    pub fn span(self: &Arc<Self>, bytes: Range<usize>) -> Span {
        let floor = |at: usize| (0..=at.min(self.text.len())).rfind(|&i| self.text.is_char_boundary(i));
        let start = floor(bytes.start).unwrap_or(0);
        let end = floor(bytes.end).unwrap_or(0).max(start);
        Span { source: Arc::clone(self), bytes: start..end }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A stretch of a source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    source: Arc<Source>,
    bytes: Range<usize>,
}

impl Span {
    /// The source that it lies in.
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// Its byte offsets.
    pub fn bytes(&self) -> Range<usize> {
        self.bytes.clone()
    }

    /// The text that it covers.
    pub fn text(&self) -> &str {
        &self.source.text[self.bytes()]
    }

    /// Line and column of its start, from 1.
    pub fn position(&self) -> (usize, usize) {
        let before = &self.source.text[..self.bytes.start];
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1)
    }
}
