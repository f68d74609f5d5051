//! The `pipeplan` binary.

use std::process::ExitCode;

/// It asks for huge pages. Without them, page faults take half the time of a long simulation.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    ExitCode::from(pipeplan_cli::run(std::env::args_os()))
}
