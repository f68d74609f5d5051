//! Cuts a word into literal text, quotes and expansions.

use std::ops::Range;

use crate::syntax::{closing, enclosure_length};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quoting {
    None,
    Double,
    Heredoc,
    /// The word of a quoted `${NAME:-word}`, in which double quotes nest and single quotes are plain.
    Operand,
}

impl Quoting {
    pub(crate) fn of_operand(self) -> Self {
        if self == Self::None { self } else { Self::Operand }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Literal,
    Quoted,
    AnsiQuoted,
    DoubleQuoted,
    Parameter,
    Arithmetic,
    Command,
    Backquoted,
    /// `<(...)`, or `>(...)`, which reads.
    Process {
        reads: bool,
    },
    /// An expansion that is not closed.
    Broken,
}

pub(crate) struct Piece {
    pub(crate) kind: Kind,
    pub(crate) whole: Range<usize>,
    /// Without its delimiters.
    pub(crate) inner: Range<usize>,
}

pub(crate) fn pieces(word: &str, quoting: Quoting) -> impl Iterator<Item = Piece> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let rest = word.get(at..).filter(|rest| !rest.is_empty())?;
        let (kind, open, length, close) = first_piece(rest, quoting);
        let inner = at + open..at + open + length;
        let whole = at..word.len().min(inner.end + close);
        at = whole.end;
        Some(Piece { kind, whole, inner })
    })
}

/// The kind, and the lengths of the opening delimiter, the content and the closing delimiter.
fn first_piece(text: &str, quoting: Quoting) -> (Kind, usize, usize, usize) {
    let bare = quoting == Quoting::None;
    let enclosed = |kind, open: usize| match enclosure_length(text) {
        Some(length) => (kind, open, length - open - 1, 1),
        None => (Kind::Broken, 0, text.len(), 0),
    };
    match text.as_bytes() {
        [b'\\', b'\n', ..] => (Kind::Literal, 2, 0, 0),
        [b'\\', b'$' | b'`' | b'\\', ..] => (Kind::Quoted, 1, 1, 0),
        [b'\\', b'"', ..] if quoting != Quoting::Heredoc => (Kind::Quoted, 1, 1, 0),
        [b'\\', b'}', ..] if quoting == Quoting::Operand => (Kind::Quoted, 1, 1, 0),
        [b'\\', _, ..] if bare => (Kind::Quoted, 1, text[1..].chars().next().map_or(0, char::len_utf8), 0),
        [b'\'', ..] if bare => enclosed(Kind::Quoted, 1),
        [b'"', ..] if bare || quoting == Quoting::Operand => enclosed(Kind::DoubleQuoted, 1),
        [b'$', b'"', ..] if bare => (Kind::Literal, 1, 0, 0),
        [b'$', b'\'', ..] if bare || quoting == Quoting::Operand => enclosed(Kind::AnsiQuoted, 2),
        [b'`', ..] => enclosed(Kind::Backquoted, 1),
        [b'$', b'(', b'(', ..] if text[3 + closing(&text[3..], b')')..].starts_with("))") => {
            (Kind::Arithmetic, 3, closing(&text[3..], b')'), 2)
        }
        [b'$', b'(', ..] => enclosed(Kind::Command, 2),
        [sign @ (b'<' | b'>'), b'(', ..] if bare => enclosed(Kind::Process { reads: *sign == b'>' }, 2),
        [b'$', b'[', ..] => enclosed(Kind::Arithmetic, 2),
        [b'$', b'{', ..] => enclosed(Kind::Parameter, 2),
        [b'$', b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'$' | b'!' | b'-', ..] => {
            (Kind::Parameter, 1, 1, 0)
        }
        [b'$', ..] if name_length(&text[1..]) > 0 => (Kind::Parameter, 1, name_length(&text[1..]), 0),
        [_, rest @ ..] => {
            let special = rest.iter().position(|byte| b"\\'\"`$<>".contains(byte));
            (Kind::Literal, 0, 1 + special.unwrap_or(rest.len()), 0)
        }
        [] => (Kind::Literal, 0, 0, 0),
    }
}

/// The length of the run of name characters at the start of `text`.
pub(crate) fn name_length(text: &str) -> usize {
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}

pub(crate) fn is_name(text: &str) -> bool {
    name_length(text) == text.len() && text.starts_with(|c: char| !c.is_ascii_digit())
}
