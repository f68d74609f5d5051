//! What the evaluator is given, and what it returns.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::{Error, File, Launch, Launchers, NoLaunchers, Span, Text};

/// A script and what it is started with.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Script {
    /// The path as the user gave it, which is `$0`.
    pub path: PathBuf,
    /// Its content.
    pub file: File,
    /// The absolute directory that it starts in.
    pub directory: PathBuf,
    /// `$1`, `$2` and so on.
    pub arguments: Vec<String>,
    /// Environment variables. Each also stands in where the script assigns it something unknown.
    pub environment: Vec<(String, String)>,
    /// The launchers to follow to the programs that they start.
    pub launchers: &'static dyn Launchers,
}

impl Script {
    /// A script started in `/` with no arguments and an unknown environment.
    pub fn new(path: impl Into<PathBuf>, file: File) -> Self {
        let (path, directory) = (path.into(), "/".into());
        Self { path, file, directory, arguments: vec![], environment: vec![], launchers: &NoLaunchers }
    }
}

/// What a script would do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Evaluation {
    /// The programs that it starts, in order.
    pub launches: Vec<Launch>,
    /// The words after each `pip install`, in order.
    pub requirements: Vec<String>,
    /// The files that it leaves behind, by absolute path.
    pub written: BTreeMap<String, Text>,
    /// The paths that it writes, makes, copies or removes, as it spells them.
    pub touched: BTreeSet<String>,
    /// The paths of sourced files and scripts that could not be read.
    pub unread: Vec<Text>,
    /// Where a check or an error would end the script. Evaluation goes on past a check for a missing value.
    pub failed_guards: Vec<Span>,
    /// Text given to `eval`, `bash -c` or `$(...)` that bash would not parse.
    pub syntax_errors: Vec<Error>,
    /// The work that it took, of which a command is about 400.
    pub work: usize,
}
