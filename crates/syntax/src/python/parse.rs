//! Python's syntax, by Ruff's parser, within limits that keep its tree off the end of the stack.

use std::sync::Arc;

use pipeplan_diagnostics::{GIVE_FLAGS, Refusal, Source, Span};
use ruff_python_ast::Suite;
use ruff_python_ast::token::TokenKind;
use ruff_python_parser::{Mode, ParseErrorType, ParseOptions, lexer};

pub(super) const MAX_BYTES: usize = 512 << 10;
const MAX_DEPTH: u16 = 100;
const MAX_CHAIN: usize = 250;

/// The statements of a file.
pub(super) fn parse(source: &Arc<Source>) -> Result<Suite, Refusal> {
    let (name, text) = (source.name(), source.text());
    if text.len() > MAX_BYTES {
        let limit = MAX_BYTES >> 10;
        return Err(Refusal::new(format!("{name} is larger than the limit of {limit} KiB for Python")));
    }
    if text.contains('\r') && !text.contains('\n') {
        let message = format!("{name} ends its lines with CR alone, which pipeplan does not read");
        return Err(Refusal::new(message).help("save it with LF line ends".to_owned()));
    }
    check_chains(text).map_err(|what| Refusal::new(format!("{name} {what}")))?;
    let options = ParseOptions::from(Mode::Module).with_max_recursion_depth(MAX_DEPTH);
    let parsed = ruff_python_parser::parse(text, options).map_err(|error| {
        let span = source.span(error.location.into());
        match error.error {
            ParseErrorType::RecursionLimitExceeded => too_deep(&span),
            what => Refusal::new(format!("{name} is not Python that pipeplan can parse: {what}")).at(&span),
        }
    })?;
    Ok(parsed.try_into_module().map(|module| module.into_suite()).unwrap_or_default())
}

/// The parser limits its own depth, but builds `a + b + c` and `a.b.c` in a loop, one level for each operator.
/// Copying and freeing such a tree recurse. Its limit also misses lambdas in the defaults of lambdas.
fn check_chains(text: &str) -> Result<(), String> {
    // The parser reads the rest of a broken f-string as code, which can hide a chain from this count.
    const SHORT_FILE: usize = 16 << 10;
    let mut lexer = lexer::lex(text, Mode::Module);
    // The height of the current expression, and of the tallest between the same brackets.
    let (mut height, mut tallest, mut outer, mut strings) = (0, 0, vec![], 0);
    // The brackets around each lambda that has not reached its colon.
    let mut lambdas = vec![];
    while height <= MAX_CHAIN && lambdas.len() <= MAX_DEPTH.into() {
        tallest = height.max(tallest);
        match lexer.next_token() {
            TokenKind::Lambda => lambdas.push(outer.len()),
            TokenKind::Colon if lambdas.last() == Some(&outer.len()) => drop(lambdas.pop()),
            TokenKind::EndOfFile if strings > 0 && text.len() > SHORT_FILE => {
                return Err("is not Python that pipeplan can parse: an f-string is never closed".into());
            }
            TokenKind::EndOfFile => return Ok(()),
            TokenKind::Lpar | TokenKind::Lsqb | TokenKind::Lbrace => {
                outer.push((std::mem::take(&mut height), std::mem::take(&mut tallest)));
            }
            TokenKind::Rpar | TokenKind::Rsqb | TokenKind::Rbrace => {
                let (before, around) = outer.pop().unwrap_or((height, tallest));
                (height, tallest) = (before.max(tallest) + 1, around);
            }
            TokenKind::Newline if outer.is_empty() => (height, tallest) = (0, 0),
            TokenKind::Comma | TokenKind::Colon | TokenKind::Equal | TokenKind::Semi => height = 0,
            TokenKind::FStringStart | TokenKind::TStringStart => strings += 1,
            kind if kind.is_interpolated_string_end() => strings -= 1,
            kind => height += usize::from(kind == TokenKind::Dot || kind.as_binary_operator().is_some()),
        }
    }
    Err(format!("has an expression deeper than the limit of {MAX_CHAIN} operators and brackets"))
}

/// Refuses to go a level deeper than `depth`, if that is the limit.
pub(super) fn check_depth(depth: u16, span: &Span) -> Result<(), Refusal> {
    if depth < MAX_DEPTH { Ok(()) } else { Err(too_deep(span)) }
}

fn too_deep(span: &Span) -> Refusal {
    too_much(span, format!("nests deeper than the limit of {MAX_DEPTH} levels"))
}

pub(super) fn too_much(span: &Span, what: String) -> Refusal {
    let start = span.source().span(span.bytes().start..span.bytes().start + 1);
    Refusal::new(format!("{} {what}", span.source().name()))
        .at(&start)
        .help(format!("without it, {GIVE_FLAGS}"))
}
