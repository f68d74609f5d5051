//! The `pipeplan` binary.

use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(pipeplan_cli::run(std::env::args_os()))
}
