//! An engine as front ends drive it.

use pipeplan_diagnostics::{Role, Value};
use pipeplan_job::{Key, Version};

use crate::Framework;
use crate::engine::{Engine, Neutral};

pub(crate) struct Backend {
    /// Whose schedules and defaults the job has.
    pub(crate) framework: &'static Framework,
    pub(crate) engine: &'static dyn Engine,
    /// The document of those of its keys that are no flags.
    pub(crate) file: Role,
    /// Its key for one of pipeplan's settings. Without one, the job's own field is set.
    pub(crate) key_of: fn(Key) -> Option<&'static str>,
    /// Its key and value for a field of its Python configuration, if that release has the field. Null sets nothing.
    pub(crate) field: fn(&str, &Value, Version) -> Option<(String, Value)>,
    /// Whether a switch that is off is left out, and not written as false.
    pub(crate) has_bare_switches: bool,
}

impl Backend {
    /// One that has no settings but pipeplan's.
    pub(crate) const fn plain(framework: &'static Framework) -> Self {
        Self {
            framework,
            engine: &Neutral,
            file: Role::Args,
            key_of: |_| None,
            field: |_, _, _| None,
            has_bare_switches: false,
        }
    }

    pub(super) fn role_of(&self, key: &str) -> Role {
        if key.starts_with("--") { Role::Args } else { self.file }
    }
}
