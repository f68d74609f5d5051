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
mod disk;
mod expand;
mod file_tools;
mod files;
mod filters;
mod flow;
mod launch;
mod launchers;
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
mod script;
mod sed;
mod settings;
mod shell;
mod slurm;
mod source;
mod span;
mod state;
mod status;
mod syntax;
mod text;
mod tools;
mod unknown;
mod variable;
mod variables;
mod wrappers;

pub use disk::{File, Files, NoFiles};
pub use launchers::{Launch, Launchers, NoLaunchers, Started, Wrapper};
pub use limits::Error;
pub use options::{Flag, flags, is_flag};
pub use script::{Evaluation, Script};
pub use span::Span;
pub use text::Text;
pub use unknown::{Cause, Unknown};
pub use wrappers::is_command;

/// Evaluates a script, reading the files that it names through `files`.
pub fn evaluate(script: &Script, files: &mut dyn Files) -> Result<Evaluation, Error> {
    shell::Shell::evaluate(script, files)
}
