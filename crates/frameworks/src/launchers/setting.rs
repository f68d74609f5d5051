//! A value that a launcher reads, with the place where the user wrote it.

use std::fmt;

use pipeplan_diagnostics::{Entry, Missing, Role, Value};
use pipeplan_job::{Edit, Key};
use pipeplan_shell::Text;

/// An option, a variable, or a key of a launcher's configuration.
#[derive(Clone, Debug)]
pub(super) struct Setting {
    pub(super) role: Role,
    /// As a fix spells it: `--nnodes`, `#SBATCH --nodes` or `CUDA_VISIBLE_DEVICES`.
    pub(super) key: String,
    /// The flag as it is written. Empty for a default.
    pub(super) flag: Text,
    pub(super) value: Text,
    /// Its place, if that is not in the script.
    pub(super) span: Option<pipeplan_diagnostics::Span>,
}

impl Setting {
    pub(super) fn option(key: impl Into<String>, flag: Text, value: Text) -> Self {
        Self { role: Role::Launcher, key: key.into(), flag, value, span: None }
    }

    pub(super) fn variable(name: &str, value: &Text) -> Self {
        Self { role: Role::Env, ..Self::option(name, Text::default(), value.clone()) }
    }

    pub(super) fn configured(role: Role, entry: &Entry) -> Self {
        let value = Text::computed(entry.value.to_string(), None);
        Self { role, span: entry.span.clone(), ..Self::option(&entry.key, Text::default(), value) }
    }

    pub(super) fn count(&self) -> Known {
        self.value.number().map(|value| self.with(value)).ok_or_else(|| self.missing())
    }

    /// A count that follows from this setting.
    pub(super) fn with(&self, value: u64) -> Count {
        Count { value, from: self.clone() }
    }

    /// Why no count follows from it.
    pub(super) fn missing(&self) -> Missing {
        self.value.unknown().map_or_else(|| unknown(format!("`{self}` gives none")), unknown)
    }

    pub(super) fn set(&self, value: impl Into<Value>) -> Edit {
        Edit::set(self.role, &self.key, value)
    }

    pub(super) fn remove(&self) -> Edit {
        Edit::remove(self.role, &self.key)
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, value) = (&self.key, self.value.as_str());
        match self.role {
            Role::Env => write!(f, "{key}={value}"),
            Role::File { .. } => write!(f, "{key}: {value}"),
            _ if value.is_empty() => f.write_str(key),
            _ => write!(f, "{key} {value}"),
        }
    }
}

/// A number of processes, GPUs or nodes, with the setting that does most to decide it.
#[derive(Clone, Debug)]
pub(super) struct Count {
    pub(super) value: u64,
    pub(super) from: Setting,
}

pub(super) type Known = Result<Count, Missing>;

impl Count {
    pub(super) fn times(&self, factor: u64) -> Self {
        self.from.with(self.value.saturating_mul(factor))
    }

    /// The edit that makes it `value`, if it is written out, as in `8` or `gpu:a100:8`.
    pub(super) fn change(&self, value: u64) -> Option<Edit> {
        let kind = self.from.value.known()?.strip_suffix(&self.value.to_string())?;
        match kind {
            _ if value == 0 => None,
            "" => Some(self.from.set(value)),
            _ => kind.ends_with(':').then(|| self.from.set(format!("{kind}{value}"))),
        }
    }

    /// The number as the value of a variable.
    pub(super) fn text(&self) -> Text {
        Text::computed(self.value.to_string(), self.from.value.span())
    }
}

/// The count, if there is one and it is known.
pub(super) fn known(count: &Option<Known>) -> Option<&Count> {
    count.as_ref()?.as_ref().ok()
}

/// The gap that this cause leaves in the GPU count.
pub(super) fn unknown(why: impl fmt::Display) -> Missing {
    Missing::new(format!("the GPU count: {why}"), Key::Gpus.flag())
}
