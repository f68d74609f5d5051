//! Turns the edit of a key into edits of text, going by the places of a document's entries.
//!
//! Whether an edit is right depends on much that lies around it: quotes, `eval`, branches, and the other uses of a
//! variable. So this only proposes, the best way first. The caller reads the edited text again, and takes the first
//! way that has the effect that it wants and no other.

mod brackets;
mod literal;
mod members;
mod nested;
mod python;
mod shown;
mod splice;
mod values;
mod words;

use pipeplan_diagnostics::{Document, Entry, Role, Span, Syntax, Value};

pub use shown::{place, shown};
pub use splice::Splices;
pub use values::is_input;

/// One key's edit.
pub struct Request<'r> {
    /// The document that holds the key, or is to hold it.
    pub document: &'r Document,
    /// The key, as that document spells it.
    pub key: &'r str,
    /// None removes the key's last entry.
    pub value: Option<&'r Value>,
    /// A key that is about to be removed, whose place a new key takes.
    pub replaces: Option<&'r str>,
    /// Where a script starts the job.
    pub command: Option<&'r Span>,
}

/// The ways to make an edit, the best first.
pub fn ways(request: &Request<'_>) -> Vec<Splices> {
    let Request { document, key, value, .. } = *request;
    let mut ways = match (document.get(key), value) {
        (Some(entry), Some(value)) => {
            let mut ways = [replace(document, entry, value), add(request, value)];
            // What is inherited is overridden, since other jobs inherit it too.
            if document.inherits(entry) {
                ways.reverse();
            } else if !matches!(document.role, Role::File { syntax: Syntax::Yaml, .. }) {
                ways[1].clear();
            }
            ways.concat()
        }
        (None, Some(value)) => rename(request, value).into_iter().chain(add(request, value)).collect(),
        (Some(entry), None) if !document.inherits(entry) => remove(document, entry),
        (_, None) => vec![],
    };
    ways.dedup_by(|one, other| one.parts == other.parts);
    ways
}

/// The syntax of a file, or of one entry. None for words of a script.
fn syntax(document: &Document, entry: Option<&Entry>) -> Option<Syntax> {
    let Role::File { syntax, .. } = document.role else { return None };
    // A command may override a file's keys, as in `trainer.devices=8` or `--trainer.devices 8`.
    let written = entry.and_then(|entry| entry.span.as_ref()).map_or("", Span::text);
    let is_word =
        written.starts_with("--") || written.find('=').is_some_and(|at| !written[..at].contains([':', '"']));
    match syntax {
        Syntax::Overrides => None,
        Syntax::Json | Syntax::Yaml if is_word => None,
        Syntax::Yaml if document.span.as_ref().is_some_and(|start| start.text() == "{") => Some(Syntax::Json),
        syntax => Some(syntax),
    }
}

/// A key that takes over another's value takes over its text too, which may be a variable.
fn rename(&Request { document, key, replaces, .. }: &Request<'_>, value: &Value) -> Option<Splices> {
    let old = document.get(replaces?).filter(|old| old.value.to_string() == value.to_string())?;
    let (span, is_nested) = (old.span.as_ref()?, syntax(document, Some(old)).is_some());
    let [from, to] = [old.key.as_str(), key].map(|key| key.rsplit(if is_nested { '.' } else { ' ' }).next());
    let start = span.bytes().start + span.text().find(from?)?;
    Some(Splices::replace(span.source(), start..start + from?.len(), to?))
}

fn replace(document: &Document, entry: &Entry, value: &Value) -> Vec<Splices> {
    match syntax(document, Some(entry)) {
        Some(Syntax::Python) => python::replace(entry, value),
        Some(syntax) => nested::replace(entry, value, syntax),
        None if document.role == Role::Env => words::replace_variable(entry, value),
        None => words::replace(entry, value),
    }
}

fn remove(document: &Document, entry: &Entry) -> Vec<Splices> {
    match syntax(document, Some(entry)) {
        Some(Syntax::Python) => python::remove(entry),
        Some(syntax) => nested::remove(document, entry, syntax),
        None if document.role == Role::Env => words::remove_variable(entry),
        None => words::remove(entry),
    }
}

fn add(&Request { document, key, replaces, command, .. }: &Request<'_>, value: &Value) -> Vec<Splices> {
    match syntax(document, None) {
        Some(Syntax::Python) => python::add(document, key, value),
        Some(syntax) => nested::add(document, key, value, syntax),
        None if document.role == Role::Env => {
            command.map(|command| words::add_variable(document, key, value, command)).unwrap_or_default()
        }
        None => words::add(document, key, value, replaces),
    }
}
