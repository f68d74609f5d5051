//! Replacements of bytes, and the lines around them.

use std::ops::Range;
use std::sync::Arc;

use pipeplan_diagnostics::Source;

pub(super) const BLANKS: [char; 2] = [' ', '\t'];

/// One way to make an edit: replacements in one file.
#[derive(Clone, Debug)]
pub struct Splices {
    /// The file.
    pub source: Arc<Source>,
    /// The bytes that go, and the text in their place. The first is the one to show.
    pub parts: Vec<(Range<usize>, String)>,
}

impl Splices {
    pub(super) fn replace(source: &Arc<Source>, bytes: Range<usize>, text: impl Into<String>) -> Self {
        Self { source: source.clone(), parts: vec![] }.and(bytes, text)
    }

    pub(super) fn insert(source: &Arc<Source>, at: usize, text: impl Into<String>) -> Self {
        Self::replace(source, at..at, text)
    }

    pub(super) fn delete(source: &Arc<Source>, bytes: Range<usize>) -> Self {
        Self::replace(source, bytes, "")
    }

    /// Adds lines after the one that holds `at`.
    pub(super) fn lines_after(source: &Arc<Source>, at: usize, lines: &str) -> Self {
        Self::insert(source, line_end(source.text(), at), format!("\n{lines}"))
    }

    /// Adds a line before the one that holds `at`, indented alike.
    pub(super) fn line_before(source: &Arc<Source>, at: usize, line: &str) -> Self {
        let text = source.text();
        Self::insert(source, line_start(text, at), format!("{}{line}\n", indent(text, at)))
    }

    /// Removes the lines that hold these bytes.
    pub(super) fn delete_lines(source: &Arc<Source>, bytes: Range<usize>) -> Self {
        let text = source.text();
        let end = text[bytes.end..].find('\n').map_or(text.len(), |length| bytes.end + length + 1);
        Self::delete(source, line_start(text, bytes.start)..end)
    }

    /// One more replacement, whose new lines end as the file's do.
    pub(super) fn and(mut self, bytes: Range<usize>, text: impl Into<String>) -> Self {
        let first_line = self.source.text().split_inclusive('\n').next().unwrap_or_default();
        let text = text.into();
        self.parts
            .push((bytes, if first_line.ends_with("\r\n") { text.replace('\n', "\r\n") } else { text }));
        self
    }

    /// The replacements in the order of the text. Of two at one place, the later comes first.
    pub fn in_order(&self) -> Vec<&(Range<usize>, String)> {
        let mut parts: Vec<_> = self.parts.iter().rev().collect();
        parts.sort_by_key(|(bytes, _)| bytes.start);
        parts
    }

    /// The file's text afterwards. None if two replacements overlap.
    pub fn applied(&self) -> Option<String> {
        let (old, mut new, mut done) = (self.source.text(), String::new(), 0);
        for (bytes, text) in self.in_order() {
            new.extend([old.get(done..bytes.start)?, text]);
            done = bytes.end;
        }
        Some(new + old.get(done..)?)
    }
}

pub(super) fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

pub(super) fn line_end(text: &str, at: usize) -> usize {
    text[at..].find(['\r', '\n']).map_or(text.len(), |length| at + length)
}

/// The line up to `at`.
pub(super) fn before(text: &str, at: usize) -> &str {
    &text[line_start(text, at)..at]
}

/// The line from `at` on, without the blanks around it.
pub(super) fn after(text: &str, at: usize) -> &str {
    text[at..line_end(text, at)].trim()
}

pub(super) fn indent(text: &str, at: usize) -> &str {
    let start = line_start(text, at);
    &text[start..skip(text, start, &BLANKS)]
}

pub(super) fn starts_line(text: &str, at: usize) -> bool {
    before(text, at).trim().is_empty()
}

/// The first place from `at` on that holds none of these.
pub(super) fn skip(text: &str, at: usize, characters: &[char]) -> usize {
    text.len() - text[at..].trim_start_matches(characters).len()
}

/// Where the run of these that ends at `at` starts.
pub(super) fn skip_back(text: &str, at: usize, characters: &[char]) -> usize {
    text[..at].trim_end_matches(characters).len()
}
