//! Text in which every byte remembers where it was written and whether it is known.

use std::ops::Range;
use std::sync::Arc;

use crate::span::Span;
use crate::unknown::{Known, Unknown};

/// How many words a hole stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Extent {
    /// Any text, which has not been split into words.
    #[default]
    Text,
    /// Not empty and without blanks, like a number.
    OneWord,
    /// Any number of words.
    Words,
}

/// A stretch of text with one origin.
#[derive(Clone, Debug, Default)]
struct Run {
    end: usize,
    written: Option<Span>,
    /// The bytes are those at `written`, so a part of them has a part of the span.
    verbatim: bool,
    assigned: Option<Span>,
    hole: Option<Arc<Unknown>>,
    /// The hole is a variable or argument that nobody gave, as opposed to something computed from one.
    not_given: bool,
    extent: Extent,
    doubt: Option<Arc<Unknown>>,
}

/// A word, value or file of the script. An unknown part reads `‹NAME›`.
#[derive(Clone, Debug, Default)]
pub struct Text {
    string: String,
    runs: Vec<Run>,
}

impl Text {
    fn single(string: String, run: Run) -> Self {
        let runs = if string.is_empty() { vec![] } else { vec![Run { end: string.len(), ..run }] };
        Self { string, runs }
    }

    /// Text that stands in `file` from byte `start` on.
    pub fn verbatim(string: &str, file: usize, start: usize) -> Self {
        let written = Some(Span { file, start, end: start + string.len() });
        Self::single(string.to_owned(), Run { written, verbatim: true, ..Run::default() })
    }

    /// Text that follows from what is `written` there.
    pub fn computed(string: impl Into<String>, written: Option<Span>) -> Self {
        Self::single(string.into(), Run { written, ..Run::default() })
    }

    pub(crate) fn plain(string: impl Into<String>) -> Self {
        Self::computed(string, None)
    }

    pub(crate) fn hole(unknown: Arc<Unknown>) -> Self {
        Self::single(unknown.label(), Run { written: unknown.span, hole: Some(unknown), ..Run::default() })
    }

    pub(crate) fn unknown_word(unknown: Arc<Unknown>) -> Self {
        Self::hole(unknown).with_extent(Extent::Text, Extent::OneWord)
    }

    pub(crate) fn unknown_words(unknown: Arc<Unknown>) -> Self {
        Self::hole(unknown).into_words()
    }

    pub(crate) fn of_number(number: Known<i64>, written: Option<Span>) -> Self {
        number.map_or_else(Self::unknown_word, |number| Self::computed(number.to_string(), written))
    }

    fn with_extent(mut self, old: Extent, new: Extent) -> Self {
        let holes = self.runs.iter_mut().filter(|run| run.hole.is_some() && run.extent == old);
        holes.for_each(|run| run.extent = new);
        self
    }

    /// The text after word splitting, which may have made several words of a hole, or none.
    pub(crate) fn into_words(self) -> Self {
        self.with_extent(Extent::Text, Extent::Words)
    }

    /// The text as a single field, as between quotes or in an assignment.
    pub(crate) fn into_field(self) -> Self {
        self.with_extent(Extent::Words, Extent::Text)
    }

    /// Whether this field may be none or several. A path or a `NAME=VALUE` with an unknown part is one.
    pub fn is_uncounted(&self) -> bool {
        self.doubt().is_some()
            || (self.runs.iter().any(|run| run.extent == Extent::Words) && !self.string.contains(['/', '=']))
    }

    /// Whether it is sure to hold a character, and no blank.
    pub(crate) fn is_one_word(&self) -> bool {
        let is_solid =
            |run: &Run| run.doubt.is_none() && (run.hole.is_none() || run.extent == Extent::OneWord);
        !self.is_empty() && self.runs.iter().all(is_solid) && !self.string.contains(char::is_whitespace)
    }

    /// Whether some part of it is sure to be there.
    pub(crate) fn is_never_empty(&self) -> bool {
        self.runs
            .iter()
            .any(|run| run.doubt.is_none() && (run.hole.is_none() || run.extent == Extent::OneWord))
    }

