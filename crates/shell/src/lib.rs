//! Reads a launch script as bash would run it, without running anything.
//!
//! [`evaluate`] follows variables, conditions, loops, functions, sourced files and files that the script
//! writes, and returns each program that the script would start. What cannot be known stays in the text
//! as a hole that carries its cause ([`Unknown`]), and every byte remembers where it was written.
//!
//! ```
//! use pipeplan_shell::{File, NoFiles, Script, evaluate};
//!
//! let text = "PP=4\npython train.py --pp $((2 * PP)) --data $DATA".to_owned();
//! let evaluation = evaluate(&Script::new("train.sh", File { id: 0, text }), &mut NoFiles)?;
//! let launch = &evaluation.launches[0];
//! assert_eq!(launch.arguments[1].known(), Some("8"));
//! assert_eq!(launch.arguments[3].unknown().unwrap().remedy().unwrap(), "--env DATA=VALUE");
//! # Ok::<(), pipeplan_shell::Error>(())
//! ```

mod arithmetic;
mod assign;
mod braces;
mod branch;
mod builtins;
mod command;
mod condition;
mod control;
mod declare;
mod expand;
mod file_tools;
mod files;
mod filters;
mod launch;
mod limits;
mod lookup;
mod loops;
mod merge;
mod options;
mod parameter;
mod pattern;
mod pieces;
mod prepare;
mod print;
mod read;
mod redirect;
mod regex;
mod sed;
mod settings;
mod shell;
mod slurm;
mod source;
mod state;
mod status;
mod syntax;
mod text;
mod tools;
mod unknown;
mod variable;
mod variables;
mod wrappers;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

pub use files::{File, Files, NoFiles};
pub use launch::{Launch, Launchers, NoLaunchers, Started, Wrapper};
pub use limits::Error;
pub use options::{Flag, flags, is_flag};
pub use text::{Span, Text};
pub use unknown::{Cause, Unknown};
pub use wrappers::is_command;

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

/// Evaluates a script, reading the files that it names through `files`.
pub fn evaluate(script: &Script, files: &mut dyn Files) -> Result<Evaluation, Error> {
    shell::Shell::evaluate(script, files)
}
