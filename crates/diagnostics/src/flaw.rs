//! What a reader saw in a file's syntax. Whether it matters is for the rules: it depends on who opens the file.

use crate::Label;

/// The kinds of [`Flaw`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlawKind {
    /// No loader takes it, and the entries are incomplete.
    Unreadable,
    /// No loader takes it, but the entries are those that were meant.
    Mended,
    /// Hjson takes it and JSON does not.
    NotJson,
    /// A key occurs twice in one section; the entries have its last value.
    Duplicate,
}

/// One irregularity in a file's syntax.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Flaw {
    /// Which loaders it concerns.
    pub kind: FlawKind,
    /// What it is: a clause if no loader takes it, else a noun phrase.
    pub what: String,
    /// Where, the place to blame first.
    pub labels: Vec<Label>,
}

impl Flaw {
    /// A flaw at one place, with the words that stand beside it.
    pub fn new(kind: FlawKind, what: impl Into<String>, span: crate::Span, text: &str) -> Self {
        Self { kind, what: what.into(), labels: vec![] }.and(span, text)
    }

    /// The same, with a further place.
    #[must_use]
    pub fn and(mut self, span: crate::Span, text: &str) -> Self {
        self.labels.push(Label { span, text: text.into() });
        self
    }
}
