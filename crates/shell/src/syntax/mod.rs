//! Bash's grammar. Words stay as they are written, and are cut into pieces when they are expanded.
//!
//! The parser counts its own depth and work, so that no input can overflow an ordinary stack or stall it.

mod compound;
mod grammar;
mod scan;
mod tree;

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

pub(crate) use self::tree::*;
use crate::limits::{Budget, DEPTH, Error, Result};
use crate::text::Text;

/// How often the parser may pass over its text. Only `((` that opens two subshells is read twice.
const PASSES: usize = 16;

/// The commands of a file, or of the text given to `eval`, `bash -c` or `$(...)`, a list for each line.
/// `depth` levels are in use already.
pub(crate) fn parse(text: &Text, depth: usize, budget: &mut Budget) -> Result<Vec<List>> {
    budget.fits(text.len())?;
    budget.spend(4 * text.weight() + text.len())?;
    let source = text.as_str();
    let place = |at: usize| {
        let word = source.get(at..).and_then(|rest| rest.split_ascii_whitespace().next());
        word.or(source.split_ascii_whitespace().next_back()).and_then(|word| text.part(word).span())
    };
    Parser { text: Some(text), depth, ..Parser::new(source) }.lines().map_err(|problem| match problem {
        Problem::Syntax(what, at) => Error::syntax(&what, place(at)),
        Problem::TooDeep(at) => Error::too_deep(place(at)),
    })
}

/// The offset of the first `closer` outside quotes and nested brackets, or the length of the text.
pub(crate) fn closing(text: &str, closer: u8) -> usize {
    let mut parser = Parser::new(text);
    parser.skip_to(closer).map_or(text.len(), |()| parser.at)
}

/// The length of the quote or expansion with which `text` starts, if it is closed.
pub(crate) fn enclosure_length(text: &str) -> Option<usize> {
    let mut parser = Parser::new(text);
    parser.skip_enclosure().ok().map(|_| parser.at)
}

enum Problem {
    Syntax(String, usize),
    TooDeep(usize),
}

type Parsed<T> = std::result::Result<T, Problem>;

/// A heredoc whose lines follow the current one.
struct Heredoc {
    tag: String,
    strips_tabs: bool,
    joins_lines: bool,
    body: Rc<OnceCell<Text>>,
}

struct Parser<'t> {
    source: &'t str,
    /// `None` while only the end of something is looked for.
    text: Option<&'t Text>,
    at: usize,
    depth: usize,
    steps_left: usize,
    heredocs: Vec<Heredoc>,
    /// Where a backslash joins two lines inside the current word.
    joins: Vec<usize>,
    in_substitution: bool,
}

impl<'t> Parser<'t> {
    fn new(source: &'t str) -> Self {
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

    fn rest(&self) -> &'t [u8] {
        self.source.as_bytes().get(self.at..).unwrap_or_default()
    }

    fn advance(&mut self, bytes: usize) -> Parsed<()> {
        self.steps_left = self.steps_left.checked_sub(bytes).ok_or(Problem::TooDeep(self.at))?;
        self.at = self.source.len().min(self.at + bytes);
        Ok(())
    }

    fn take(&mut self, operator: &str) -> bool {
        let found = self.rest().starts_with(operator.as_bytes());
        self.at += if found { operator.len() } else { 0 };
        found
    }

    fn slice(&self, range: Range<usize>) -> Text {
        self.text.map(|text| text.slice(range)).unwrap_or_default()
    }

    fn nested<T>(&mut self, body: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= DEPTH {
            return Err(Problem::TooDeep(self.at));
        }
        self.depth += 1;
        let result = body(self);
        self.depth -= 1;
        result
    }

    fn unexpected(&self) -> Problem {
        let what =
            if self.rest().is_empty() { "the script ends inside a command" } else { "unexpected text" };
        Problem::Syntax(what.into(), self.at)
    }
}
