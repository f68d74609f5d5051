//! Gives a key a new value: where its variable is assigned, or else where the key stands.

use std::ops::Range;

use pipeplan_diagnostics::{Entry, Span, Value};

use super::literal;
use super::splice::Splices;

/// Whether a script is given an entry's value, or works it out when it runs, so that an edit would override that.
pub fn is_input(entry: &Entry) -> bool {
    // The evaluator points at an expansion only where the script has no text behind it.
    let origin = entry.assigned.as_ref().or(entry.span.as_ref()).map_or("", Span::text);
    let is_expansion = origin.contains('$') && !origin.contains("$(") && !origin.contains("$[");
    let is_held = matches!(&entry.value, Value::Text(text) if text.contains('$'));
    matches!(entry.value, Value::Unknown(_)) || (is_expansion && !is_held)
}

/// New values for the shell variable behind an entry.
pub(super) fn in_variable(entry: &Entry, value: &Value) -> Vec<Splices> {
    let Some(assigned) = &entry.assigned else { return vec![] };
    let (text, mut bytes) = (assigned.text(), assigned.bytes());
    // A variable may hold the key too, as in `OPTION=--pp=4`.
    bytes.start +=
        text.strip_prefix(&entry.key).filter(|rest| rest.starts_with('=')).map_or(0, |_| entry.key.len() + 1);
    in_words(&assigned.source().span(bytes), value)
}

/// New words in the place of these, inside their quotes or instead of them.
pub(super) fn in_words(old: &Span, value: &Value) -> Vec<Splices> {
    let (source, spellings) = (old.source(), literal::in_shell(value, old.text()));
    let quoted = with_quotes(source.text(), old.bytes());
    // Between quotes, words need none of their own.
    let bare = quoted.as_ref().and(spellings.get(1).or(spellings.first()));
    let inside = bare.map(|words| Splices::replace(source, old.bytes(), words));
    let whole = quoted.unwrap_or(old.bytes());
    inside
        .into_iter()
        .chain(spellings.iter().map(|words| Splices::replace(source, whole.clone(), words)))
        .collect()
}

/// A new default in `${NAME:-default}`.
pub(super) fn in_default(old: &Span, entry: &Entry, value: &Value) -> Vec<Splices> {
    let held = entry.value.to_string();
    let found = old.text().find(&format!("-{held}}}")).filter(|_| old.text().contains("${"));
    let start = found.map(|at| old.bytes().start + at + 1);
    start.map(|start| in_words(&old.source().span(start..start + held.len()), value)).unwrap_or_default()
}

/// These bytes with the quotes around them, if they have any.
pub(super) fn with_quotes(text: &str, bytes: Range<usize>) -> Option<Range<usize>> {
    let is_around =
        |quote: &&str| text[..bytes.start].ends_with(quote) && text[bytes.end..].starts_with(quote);
    ["\\\"", "\"", "'"]
        .into_iter()
        .find(is_around)
        .map(|quote| bytes.start - quote.len()..bytes.end + quote.len())
}
