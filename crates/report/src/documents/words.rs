//! A candidate's job as text to paste, and as changes to the user's own files.

use pipeplan_diagnostics::{Role, Value};
use pipeplan_frameworks::{Documents, Pasted, pasted};
use pipeplan_job::{Edit, Key};
use serde::Serialize;

/// A layout in its framework's own words.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Words {
    /// The training program's arguments. Where pipeplan writes none for the framework, its own flags.
    pub args: Vec<String>,
    /// DeepSpeed's JSON or torchtitan's TOML, unless the plan starts from the user's files.
    pub config: Option<String>,
    /// The Python that goes with them, on the same terms.
    pub code: Option<String>,
    /// pipeplan's flags for what the framework's files do not say.
    pub flags: Vec<String>,
    /// What to change in the user's files.
    pub changes: Vec<LineChange>,
}

/// One setting to change.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LineChange {
    /// The new setting.
    #[serde(flatten)]
    pub edit: Edit,
    /// Its value now.
    pub was: Option<Value>,
    /// The file in which that value is written.
    pub file: Option<String>,
    /// Its line there, from 1.
    pub line: Option<usize>,
}

impl Words {
    /// The words of `job`, which is `written` under another layout.
    pub(super) fn of(docs: &Documents, written: &Documents) -> Self {
        let own = differences(docs, written, Role::Flags)
            .into_iter()
            .filter(|change| change.edit.key != Key::Gpus.name());
        let flags: Vec<String> = own
            .filter_map(|change| Some(own_flag(Key::named(&change.edit.key)?, &change.edit.value?)))
            .flatten()
            .collect();
        if written.has_native() {
            let roles = docs.documents().iter().map(|document| document.role);
            let native = roles.filter(|role| matches!(role, Role::Args | Role::File { .. }));
            let mut changes: Vec<_> = native.flat_map(|role| differences(docs, written, role)).collect();
            changes.sort_by_key(|change| (change.file.is_none(), change.file.clone(), change.line));
            return Self { args: docs.arguments(), flags, changes, ..Self::default() };
        }
        if !docs.has_native() {
            return Self { args: flags, ..Self::default() };
        }
        let Pasted { args, config, code } = pasted(docs);
        Self { args, config, code, flags, changes: vec![] }
    }
}

fn differences(docs: &Documents, written: &Documents, role: Role) -> Vec<LineChange> {
    let set = docs.settings(role).filter(|entry| {
        written.entry(role, &entry.key).is_none_or(|old| old.value.to_string() != entry.value.to_string())
    });
    let removed = written.settings(role).filter(|entry| docs.entry(role, &entry.key).is_none());
    let edits = set
        .map(|entry| Edit::set(role, &entry.key, entry.value.clone()))
        .chain(removed.map(|entry| Edit::remove(role, &entry.key)));
    let change = |edit: Edit| {
        let old = written.entry(role, &edit.key);
        // A value is changed where its variable is assigned, and a flag is removed where it stands.
        let place =
            old.and_then(|old| old.assigned.as_ref().filter(|_| edit.value.is_some()).or(old.span.as_ref()));
        LineChange {
            was: old.map(|old| old.value.clone()),
            file: place.map(|span| span.source().name().to_owned()),
            line: place.map(|span| span.position().0),
            edit,
        }
    };
    edits.map(change).collect()
}

fn own_flag(key: Key, value: &Value) -> Vec<String> {
    match value {
        Value::Bool(true) => vec![key.flag()],
        Value::Bool(false) => vec![format!("{}=false", key.flag())],
        value => vec![key.flag(), value.to_string()],
    }
}
