//! Typed values that remember where they came from.

use std::fmt;

use crate::{Entry, Gap, Key, Namespace, Span};

/// How a value came to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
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
#[non_exhaustive]
pub struct Origin {
    /// Whose words the key is in.
    pub namespace: Namespace,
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
    pub fn given(namespace: Namespace, entry: &Entry) -> Self {
        let Entry { key, span, assigned, .. } = entry.clone();
        Self { namespace, key, provenance: Provenance::Given, span, assigned }
    }

    /// A key that was left out.
    pub fn default_of(namespace: Namespace, key: impl Into<String>) -> Self {
        Self { namespace, key: key.into(), provenance: Provenance::Default, span: None, assigned: None }
    }

    /// A value that follows from others.
    pub fn derived(name: impl Into<String>) -> Self {
        Self { provenance: Provenance::Derived, ..Self::default_of(Namespace::Implied, name) }
    }

    /// Whether the user wrote the value.
    pub fn is_given(&self) -> bool {
        self.provenance == Provenance::Given
    }

    /// The key as the user knows it.
    pub fn name(&self) -> String {
        match (self.namespace, Key::named(&self.key)) {
            (Namespace::Flags, Some(key)) => key.flag(),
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

impl<T: fmt::Display> fmt::Display for Setting<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.origin.name(), self.value)
    }
}

/// A setting, or why it is not known. Inside a check, `?` on it skips the check.
pub type Known<T> = Result<Setting<T>, Gap>;

/// What looking up a key found.
#[derive(Clone, Debug)]
pub enum Lookup<T> {
    /// It is there.
    Found(Setting<T>),
    /// It is left out.
    Absent(Origin),
    /// It is there, but its value is not known.
    Unknown(Gap),
}

impl<T> Lookup<T> {
    /// The setting, with a default for a key left out.
    pub fn or(self, default: T) -> Known<T> {
        match self {
            Self::Found(setting) => Ok(setting),
            Self::Absent(origin) => Ok(Setting { value: default, origin }),
            Self::Unknown(gap) => Err(gap),
        }
    }

    /// The setting of a key that may be left out.
    pub fn optional(self) -> Result<Option<Setting<T>>, Gap> {
        match self {
            Self::Found(setting) => Ok(Some(setting)),
            Self::Absent(_) => Ok(None),
            Self::Unknown(gap) => Err(gap),
        }
    }

    /// The setting, with `gap` for a key left out.
    pub fn or_gap(self, gap: Gap) -> Known<T> {
        self.optional()?.ok_or(gap)
    }
}
