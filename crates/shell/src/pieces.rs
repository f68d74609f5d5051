//! Cuts a word into literal text, quotes and expansions.
//!
//! brush-parser's word grammar takes exponential time on nested expansions and keeps no positions for
//! their operands, so this goes one level at a time, in one pass.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quoting {
    None,
    Double,
    Heredoc,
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
    let enclosed = |kind, open: usize, closer| (kind, open, closing(&text[open..], closer), 1);
    match text.as_bytes() {
        [b'\\', b'\n', ..] => (Kind::Literal, 2, 0, 0),
        [b'\\', b'$' | b'`' | b'\\', ..] => (Kind::Quoted, 1, 1, 0),
        [b'\\', b'"', ..] if quoting == Quoting::Double => (Kind::Quoted, 1, 1, 0),
        [b'\\', _, ..] if bare => (Kind::Quoted, 1, text[1..].chars().next().map_or(0, char::len_utf8), 0),
        [b'\'', ..] if bare => enclosed(Kind::Quoted, 1, b'\''),
        [b'"', ..] if bare => enclosed(Kind::DoubleQuoted, 1, b'"'),
        [b'$', b'"', ..] if bare => enclosed(Kind::DoubleQuoted, 2, b'"'),
        [b'$', b'\'', ..] if bare => enclosed(Kind::AnsiQuoted, 2, b'\''),
        [b'`', ..] => enclosed(Kind::Backquoted, 1, b'`'),
        [b'$', b'(', b'(', ..] if text[3 + closing(&text[3..], b')')..].starts_with("))") => {
            (Kind::Arithmetic, 3, closing(&text[3..], b')'), 2)
        }
        [b'$', b'(', ..] => enclosed(Kind::Command, 2, b')'),
        [b'$', b'[', ..] => enclosed(Kind::Arithmetic, 2, b']'),
        [b'$', b'{', ..] => enclosed(Kind::Parameter, 2, b'}'),
        [b'$', b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'$' | b'!' | b'-', ..] => {
            (Kind::Parameter, 1, 1, 0)
        }
        [b'$', ..] if name_length(&text[1..]) > 0 => (Kind::Parameter, 1, name_length(&text[1..]), 0),
        [_, rest @ ..] => {
            let special = rest.iter().position(|byte| b"\\'\"`$".contains(byte));
            (Kind::Literal, 0, 1 + special.unwrap_or(rest.len()), 0)
        }
        [] => (Kind::Literal, 0, 0, 0),
    }
}

/// The offset of the first `closer` outside quotes and nested brackets, or the length of the text.
pub(crate) fn closing(text: &str, closer: u8) -> usize {
    let bytes = text.as_bytes();
    let mut open = vec![closer];
    let mut at = 0;
    while let (Some(&byte), Some(&wanted)) = (bytes.get(at), open.last()) {
        match (byte, bytes.get(at + 1)) {
            _ if byte == wanted => {
                open.pop();
                if open.is_empty() {
                    return at;
                }
            }
            _ if wanted == b'\'' => {}
            (b'\\', _) => at += 1,
            _ if wanted == b'`' => {}
            (b'$', Some(&bracket @ (b'(' | b'{'))) => {
                open.push(if bracket == b'(' { b')' } else { b'}' });
                at += 1;
            }
            (b'`', _) => open.push(byte),
            _ if wanted == b'"' => {}
            (b'"' | b'\'', _) => open.push(byte),
            (b'(', _) if wanted == b')' => open.push(b')'),
            (b'[', _) if wanted == b']' => open.push(b']'),
            _ => {}
        }
        at += 1;
    }
    text.len()
}

/// The length of the run of name characters at the start of `text`.
pub(crate) fn name_length(text: &str) -> usize {
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}

pub(crate) fn is_name(text: &str) -> bool {
    name_length(text) == text.len() && text.starts_with(|c: char| !c.is_ascii_digit())
}

/// Replaces the backslash escapes of `$'...'`, `echo -e` and `printf`.
pub(crate) fn unescape(text: &str) -> String {
    let parts =
        text.split("\\\\").map(|part| part.replace("\\n", "\n").replace("\\t", "\t").replace("\\\"", "\""));
    parts.collect::<Vec<_>>().join("\\")
}
