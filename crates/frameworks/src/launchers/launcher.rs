//! What a launcher is, and one use of it in a script.

use std::collections::BTreeMap;
use std::sync::Arc;

use pipeplan_shell::{Text, Wrapper};

use super::options::{Options, Reader};
use super::report::Report;
use super::setting::{Known, Setting, unknown};
use super::site::{Site, visible};
use super::syntax::Syntax;
use crate::Framework;

#[derive(Debug)]
pub(super) struct Launcher {
    /// Its commands and Python modules. Messages use the first.
    pub(super) names: &'static [&'static str],
    /// The words that must follow the first of them, as in `accelerate launch`.
    pub(super) verb: Option<&'static str>,
    pub(super) syntax: Syntax,
    /// Whether it starts any command, perhaps another launcher, and not a Python program.
    pub(super) starts_commands: bool,
    /// Whether it may start them on other machines.
    pub(super) reaches_other_nodes: bool,
    /// Reads the options that it takes from a script that it submits.
    pub(super) directives: Option<fn(&Text, &Reader<'_>) -> Options>,
    /// The option that names a file of hosts.
    pub(super) hostfile: Option<&'static str>,
    /// The framework that it gives away.
    pub(super) framework: Option<&'static Framework>,

    /// Checks the command where it runs, and makes the site that of what it starts.
    pub(super) start: fn(&Command, &mut Site, &mut Report<'_>),
}

impl Launcher {
    pub(super) const PLAIN: Self = Self {
        names: &[],
        verb: None,
        syntax: Syntax::NONE,
        starts_commands: false,
        reaches_other_nodes: false,
        directives: None,
        hostfile: None,
        framework: None,
        start: |_, _, _| {},
    };
}

#[derive(Clone, Debug)]
pub(super) struct Command {
    pub(super) launcher: &'static Launcher,
    pub(super) wrapper: Arc<Wrapper>,
    pub(super) options: Options,
    /// The variables that the user or the script exports to it. One that the script takes away is empty.
    pub(super) environment: BTreeMap<String, Text>,
    /// The content of its hostfile, if that is at hand.
    pub(super) hostfile: Option<Text>,
    /// Whether nothing else in the script starts the same program on other nodes.
    pub(super) is_alone: bool,
}

impl Command {
    pub(super) fn title(&self) -> &'static str {
        self.launcher.names.first().unwrap_or(&"the launcher")
    }

    /// The command's own name, to point at.
    pub(super) fn name(&self) -> Setting {
        Setting::option(self.title(), self.wrapper.name.clone(), Text::default())
    }

    /// The value of an option that is left out.
    pub(super) fn default(&self, key: &str, value: &str) -> Setting {
        Setting::option(key, Text::default(), Text::computed(value, self.wrapper.name.span()))
    }

    pub(super) fn variable(&self, name: &str) -> Option<Setting> {
        let value = self.environment.get(name).filter(|value| !value.as_str().is_empty())?;
        Some(Setting::variable(name, value))
    }

    /// The GPUs of a launcher that takes all that it finds.
    pub(super) fn every_gpu(&self, site: &Site) -> Known {
        let given = || self.variable("SLURM_GPUS_ON_NODE").map(|gpus| gpus.count());
        let found = visible(&self.environment).or(site.gpus_in_sight.clone().map(Ok)).or_else(given);
        found.unwrap_or_else(|| Err(unknown("the launcher takes every GPU that it finds")))
    }
}
