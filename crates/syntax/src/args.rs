//! Groups a command's words into flags and their values, as `argparse` would.

use pipeplan_diagnostics::{Document, Entry, Missing, Role, Source, Span, Value};

/// One word of a command.
#[derive(Clone, Debug)]
pub struct Word {
    /// Its text, or why that is unknown.
    pub text: Result<String, Missing>,
    /// Where it is written.
    pub span: Option<Span>,
    /// Where the variable that holds it was assigned.
    pub assigned: Option<Span>,
}

/// The words after `--`, as a source of their own, so that findings can underline them.
pub fn command_line(words: &[String]) -> Vec<Word> {
    let source = Source::new("<arguments>", words.join(" "));
    let mut start = 0;
    let word = |text: &String| {
        let span = source.span(start..start + text.len());
        start += text.len() + 1;
        Word { text: Ok(text.clone()), span: Some(span), assigned: None }
    };
    words.iter().map(word).collect()
}

/// A flag without values is `true`, and one with several is a list. Words before the first flag have the empty key.
pub fn document(role: Role, words: &[Word]) -> Document {
    let mut entries: Vec<Entry> = Vec::new();
    for word in words {
        match &word.text {
            Ok(text) if is_flag(text) => {
                let (key, value) = text
                    .split_once('=')
                    .map_or((text.as_str(), Value::Bool(true)), |(key, value)| (key, value.into()));
                let mut entry = Entry::new(key, value);
                entry.span = word.span.clone();
                entry.assigned = word.assigned.clone();
                entries.push(entry);
            }
            _ => {
                if entries.is_empty() {
                    entries.push(Entry::new("", true));
                }
                entries.last_mut().into_iter().for_each(|entry| append(entry, word));
            }
        }
    }
    let mut document = Document::new(role, entries);
    document.span = words.first().and_then(|word| word.span.clone());
    document
}

fn is_flag(word: &str) -> bool {
    word.starts_with('-') && word.trim_start_matches('-').starts_with(|c: char| c.is_ascii_alphabetic())
}

fn append(entry: &mut Entry, word: &Word) {
    let value = word.text.clone().map_or_else(Value::Unknown, Value::Text);
    entry.value = match std::mem::replace(&mut entry.value, Value::Null) {
        Value::Bool(true) => {
            entry.assigned = None;
            value
        }
        Value::List(mut items) => {
            items.push(value);
            Value::List(items)
        }
        first => Value::List(vec![first, value]),
    };
    entry.assigned = entry.assigned.take().or_else(|| word.assigned.clone());
    entry.span = match (entry.span.take(), &word.span) {
        (Some(flag), Some(value)) => Some(joined(&flag, value).unwrap_or(flag)),
        (flag, value) => flag.or_else(|| value.clone()),
    };
}

/// One span over both, if only blanks and quotes lie between them.
fn joined(first: &Span, second: &Span) -> Option<Span> {
    let between = first.source().text().get(first.bytes().end..second.bytes().start)?;
    let adjacent = std::sync::Arc::ptr_eq(first.source(), second.source())
        && between.chars().all(|c| " \t\"'=".contains(c));
    adjacent.then(|| first.source().span(first.bytes().start..second.bytes().end))
}