    /// The value as it is kept in a variable, through which a wholly unknown one can be given.
    pub(crate) fn through(self, variable: &str) -> Self {
        // After `probe && echo a || echo b`, nothing is certain either. Flags that may be there are worth keeping.
        let is_open = |word: &Self| {
            !(word.is_never_empty() || word.string.starts_with('-') || word.string.contains('='))
        };
        let is_unknown =
            || self.is_hole() || (self.holes().next().is_some() && self.words().iter().all(is_open));
        match (self.cause(), self.runs.as_slice()) {
            (Some(cause), [first, rest @ ..]) if cause.remedy().is_none() && is_unknown() => {
                let is_plain = rest.is_empty() && first.doubt.is_none();
                let mixed = if self.is_uncounted() { Extent::Words } else { Extent::Text };
                let extent = if is_plain { first.extent } else { mixed };
                Self::hole(cause.through(variable)).with_extent(Extent::Text, extent)
            }
            _ => self,
        }
    }

    pub(crate) fn not_given(unknown: Arc<Unknown>) -> Self {
        let mut text = Self::hole(unknown);
        text.runs.iter_mut().for_each(|run| run.not_given = true);
        text
    }

    /// Whether the text is only variables or arguments that nobody gave, so that bash may find it empty.
    pub fn is_not_given(&self) -> bool {
        !self.runs.is_empty() && self.runs.iter().all(|run| run.not_given && run.doubt.is_none())
    }

    /// The text, with a label for each unknown part.
    pub fn as_str(&self) -> &str {
        &self.string
    }

    /// The text, if all of it is known.
    pub fn known(&self) -> Option<&str> {
        self.cause().is_none().then_some(&self.string)
    }

    /// Why the text is not known: it has a hole, or may be absent.
    pub fn unknown(&self) -> Option<&Unknown> {
        self.cause().map(Arc::as_ref)
    }

    /// The unknown condition that decides whether the text is there at all.
    pub fn doubt(&self) -> Option<&Unknown> {
        self.runs.iter().find_map(|run| run.doubt.as_deref())
    }

