//! The parser's place in the text, and its limits.

use crate::limits::DEPTH;
use crate::text::Text;
use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

/// How often the parser may pass over its text. Only `((` that opens two subshells is read twice.
pub(super) const PASSES: usize = 16;

pub(super) enum Problem {
    Syntax(String, usize),
    TooDeep(usize),
}

pub(super) type Parsed<T> = std::result::Result<T, Problem>;

/// A heredoc whose lines follow the current one.
pub(super) struct Heredoc {
    pub(super) tag: String,
    pub(super) strips_tabs: bool,
    pub(super) joins_lines: bool,
    pub(super) body: Rc<OnceCell<Text>>,
}

pub(super) struct Parser<'t> {
    pub(super) source: &'t str,
    /// `None` while only the end of something is looked for.
    pub(super) text: Option<&'t Text>,
    pub(super) at: usize,
    pub(super) depth: usize,
    pub(super) steps_left: usize,
    pub(super) heredocs: Vec<Heredoc>,
    /// Where a backslash joins two lines inside the current word.
    pub(super) joins: Vec<usize>,
    pub(super) in_substitution: bool,
}

impl<'t> Parser<'t> {
    pub(super) fn new(source: &'t str) -> Self {
        Self {
            source,
            text: None,
            at: 0,
            depth: 0,
            steps_left: PASSES * (source.len() + 1),
            heredocs: vec![],
            joins: vec![],
            in_substitution: false,
        }
    }

    pub(super) fn rest(&self) -> &'t [u8] {
        self.source.as_bytes().get(self.at..).unwrap_or_default()
    }

    pub(super) fn advance(&mut self, bytes: usize) -> Parsed<()> {
        self.steps_left = self.steps_left.checked_sub(bytes).ok_or(Problem::TooDeep(self.at))?;
        self.at = self.source.len().min(self.at + bytes);
        Ok(())
    }

    pub(super) fn take(&mut self, operator: &str) -> bool {
        let found = self.rest().starts_with(operator.as_bytes());
        self.at += if found { operator.len() } else { 0 };
        found
    }

    pub(super) fn slice(&self, range: Range<usize>) -> Text {
        self.text.map(|text| text.slice(range)).unwrap_or_default()
    }

    pub(super) fn nested<T>(&mut self, body: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= DEPTH {
            return Err(Problem::TooDeep(self.at));
        }
        self.depth += 1;
        let result = body(self);
        self.depth -= 1;
        result
    }

    pub(super) fn unexpected(&self) -> Problem {
        let what =
            if self.rest().is_empty() { "the script ends inside a command" } else { "unexpected text" };
        Problem::Syntax(what.into(), self.at)
    }
}
