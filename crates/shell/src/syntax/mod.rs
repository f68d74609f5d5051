//! Bash's grammar. Words stay as they are written, and are cut into pieces when they are expanded.
//!
//! The parser counts its own depth and work, so that no input can overflow an ordinary stack or stall it.

mod compound;
mod grammar;
mod parser;
mod scan;
mod tree;

pub(crate) use self::tree::*;
use crate::limits::{Budget, Error, Result};
use crate::text::Text;
use parser::{Parser, Problem};
pub(crate) use scan::closing;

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

/// The length of the quote or expansion with which `text` starts, if it is closed.
pub(crate) fn enclosure_length(text: &str) -> Option<usize> {
    let mut parser = Parser::new(text);
    parser.skip_enclosure().ok().map(|_| parser.at)
}