    /// The byte range and cause of each part that is unknown or may be absent.
    pub(crate) fn unknown_parts(&self) -> impl Iterator<Item = (Range<usize>, &Unknown)> {
        let starts = std::iter::once(0).chain(self.runs.iter().map(|run| run.end));
        let part = |(start, run): (usize, &'_ Run)| start..run.end;
        starts.zip(&self.runs).filter_map(move |pair| Some((part(pair), pair.1.cause()?.as_ref())))
    }

    /// The byte range and cause of each part that is unknown.
    pub fn holes(&self) -> impl Iterator<Item = (Range<usize>, &Unknown)> {
        self.unknown_parts().filter(|(range, _)| self.slice(range.clone()).is_hole())
    }

    /// Whether nothing of the text is known, so that it may stand for any number of words.
    pub fn is_hole(&self) -> bool {
        !self.runs.is_empty() && self.runs.iter().all(|run| run.hole.is_some())
    }

    /// Where the text is written: for `--pp $PP`, the `$PP`.
    pub fn span(&self) -> Option<Span> {
        let mut spans = self.runs.iter().filter_map(|run| run.written);
        let first = spans.next()?;
        Some(spans.fold(first, |all, next| {
            // Quotes may lie between two parts of a word.
            let follows = next.file == all.file && (all.end..=all.end + 2).contains(&next.start);
            if follows { Span { end: next.end, ..all } } else { all }
        }))
    }

    /// Where its value was first assigned: for `--pp $PP`, the `4` of `PP=4`.
    pub fn assigned(&self) -> Option<Span> {
        self.runs.iter().find_map(|run| run.assigned)
    }

    /// A part of the text, with its origins. Empty if the range does not lie on characters of it.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let Some(string) = self.string.get(range.clone()).filter(|part| !part.is_empty()) else {
            return Self::default();
        };
        let first = self.runs.partition_point(|run| run.end <= range.start);
        let mut start = first.checked_sub(1).map_or(0, |before| self.runs[before].end);
        let mut runs = Vec::with_capacity(1);
        for run in &self.runs[first..] {
            if start >= range.end {
                break;
            }
            let (from, to) = (start.max(range.start), run.end.min(range.end));
            let part =
                |span: Span| Span { start: span.start + from - start, end: span.start + to - start, ..span };
            let written = if run.verbatim { run.written.map(part) } else { run.written };
            runs.push(Run { end: to - range.start, written, ..run.clone() });
            start = run.end;
        }
        Self { string: string.to_owned(), runs }
    }

    /// The slice for `part`, which must borrow from [`Self::as_str`].
    pub fn part(&self, part: &str) -> Self {
        let start = (part.as_ptr() as usize).wrapping_sub(self.string.as_ptr() as usize);
        self.slice(start..start.saturating_add(part.len()))
    }

    pub(crate) fn tail(&self, start: usize) -> Self {
        self.slice(start..self.len())
    }

    pub(crate) fn words(&self) -> Vec<Self> {
        self.string.split_ascii_whitespace().map(|word| self.part(word)).collect()
    }

    pub(crate) fn cause(&self) -> Option<&Arc<Unknown>> {
        self.runs.iter().find_map(Run::cause)
    }

    /// The number that the text is, if it is known.
    pub fn number<T: std::str::FromStr>(&self) -> Option<T> {
        self.known()?.trim().parse().ok()
    }

    pub(crate) fn len(&self) -> usize {
        self.string.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.string.is_empty()
    }

    /// The work of copying it.
    pub(crate) fn weight(&self) -> usize {
        16 + self.len() / 4 + 8 * self.runs.len()
    }

    pub(crate) fn same(&self, other: &Self) -> bool {
        let shape = |text: &Self| {
            (text.doubt().is_some(), text.is_uncounted(), text.is_one_word(), text.is_not_given())
        };
        self.string == other.string && shape(self) == shape(other)
    }

    pub(crate) fn push(&mut self, other: &Self) {
        if self.is_empty() {
            return self.clone_from(other);
        }
        let offset = self.len();
        self.string.push_str(&other.string);
        self.runs.extend(other.runs.iter().map(|run| Run { end: run.end + offset, ..run.clone() }));
    }

    pub(crate) fn followed_by(mut self, string: &str) -> Self {
        self.push(&Self::plain(string));
        self
    }

    pub(crate) fn join(parts: &[Self], separator: &str) -> Self {
        let mut joined = Self::default();
        for (index, part) in parts.iter().enumerate() {
            joined = joined.followed_by(if index > 0 { separator } else { "" });
            joined.push(part);
        }
        joined
    }

    /// The value as it appears at an expansion. A list of words keeps its places, since the user reads
    /// the flags there; a single word moves to the expansion and remembers its assignment.
    pub(crate) fn used_at(mut self, site: Option<Span>) -> Self {
        if site.is_some() && !self.string.contains([' ', '\t', '\n']) {
            let assigned = self.assigned().or(self.span()).filter(|span| Some(*span) != site);
            if self.known().is_some() {
                self = Self::plain(self.string);
            }
            for run in &mut self.runs {
                (run.written, run.verbatim, run.assigned) = (site, false, assigned);
            }
        }
        self
    }

    /// The text, present only if `condition` turns out one way.
    pub(crate) fn doubted(mut self, condition: &Arc<Unknown>) -> Self {
        for run in &mut self.runs {
            run.doubt.get_or_insert_with(|| condition.clone());
        }
        self
    }

    /// `change` applied to the text if it is known; otherwise a hole of the same cause.
    pub(crate) fn map(&self, change: impl FnOnce(&str) -> String) -> Self {
        match self.cause() {
            Some(cause) => Self::hole(cause.clone()),
            None => Self::computed(change(&self.string), self.span()),
        }
    }
}

impl Run {
    fn cause(&self) -> Option<&Arc<Unknown>> {
        self.hole.as_ref().or(self.doubt.as_ref())
    }
}
