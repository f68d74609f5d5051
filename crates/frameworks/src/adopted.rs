//! A framework's settings that only the cost model reads, and that no rule checks.

use pipeplan_diagnostics::{Entry, Role, Value};
use pipeplan_job::{Key, Origin, Setting, Version};

use crate::{Documents, Review};

impl Review<'_> {
    /// Gives one of pipeplan's settings the value of a framework's entry, if there is one.
    pub(crate) fn adopt(&mut self, key: Key, role: Role, entry: Option<&Entry>) {
        self.adopt_as(key, role, entry, |value| Some(value.clone()));
    }

    /// The same through `translate`.
    pub(crate) fn adopt_as<T: Into<Value>>(
        &mut self,
        key: Key,
        role: Role,
        entry: Option<&Entry>,
        translate: impl FnOnce(&Value) -> Option<T>,
    ) {
        let given =
            entry.map(|entry| Setting { value: entry.value.clone(), origin: Origin::given(role, entry) });
        self.take_as(key, given, translate);
    }

    /// As [`Review::adopt`], for a value that has been looked up already.
    pub(crate) fn take(&mut self, key: Key, given: Option<Setting<Value>>) {
        self.take_as(key, given, |value| Some(value.clone()));
    }

    /// A value that `translate` or the setting does not take is left to the table of effects, and one that a script
    /// works out leaves the setting unknown.
    pub(crate) fn take_as<T: Into<Value>>(
        &mut self,
        key: Key,
        given: Option<Setting<Value>>,
        translate: impl FnOnce(&Value) -> Option<T>,
    ) {
        let Some(Setting { value, origin }) = given.filter(|_| self.docs.stated(key).is_none()) else {
            return;
        };
        let field = self.job.field_mut(key);
        if let Some(missing) = value.missing() {
            return field.set_value(Err(missing.clone().supplied_by(key.flag())));
        }
        if let Some(value) = translate(&value).and_then(|value| key.domain().parse(&value.into()).ok()) {
            field.set_value(Ok(Setting { value, origin }));
        }
    }
}

impl Documents {
    /// The first of these flags, which spaces separate, that the program is given.
    pub(crate) fn first_argument(&self, names: &str) -> Option<&Entry> {
        names.split(' ').find_map(|name| self.flag(Role::Args, name))
    }

    /// Whether the script installs a release of Transformers that is older than this one.
    pub(crate) fn has_transformers_before(&self, release: Version) -> bool {
        self.installed("transformers").is_some_and(|installed| installed < release)
    }
}

/// The lower-case words of a value, however they are separated or quoted.
pub(crate) fn words(value: &Value) -> Vec<String> {
    let text = value.to_string().to_lowercase();
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c));
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}
