//! Changes to a user's files and flags, in their own words.

use std::fmt;

use pipeplan_diagnostics::{FromValue, Role, Syntax, Value};
use serde::Serialize;

use crate::{Key, Origin};

/// Sets or removes one key.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Edit {
    /// Whose words the key is in.
    #[serde(rename = "namespace")]
    pub role: Role,
    /// The key.
    pub key: String,
    /// The new value; none removes the key.
    pub value: Option<Value>,
}

impl Edit {
    /// Sets a key.
    pub fn set(role: Role, key: impl Into<String>, value: impl Into<Value>) -> Self {
        Self { role, key: key.into(), value: Some(value.into()) }
    }

    /// Removes a key.
    pub fn remove(role: Role, key: impl Into<String>) -> Self {
        Self { role, key: key.into(), value: None }
    }

    /// Sets one of pipeplan's flags.
    pub fn flag(key: Key, value: impl Into<Value>) -> Self {
        Self::set(Role::Flags, key.name(), value)
    }

    /// Sets the key that a value came from.
    pub fn at(origin: &Origin, value: impl Into<Value>) -> Self {
        let role = if origin.role == Role::Implied { Role::Flags } else { origin.role };
        Self::set(role, &origin.key, value)
    }

    /// Removes the key that a value came from.
    pub fn drop(origin: &Origin) -> Self {
        Self::remove(origin.role, &origin.key)
    }

    fn spelled_key(&self) -> String {
        match (self.role, Key::named(&self.key)) {
            (Role::Flags, Some(key)) => key.flag(),
            (Role::Scenario, Some(key)) if key.scenario_name() != key.name() => {
                format!("{}.{}", key.table().name(), key.scenario_name())
            }
            (Role::File { syntax: Syntax::Json, .. }, _) => format!("\"{}\"", self.key),
            _ => self.key.clone(),
        }
    }
}

/// The text to type, in the syntax of the namespace.
impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = self.spelled_key();
        let Some(value) = &self.value else { return write!(f, "remove {key}") };
        let literal = || serde_json::to_string(value).unwrap_or_default();
        match (self.role, value) {
            (Role::Flags | Role::Args | Role::Launcher, Value::Bool(true)) => {
                write!(f, "add {key}")
            }
            (Role::Flags, Value::Bool(false)) => write!(f, "{key}=false"),
            (Role::Flags | Role::Implied, _) => write!(f, "{key} {}", shell_word(value)),
            (Role::Args | Role::Launcher, _) => {
                write!(f, "{key} {}", value.items().iter().map(shell_word).collect::<Vec<_>>().join(" "))
            }
            (Role::Env, _) => write!(f, "{key}={}", shell_word(value)),
            (Role::File { syntax: Syntax::Overrides, .. }, _) => {
                write!(f, "{key}={}", shell_word(&value.as_override().into()))
            }
            // Pasted as it is, a dotted path would be one unknown key.
            (Role::File { syntax: Syntax::Json, .. }, _) => match self.key.rsplit_once('.') {
                Some((section, name)) => write!(f, "\"{name}\": {} in \"{section}\"", literal()),
                None => write!(f, "{key}: {}", literal()),
            },
            (Role::File { syntax: Syntax::Yaml, .. }, _) => match self.key.rsplit_once('.') {
                Some((section, name)) => write!(f, "{name}: {} in {section}", literal()),
                None => write!(f, "{key}: {}", literal()),
            },
            (Role::File { syntax: Syntax::Python, .. }, Value::Bool(truth)) => {
                write!(f, "{key}={}", if *truth { "True" } else { "False" })
            }
            (Role::File { syntax: Syntax::Python, .. }, Value::Null) => write!(f, "{key}=None"),
            (Role::File { syntax: Syntax::Python, .. }, Value::Text(call)) if call.ends_with("()") => {
                write!(f, "{key}={call}")
            }
            (Role::File { syntax: Syntax::Python, .. }, _) => write!(f, "{key}={}", literal()),
            (Role::Scenario | Role::File { syntax: Syntax::Toml, .. }, _) => {
                write!(f, "{key} = {}", literal())
            }
        }
    }
}

/// A value as one word of a shell command.
pub fn shell_word(value: &Value) -> String {
    let text = value.to_string();
    // shlex would quote a list for its commas.
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || ",.-_".contains(c)) {
        return text;
    }
    shlex::try_quote(&text).map(Into::into).unwrap_or_default()
}

/// One step of a fix.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// An edit in the framework's words.
    Edit(Edit),
    /// A new value of a neutral setting, which the framework turns into edits.
    Set(Key, Value),
}

impl Change {
    /// A new value of a neutral setting.
    pub fn set(key: Key, value: impl Into<Value>) -> Self {
        Self::Set(key, value.into())
    }

    /// The value that one of these changes gives a neutral setting.
    pub fn find<T: FromValue>(all: &[Self], key: Key) -> Option<T> {
        all.iter().rev().find_map(|change| match change {
            Self::Set(held, value) if *held == key => value.to(),
            _ => None,
        })
    }
}

impl From<Edit> for Change {
    fn from(edit: Edit) -> Self {
        Self::Edit(edit)
    }
}
