//! Hydra's overrides: words such as `a.b=1`, `+a.c=[2,3]` and `~a.d`.

use pipeplan_diagnostics::{Entry, Value};

use crate::args::Word;

/// Lists and sections that nest deeper stay text.
const DEEPEST: usize = 8;

/// The overrides among a command's words, in order. A key keeps its `+`, and one that is deleted is null.
pub fn overrides(words: &[Word]) -> Vec<Entry> {
    let mut entries = vec![];
    for word in words {
        let written =
            word.text.as_deref().unwrap_or_else(|missing| missing.written.as_deref().unwrap_or_default());
        let (name, text) = match (written.split_once('='), written.strip_prefix('~')) {
            (_, Some(deleted)) => (deleted.split('=').next().unwrap_or_default(), "null"),
            (Some((name, text)), None) => (name, text),
            (None, None) => continue,
        };
        let plain = name.trim_start_matches('+');
        let is_key = plain.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && plain.chars().all(|c| c.is_ascii_alphanumeric() || "_-./@".contains(c));
        let mut add = |key: String, value| {
            let mut entry = Entry::new(key, value);
            (entry.span, entry.assigned) = (word.span.clone(), word.assigned.clone());
            entries.push(entry);
        };
        match &word.text {
            _ if !is_key => {}
            Ok(_) => members(name.to_owned(), text, 0, &mut add),
            Err(missing) => {
                let mut missing = missing.clone().written_as(text);
                missing.what =
                    format!("{name}: {}", missing.what.split_once(": ").map_or("", |(_, why)| why));
                add(name.to_owned(), Value::Unknown(missing));
            }
        }
    }
    entries
}

/// A value, or each member of `{a:1,b:2}`.
fn members(key: String, text: &str, depth: usize, add: &mut dyn FnMut(String, Value)) {
    let Some(inside) = between(text.trim(), '{', '}').filter(|_| depth < DEEPEST) else {
        return add(key, literal(text));
    };
    for (name, text) in parts(inside).into_iter().filter_map(|part| part.split_once(':')) {
        members(format!("{key}.{}", literal(name)), text, depth + 1, add);
    }
}

/// The value that a word stands for: a number, a truth value, `null`, a list or else text, which may be in quotes.
pub fn literal(text: &str) -> Value {
    literal_at(text, 0)
}

fn literal_at(text: &str, depth: usize) -> Value {
    let text = text.trim();
    if let Some(quoted) = between(text, '"', '"').or(between(text, '\'', '\'')) {
        return quoted.into();
    }
    if let Some(inside) = between(text, '[', ']').filter(|_| depth < DEEPEST) {
        return Value::List(parts(inside).into_iter().map(|item| literal_at(item, depth + 1)).collect());
    }
    let word = Value::from(text);
    match text.to_ascii_lowercase().as_str() {
        "null" => Value::Null,
        truth @ ("true" | "false") => Value::Bool(truth == "true"),
        _ if text.starts_with('_') => word,
        _ => word.to().map(Value::Int).or(word.to().map(Value::Float)).unwrap_or(word),
    }
}

/// The text inside one pair of brackets or quotes, if that is all there is.
fn between(text: &str, open: char, close: char) -> Option<&str> {
    let inside = text.strip_prefix(open)?.strip_suffix(close)?;
    let mut depth = 0_usize;
    for c in inside.chars() {
        depth = if c == close { depth.checked_sub(1)? } else { depth + usize::from(c == open) };
    }
    Some(inside)
}

/// The text between the commas that lie in no brackets or quotes.
pub(super) fn parts(text: &str) -> Vec<&str> {
    let (mut depth, mut quote) = (0_usize, None);
    let is_outer_comma = |c: char| {
        match (quote, c) {
            (Some(open), _) => quote = (open != c).then_some(open),
            (None, '"' | '\'') => quote = Some(c),
            (None, '[' | '{' | '(') => depth += 1,
            (None, ']' | '}' | ')') => depth = depth.saturating_sub(1),
            (None, ',') => return depth == 0,
            _ => {}
        }
        false
    };
    text.split(is_outer_comma).filter(|part| !part.trim().is_empty()).collect()
}
