//! Typed values that remember where they came from.

use std::fmt;

use pipeplan_diagnostics::{Entry, FromValue, Missing, Role, Span, Value};

use crate::Key;

/// How a value came to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance {
    /// The user wrote it.
    Given,
    /// The key was left out, and writing it would change the value.
    Default,
    /// It follows from other values, and no key sets it.
    Derived,
}

/// The key behind a value.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    /// Whose words the key is in.
    pub role: Role,
    /// The key, or for a derived value what the field calls it.
    pub key: String,
    /// How the value came to be.
    pub provenance: Provenance,
    /// Where it is written.
    pub span: Option<Span>,
    /// Where the variable that holds it was assigned.
    pub assigned: Option<Span>,
}

impl Origin {
    /// The origin of an entry's value.
    pub fn given(role: Role, entry: &Entry) -> Self {
        let Entry { key, span, assigned, .. } = entry.clone();
        Self { role, key, provenance: Provenance::Given, span, assigned }
    }

    /// A key that was left out.
    pub fn default_of(role: Role, key: impl Into<String>) -> Self {
        Self { role, key: key.into(), provenance: Provenance::Default, span: None, assigned: None }
    }

    /// A value that follows from others.
    pub fn derived(name: impl Into<String>) -> Self {
        Self { provenance: Provenance::Derived, ..Self::default_of(Role::Implied, name) }
    }

    /// Whether the user wrote the value.
    pub fn is_given(&self) -> bool {
        self.provenance == Provenance::Given
    }

    /// The key as the user knows it.
    pub fn name(&self) -> String {
        match (self.role, Key::named(&self.key)) {
            (Role::Flags, Some(key)) => key.flag(),
            _ => self.key.clone(),
        }
    }
}

/// A value with its origin. It prints as its key and value: `--pp 4`.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting<T> {
    /// The value.
    pub value: T,
    /// Where it came from.
    pub origin: Origin,
}

impl<T> Setting<T> {
    /// A value that follows from others, under the name that messages give it.
    pub fn derived(name: impl Into<String>, value: T) -> Self {
        Self { value, origin: Origin::derived(name) }
    }

    /// Another value of the same origin.
    pub fn with<U>(&self, value: U) -> Setting<U> {
        Setting { value, origin: self.origin.clone() }
    }
}

/// A setting that has no type yet.
pub type RawSetting = Setting<Value>;

impl RawSetting {
    /// An entry of the document of this role.
    pub fn given(role: Role, entry: &Entry) -> Self {
        Self { value: entry.value.clone(), origin: Origin::given(role, entry) }
    }
}

impl<T: Clone + Into<Value>> Setting<T> {
    /// The same setting as another type. One that has no such value is left to the rule that reports it.
    pub fn to<U: FromValue>(&self) -> Known<U> {
        self.value.clone().into().to().map(|value| self.with(value)).ok_or_else(Missing::after_error)
    }
}

/// A known value as another type, as [`Setting::to`] gives it.
pub fn typed<T: Clone + Into<Value>, U: FromValue>(known: &Known<T>) -> Known<U> {
    known.as_ref()?.to()
}

impl<T: fmt::Display> fmt::Display for Setting<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.origin.name(), self.value)
    }
}

/// A setting, or why it is not known. Inside a check, `?` on it skips the check.
pub type Known<T> = Result<Setting<T>, Missing>;

/// What looking up a key found.
#[derive(Clone, Debug)]
pub enum Lookup<T> {
    /// It is there.
    Found(Setting<T>),
    /// It is left out.
    Absent(Origin),
    /// It is there, but its value is not known.
    Unknown(Missing),
}

impl<T> Lookup<T> {
    /// The setting, with a default for a key left out.
    pub fn or(self, default: T) -> Known<T> {
        match self {
            Self::Found(setting) => Ok(setting),
            Self::Absent(origin) => Ok(Setting { value: default, origin }),
            Self::Unknown(missing) => Err(missing),
        }
    }

    /// The setting of a key that may be left out.
    pub fn optional(self) -> Result<Option<Setting<T>>, Missing> {
        match self {
            Self::Found(setting) => Ok(Some(setting)),
            Self::Absent(_) => Ok(None),
            Self::Unknown(missing) => Err(missing),
        }
    }

    /// The setting, with `gap` for a key left out.
    pub fn or_missing(self, missing: Missing) -> Known<T> {
        self.optional()?.ok_or(missing)
    }
}
