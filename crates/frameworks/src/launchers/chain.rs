//! Reads a chain of launchers, such as `sbatch`, `srun`, `torchrun`, for their rules and for the evaluator of scripts.

use std::sync::Arc;

use pipeplan_shell::{Started, Text, Wrapper};

use super::launcher::{Command, Launcher};
use super::options::Reader;
use super::registry::{named, of};
use super::report::Report;
use super::site::Site;
use super::slurm;
use crate::Documents;

/// What a fix puts before a flag. The flags of a launcher of commands must not pass for those of the next one.
pub(super) fn prefix(launcher: &Launcher) -> String {
    launcher
        .names
        .first()
        .filter(|_| launcher.starts_commands)
        .map(|name| format!("{name} "))
        .unwrap_or_default()
}

fn reader<'a>(launcher: &'a Launcher, prefix: &'a str, is_command: &'a dyn Fn(&str) -> bool) -> Reader<'a> {
    Reader { syntax: &launcher.syntax, prefix, is_command, has_quotes: false }
}

fn is_command(word: &str) -> bool {
    pipeplan_shell::is_command(word) || named(word).is_some()
}

/// A launcher's words from its first option on.
pub(super) fn own_words(wrapper: &Wrapper) -> &[Text] {
    let first = wrapper.options.iter().position(|word| word.as_str().starts_with('-') || word.is_hole());
    first.map_or(&[], |first| &wrapper.options[first..])
}

/// Reads each wrapper as a command, and returns them with the site of what the last one starts.
pub(super) fn read(wrappers: &[Arc<Wrapper>]) -> (Vec<Command>, Site) {
    let (docs, mut site, mut commands) = (Documents::default(), Site::default(), vec![]);
    let mut set = std::collections::BTreeMap::new();
    for wrapper in wrappers {
        let (launcher, mut environment) = (of(wrapper), wrapper.environment.clone());
        let prefix = prefix(launcher);
        let is_command = |word: &str| {
            is_command(word) || wrapper.command.first().is_some_and(|first| first.as_str() == word)
        };
        let reader = reader(launcher, &prefix, &is_command);
        let directives = launcher.directives.zip(wrapper.script.as_ref());
        let mut options = directives.map(|(read, script)| read(script, &reader)).unwrap_or_default();
        options.extend(reader.read(&[own_words(wrapper), &wrapper.command].concat()).0);
        // What an outer launcher has set is worked out afresh, with the job's other files at hand.
        set.extend(site.variables.drain(..));
        for (name, value) in set.iter().filter_map(|(name, value)| Some((*name, Option::as_ref(value)?))) {
            match environment.get(name).map(|held| held.as_str() == Text::as_str(value)) {
                Some(true) => drop(environment.remove(name)),
                Some(false) => {}
                None => drop(environment.insert(name.to_owned(), Text::default())),
            }
        }
        let command = Command {
            launcher,
            wrapper: wrapper.clone(),
            options,
            environment,
            hostfile: None,
            is_alone: false,
        };
        (launcher.start)(
            &command,
            &mut site,
            &mut Report { docs: &docs, spans: &|_| None, findings: vec![] },
        );
        commands.push(command);
    }
    (commands, site)
}

/// The launchers, for the evaluator.
#[derive(Debug)]
pub struct Launchers {
    /// Whether a framework installs a training command of this name.
    pub(crate) trains: fn(&str) -> bool,
}

impl pipeplan_shell::Launchers for Launchers {
    fn started(&self, name: &str, words: &[Text]) -> Option<Started> {
        // The evaluator follows sbatch into its script by itself.
        let launcher = named(name).filter(|launcher| launcher.directives.is_none())?;
        let own = match launcher.verb.filter(|_| launcher.names.first() == Some(&name)) {
            None => words,
            Some(verb) => match words.split_at_checked(verb.split(' ').count()) {
                Some((first, rest)) if first.iter().map(Text::as_str).eq(verb.split(' ')) => rest,
                _ => &[],
            },
        };
        let is_command =
            |word: &str| is_command(word) || self.trains(word.rsplit('/').next().unwrap_or(word));
        let start = words.len() - reader(launcher, "", &is_command).read(own).1.len();
        Some(if launcher.starts_commands { Started::Command(start) } else { Started::Program(start) })
    }

    fn trains(&self, name: &str) -> bool {
        (self.trains)(name)
    }

    fn is_batch_script(&self, script: &Text) -> bool {
        slurm::is_batch_script(script)
    }

    fn variables(&self, wrappers: &[Arc<Wrapper>]) -> Vec<(&'static str, Option<Text>)> {
        read(wrappers).1.variables
    }
}
