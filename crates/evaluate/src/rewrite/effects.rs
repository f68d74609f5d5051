//! Whether an edit of text did what was wanted, and nothing else.

use std::collections::{BTreeMap, BTreeSet};

use pipeplan_diagnostics::{Document, Entry, Role, Span, Value};
use pipeplan_frameworks::{Documents, ScriptRun};
use pipeplan_job::{Edit, Job, Key};
use pipeplan_syntax::edit::Splices;

use super::read::Read;

/// The edits that turn one document of `old` into that of `new`.
pub fn differences(old: &Documents, new: &Documents, role: Role) -> Vec<Edit> {
    let set = new.settings(role).filter(|entry| {
        old.entry(role, &entry.key).is_none_or(|old| old.value.to_string() != entry.value.to_string())
    });
    let removed = old.settings(role).filter(|entry| new.entry(role, &entry.key).is_none());
    let set = set.map(|entry| Edit::set(role, &entry.key, entry.value.clone()));
    set.chain(removed.map(|entry| Edit::remove(role, &entry.key))).collect()
}

/// Whether two jobs have the same settings. A launcher states the GPUs of a node only where it has several nodes.
pub fn is_same_job(one: &Job, other: &Job) -> bool {
    let mut keys = Key::ALL.iter().filter(|&&key| key != Key::GpusPerNode);
    keys.all(|&key| one.field(key).value().ok() == other.field(key).value().ok())
}

/// Whether a reading has what this edit asks for.
pub(super) fn holds(read: &Read, edit: &Edit) -> bool {
    match (read.document(edit.role).and_then(|document| document.get(&edit.key)), &edit.value) {
        (Some(entry), Some(value)) => is_alike(edit.role, &entry.value, value),
        (entry, value) => entry.is_none() && value.is_none(),
    }
}

/// A file's values have types, and a command's are all text.
fn is_alike(role: Role, read: &Value, wanted: &Value) -> bool {
    let is_typed = matches!(role, Role::File { .. });
    match (read, wanted) {
        (Value::Unknown(_), other) | (other, Value::Unknown(_)) => matches!(other, Value::Unknown(_)),
        (Value::List(read), Value::List(wanted)) => {
            read.len() == wanted.len()
                && read.iter().zip(wanted).all(|(read, wanted)| is_alike(role, read, wanted))
        }
        // Python's reader gives a class with the module that it is imported from.
        (Value::Text(read), Value::Text(call)) if call.ends_with("()") => read.ends_with(call),
        _ if is_typed => read == wanted,
        (Value::Bool(true), other) | (other, Value::Bool(true)) if role != Role::Env => {
            *other == Value::Bool(true)
        }
        _ if wanted.to::<bool>().is_some() => read.to_string().eq_ignore_ascii_case(&wanted.to_string()),
        _ => read.to_string() == wanted.to_string(),
    }
}

/// Whether `splices`, which turned `old` into `new`, changed anything that none of these edits is about.
pub(super) fn disturbs(old: &Read, new: &Read, splices: &Splices, edits: &[Edit]) -> bool {
    let is_as_before = |before: &Document| {
        new.document(before.role).is_some_and(|after| {
            let is_edited =
                |key: &str| edits.iter().any(|edit| edit.role == before.role && is_related(&edit.key, key));
            let (was, is) = (by_key(before), by_key(after));
            let is_kept = |key: &&str| match (was.get(key), is.get(key)) {
                (Some(was), Some(is))
                    if was.value == is.value || is_alike(before.role, &is.value, &was.value) =>
                {
                    true
                }
                (was, _) if before.role == Role::Env && was.is_none_or(|was| may_follow(was, splices)) => {
                    true
                }
                _ => is_edited(key),
            };
            was.keys().chain(is.keys()).all(is_kept)
                && after.flaws.len() <= before.flaws.len()
                && after.further_words == before.further_words
                && after.unseen.is_some() == before.unseen.is_some()
        })
    };
    let jobs = |read: &Read| read.docs.launch.as_ref().map(|launch| launch.count);
    let scripts = old.script.as_ref().zip(new.script.as_ref());
    jobs(old) != jobs(new)
        || old.documents().count() != new.documents().count()
        || !old.documents().all(is_as_before)
        || scripts.is_some_and(|(old, new)| disturbs_commands(old, new))
}

fn by_key(document: &Document) -> BTreeMap<&str, &Entry> {
    document.entries.iter().map(|entry| (entry.key.as_str(), entry)).collect()
}

/// Whether two keys are one, or one is a section around the other.
fn is_related(one: &str, other: &str) -> bool {
    let is_inside =
        |key: &str, section: &str| key.strip_prefix(section).is_some_and(|rest| rest.starts_with('.'));
    one == other || is_inside(one, other) || is_inside(other, one)
}

/// Whether an exported variable is the very one that was edited, or one that a launcher sets.
fn may_follow(variable: &Entry, splices: &Splices) -> bool {
    let is_edited = |span: &Span| {
        let overlaps = |(bytes, _): &(std::ops::Range<usize>, _)| {
            bytes.start <= span.bytes().start && span.bytes().end <= bytes.end
        };
        *span.source() == splices.source && splices.parts.iter().any(overlaps)
    };
    let is_assigned = |span: &Span| {
        let line = span.source().text()[..span.bytes().start].rsplit('\n').next().unwrap_or_default();
        line.contains(&format!("{}=", variable.key)) || line.contains(&format!("{}:=", variable.key))
    };
    variable.span.as_ref().is_none_or(|span| is_edited(span) || !is_assigned(span))
}

/// The script's other commands may change only as the job's own does, as do those of a loop.
fn disturbs_commands(old: &ScriptRun, new: &ScriptRun) -> bool {
    let changes = |index: usize| -> BTreeSet<(bool, &String)> {
        let (was, is) = (&old.commands[index], &new.commands[index]);
        was.difference(is)
            .map(|gone| (false, gone))
            .chain(is.difference(was).map(|come| (true, come)))
            .collect()
    };
    if (old.commands.len(), old.own, &old.touched) != (new.commands.len(), new.own, &new.touched) {
        return true;
    }
    let own = changes(old.own);
    (0..old.commands.len()).any(|index| !changes(index).is_subset(&own))
}
