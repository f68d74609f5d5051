//! The programs that a script starts, and the launchers around them.

use crate::options::is_setting;
use crate::span::Span;
use crate::text::Text;
use crate::unknown::Unknown;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

/// What the evaluator needs to know of the programs that start a job's processes.
pub trait Launchers: Debug + Sync {
    /// What the command or Python module of this name starts, if it is a launcher.
    fn started(&self, name: &str, words: &[Text]) -> Option<Started>;
    /// Whether a training command is installed under this name.
    fn trains(&self, _name: &str) -> bool {
        false
    }
    /// Whether a script is written for `sbatch`.
    fn is_batch_script(&self, script: &Text) -> bool;
    /// The variables that the last of `wrappers` sets. One without a value is left to the cluster.
    fn variables(&self, wrappers: &[Arc<Wrapper>]) -> Vec<(&'static str, Option<Text>)>;
}

/// Where, among a launcher's words, its own options end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Started {
    /// A Python file or module begins at this word.
    Program(usize),
    /// A command of any kind begins at this word.
    Command(usize),
}

/// Takes every launcher for a program like any other.
#[derive(Clone, Copy, Debug)]
pub struct NoLaunchers;

impl Launchers for NoLaunchers {
    fn started(&self, _: &str, _: &[Text]) -> Option<Started> {
        None
    }

    fn is_batch_script(&self, _: &Text) -> bool {
        false
    }

    fn variables(&self, _: &[Arc<Wrapper>]) -> Vec<(&'static str, Option<Text>)> {
        vec![]
    }
}

/// A command around a program that may decide where and how often it runs: a launcher, `sbatch`, `ssh`,
/// a container, or a command that is not known.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Wrapper {
    /// The command or Python module.
    pub name: Text,
    /// Its own words.
    pub options: Vec<Text>,
    /// The words that it starts.
    pub command: Vec<Text>,
    /// For `sbatch`, the script that it submits.
    pub script: Option<Text>,
    /// The directory in which it runs.
    pub directory: Text,
    /// The variables that are exported to it.
    pub environment: BTreeMap<String, Text>,
    /// The unknown condition under which it starts.
    pub condition: Option<Unknown>,
}

/// A program that the script starts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// The commands that start it, the outermost first.
    pub wrappers: Vec<Arc<Wrapper>>,
    /// The Python file, module or executable.
    pub program: Text,
    /// Where its command is written, even if the words come from a variable.
    pub place: Option<Span>,
    /// The program's arguments.
    pub arguments: Vec<Text>,
    /// The variables that the script exports to it.
    pub environment: BTreeMap<String, Text>,
    /// The content of each file that the script wrote and the command names, by that word.
    pub written: BTreeMap<String, Text>,
    /// Where on disk each other configuration, Python file or file of a wrapper is, by the word that names it.
    pub found: BTreeMap<String, PathBuf>,
    /// The unknown condition under which it starts.
    pub condition: Option<Unknown>,
}

impl Launch {
    /// Whether its name is a flag or an override, as in the rest of a command that was cut short.
    pub fn is_remainder(&self) -> bool {
        is_setting(self.program.as_str())
    }

    /// Whether the two give one program the same arguments.
    pub fn is_like(&self, other: &Self) -> bool {
        self.program.same(&other.program)
            && self.arguments.iter().map(Text::as_str).eq(other.arguments.iter().map(Text::as_str))
    }
}

/// The wrappers around the current command.
pub(crate) type Surroundings = Vec<Arc<Wrapper>>;
