//! What every reader produces: keys, values and where they were written.

use serde::{Serialize, Serializer};

use crate::{Flaw, FlawKind, Missing, Span, Value};

/// The part that a document plays in a job, which tells whose words its keys are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// pipeplan's flags, keyed by the settings' names.
    Flags,
    /// A scenario file, keyed like the flags.
    Scenario,
    /// What a preset, a `config.json` or a schedule file implies, keyed like the flags. Anything stated wins over it.
    Implied,
    /// The training program's arguments, keyed by `--flag`.
    Args,
    /// The launcher's options, keyed by `--flag`.
    Launcher,
    /// The environment of the training program.
    Env,
    /// A file of a framework, keyed by dotted path. Each framework declares its own.
    File {
        /// What the file is, as in `DeepSpeed configuration`.
        title: &'static str,
        /// How it is written.
        syntax: Syntax,
    },
}

/// How a framework's file is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the language of that name")]
pub enum Syntax {
    Json,
    Yaml,
    Toml,
    Python,
    /// Hydra's `key=value` words on a command line.
    Overrides,
}

impl Role {
    /// Whether the keys are pipeplan's own.
    pub fn is_own(self) -> bool {
        matches!(self, Self::Flags | Self::Scenario | Self::Implied)
    }
}

/// A result document tells a file by its syntax, which is what a program needs to edit it.
impl Serialize for Role {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let name = match self {
            Self::File { syntax, .. } => format!("{syntax:?}"),
            other => format!("{other:?}"),
        };
        name.to_lowercase().serialize(serializer)
    }
}

/// One key with its value.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The key, as its namespace spells it.
    pub key: String,
    /// The value.
    pub value: Value,
    /// Where key and value are written.
    pub span: Option<Span>,
    /// Where the variable that holds the value was assigned, if that is elsewhere.
    pub assigned: Option<Span>,
}

impl Entry {
    /// An entry that is written in no file.
    pub fn new(key: impl Into<String>, value: impl Into<Value>) -> Self {
        Self { key: key.into(), value: value.into(), span: None, assigned: None }
    }

    /// The same entry, written at `span`.
    #[must_use]
    pub fn at(self, span: Span) -> Self {
        Self { span: Some(span), ..self }
    }

    /// Its key without leading dashes and with underscores, for programs that take `--max-length` and `--max_length`.
    pub fn snake_name(&self) -> String {
        self.key.trim_start_matches('-').replace('-', "_")
    }
}

/// The entries of one namespace, in the order written. Of two with one key, the later counts.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    /// Whose words these are.
    pub role: Role,
    /// The entries.
    pub entries: Vec<Entry>,
    /// Where a finding about a missing key points: the start of the file, or the command.
    pub span: Option<Span>,
    /// The code that makes it, where a file makes several. Entries that are written elsewhere are inherited.
    pub body: Option<Span>,
    /// Why it may have further entries, so that a key that is left out is unknown.
    pub unseen: Option<Missing>,
    /// A variable among a script's arguments that nobody gave. It counts as empty, and may be meant to hold flags.
    pub not_given: Option<Missing>,
    /// The words of a command that stand for further arguments, as the script has them: `$EXTRA_ARGS`.
    pub further_words: Vec<String>,
    /// What is irregular in the file's syntax.
    pub flaws: Vec<Flaw>,
}

impl Document {
    /// A document of these entries.
    pub fn new(role: Role, entries: Vec<Entry>) -> Self {
        Self {
            role,
            entries,
            span: None,
            body: None,
            unseen: None,
            not_given: None,
            further_words: vec![],
            flaws: vec![],
        }
    }

    /// A document whose entries are not known, for this reason.
    pub fn unread(role: Role, missing: Missing) -> Self {
        Self { unseen: Some(missing), ..Self::new(role, vec![]) }
    }

    /// The entry that counts for a key.
    pub fn get(&self, key: &str) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| entry.key == key)
    }

    /// Whether its file did not parse, so that its entries are incomplete.
    pub fn is_unreadable(&self) -> bool {
        self.flaws.iter().any(|flaw| flaw.kind == FlawKind::Unreadable)
    }

    /// The entries that count, in the order written, without the sections themselves.
    pub fn settings(&self) -> impl Iterator<Item = &Entry> {
        let is_last = |entry: &Entry| self.get(&entry.key).is_some_and(|last| std::ptr::eq(last, entry));
        self.entries.iter().filter(move |entry| entry.value != Value::Table && is_last(entry))
    }

    /// Whether an entry comes from a base, which other jobs may inherit from too.
    pub fn inherits(&self, entry: &Entry) -> bool {
        let Some(place) = &entry.span else { return false };
        let is_elsewhere = |own: &Span| own.source().name() != place.source().name();
        match (&self.body, self.role) {
            (Some(body), _) => is_elsewhere(body) || !body.bytes().contains(&place.bytes().start),
            (None, Role::File { syntax: Syntax::Yaml, .. }) => self.span.as_ref().is_some_and(is_elsewhere),
            _ => false,
        }
    }

    /// Removes a key, and the members of the section that it names.
    pub fn remove(&mut self, key: &str) {
        let inside = |entry: &Entry| {
            entry.key.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.entries.retain(|entry| !inside(entry));
    }
}
