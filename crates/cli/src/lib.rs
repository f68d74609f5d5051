//! The command line: parses, calls, prints.

use std::ffi::OsString;

use clap::Parser;

#[derive(Parser)]
#[command(name = "pipeplan", version, arg_required_else_help = true)]
struct Cli {}

/// Runs one command and returns its exit status.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    Cli::parse_from(args);
    0
}
