//! A candidate's job as text to paste, and as changes to the user's own files.

use std::collections::BTreeMap;

use pipeplan_diagnostics::{Rewrite, Role, Value};
use pipeplan_evaluate::differences;
use pipeplan_evaluate::layouts::native_changes;
use pipeplan_frameworks::{Documents, Pasted, pasted};
use pipeplan_job::{Edit, Key};
use serde::Serialize;

/// A layout in its framework's own words.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Words {
    /// The training program's arguments. Where pipeplan writes none for the framework, its own flags.
    pub args: Vec<String>,
    /// The variables that the layout needs in the environment, beyond those that the user's script exports.
    pub env: BTreeMap<String, String>,
    /// DeepSpeed's JSON or torchtitan's TOML, unless the plan starts from the user's files.
    pub config: Option<String>,
    /// The Python that goes with them, on the same terms.
    pub code: Option<String>,
    /// pipeplan's flags for what the framework's files do not say.
    pub flags: Vec<String>,
    /// What to change in the user's files.
    pub changes: Vec<LineChange>,
    /// The same as edits of their text.
    #[serde(flatten)]
    pub rewrite: Rewrite,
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
    /// The file in which it is changed.
    pub file: Option<String>,
    /// Its line there, from 1.
    pub line: Option<usize>,
}

impl Words {
    /// The words of `docs`, which is `written` under another layout.
    pub(super) fn of(docs: &Documents, written: &Documents, rewrite: Rewrite) -> Self {
        let own =
            differences(written, docs, Role::Flags).into_iter().filter(|edit| edit.key != Key::Gpus.name());
        let flags: Vec<String> =
            own.filter_map(|edit| Some(own_flag(Key::named(&edit.key)?, &edit.value?))).flatten().collect();
        let exported = differences(written, docs, Role::Env).into_iter();
        let env = exported.filter_map(|edit| Some((edit.key, edit.value?.to_string()))).collect();
        if written.has_native() {
            let edits = native_changes(written, docs).into_iter();
            let mut changes: Vec<_> = edits.map(|edit| LineChange::of(edit, written, &rewrite)).collect();
            changes.sort_by_key(|change| (change.file.is_none(), change.file.clone(), change.line));
            return Self { args: docs.arguments(), env, flags, changes, rewrite, ..Self::default() };
        }
        if !docs.has_native() {
            return Self { args: flags, rewrite, ..Self::default() };
        }
        let Pasted { args, config, code } = pasted(docs);
        Self { args, env, config, code, flags, changes: vec![], rewrite }
    }
}

impl LineChange {
    fn of(edit: Edit, written: &Documents, rewrite: &Rewrite) -> Self {
        let old = written.entry(edit.role, &edit.key);
        let made = rewrite.text_edits.iter().find(|made| made.key == edit.key);
        // One that follows from another edit, or that is left to the user, is where its value comes from.
        let place =
            old.and_then(|old| old.assigned.as_ref().filter(|_| edit.value.is_some()).or(old.span.as_ref()));
        let place = place.map(|span| (span.source().name().to_owned(), span.position().0));
        let (file, line) = made.map(|made| (made.file.clone(), made.line)).or(place).unzip();
        Self { was: old.map(|old| old.value.clone()), file, line, edit }
    }
}

fn own_flag(key: Key, value: &Value) -> Vec<String> {
    match value {
        Value::Bool(true) => vec![key.flag()],
        Value::Bool(false) => vec![format!("{}=false", key.flag())],
        value => vec![key.flag(), value.to_string()],
    }
}
