//! Members between brackets, with commas between them: JSON's objects, Python's calls, and the like in YAML and TOML.

use std::ops::Range;
use std::sync::Arc;

use pipeplan_diagnostics::Source;

use super::splice::{BLANKS, Splices, after, indent, line_end, line_start, skip, skip_back, starts_line};

/// The tokens from `at` on: each string, each bracket with all that it holds, and each other character. Blanks and
/// comments are left out. A closing bracket that nothing opened is the last.
pub(super) fn tokens(text: &str, mut at: usize) -> impl Iterator<Item = Range<usize>> {
    let mut is_closed = false;
    std::iter::from_fn(move || {
        let (mut start, mut depth) = (None, 0_usize);
        while !is_closed {
            let next = atom(text, at)?;
            let start = *start.get_or_insert(next.start);
            at = next.end;
            match &text[next] {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" if depth == 0 => is_closed = true,
                ")" | "]" | "}" => depth -= 1,
                _ => {}
            }
            if depth == 0 {
                return Some(start..at);
            }
        }
        None
    })
}

/// The next string or character.
fn atom(text: &str, mut at: usize) -> Option<Range<usize>> {
    loop {
        at = text.len() - text[at..].trim_start().len();
        let rest = &text[at..];
        let follows_word = text[..at].ends_with(|c: char| !c.is_whitespace() && c != ',');
        let mut characters = rest.char_indices();
        let length = match characters.next()?.1 {
            '#' | '/' if !follows_word && (rest.starts_with('#') || rest.starts_with("//")) => {
                at = line_end(text, at);
                continue;
            }
            '/' if rest.starts_with("/*") => {
                at += rest.find("*/")? + 2;
                continue;
            }
            '\\' => 1 + characters.next().map_or(0, |(_, escaped)| escaped.len_utf8()),
            quote @ ('"' | '\'') => {
                let mut is_escaped = false;
                let closing = characters.take_while(|&(_, c)| c != '\n').find(|&(_, c)| {
                    let was_escaped = is_escaped;
                    is_escaped = c == '\\' && !was_escaped;
                    c == quote && !was_escaped
                });
                closing.map_or(1, |(end, _)| end + 1)
            }
            other => other.len_utf8(),
        };
        return Some(at..at + length);
    }
}

fn is_closing(token: &str) -> bool {
    matches!(token, ")" | "]" | "}")
}

/// The end of the value that starts at `start`.
pub(super) fn value_end(text: &str, start: usize) -> usize {
    let mut end = start;
    for token in tokens(text, start) {
        let word = &text[token.clone()];
        if word == "," || is_closing(word) || text[end..token.start].contains('\n') {
            break;
        }
        end = token.end;
    }
    end
}

/// Adds a member after the last of those from `first` on, laid out as the one at `first` is.
pub(super) fn append(source: &Arc<Source>, first: usize, member: &str) -> Option<Splices> {
    let text = source.text();
    let all: Vec<_> = tokens(text, first).collect();
    let [.., last, closing] = all.as_slice() else {
        return Some(Splices::insert(source, first, member));
    };
    if !is_closing(&text[closing.clone()]) {
        return None;
    }
    let (gap, has_comma) = (gap(text, first), &text[last.clone()] == ",");
    // A comment stays with its own member.
    let end = line_end(text, last.end);
    let at = if end < closing.start && gap != " " { end } else { last.end };
    Some(match has_comma {
        true => Splices::insert(source, at, format!("{gap}{member},")),
        false => Splices::insert(source, at, format!("{gap}{member}")).and(last.end..last.end, ","),
    })
}

/// Adds a member before the one at `at`.
pub(super) fn prepend(source: &Arc<Source>, at: usize, member: &str) -> Splices {
    Splices::insert(source, at, format!("{member},{}", gap(source.text(), at)))
}

fn gap(text: &str, member: usize) -> String {
    if starts_line(text, member) { format!("\n{}", indent(text, member)) } else { " ".to_owned() }
}

/// Removes a member and one comma.
pub(super) fn remove(source: &Arc<Source>, member: Range<usize>) -> Splices {
    let text = source.text();
    let comma = atom(text, member.end).filter(|next| &text[next.clone()] == ",");
    let end = comma.as_ref().map_or(member.end, |comma| comma.end);
    let removal = match (starts_line(text, member.start), after(text, end)) {
        (true, "") => Splices::delete_lines(source, member.start..end),
        (false, rest) if comma.is_none() || rest.is_empty() => {
            Splices::delete(source, skip_back(text, member.start, &BLANKS)..end)
        }
        _ => Splices::delete(source, member.start..skip(text, end, &BLANKS)),
    };
    let is_last = atom(text, member.end).is_some_and(|next| is_closing(&text[next]));
    match comma_before(text, member.start).filter(|_| is_last) {
        Some(comma) => removal.and(comma, ""),
        None => removal,
    }
}

/// The comma before `at`, across comments.
fn comma_before(text: &str, mut at: usize) -> Option<Range<usize>> {
    loop {
        let (start, line) = (line_start(text, at), &text[..at]);
        match std::iter::successors(atom(line, start), |earlier| atom(line, earlier.end)).last() {
            Some(last) => return (&text[last.clone()] == ",").then_some(last),
            None => at = start.checked_sub(1)?,
        }
    }
}
