//! The command line: parses, calls, prints. The only crate that prints or picks an exit status.
//!
//! The browser app shares its grammar, through [`Request`]. What needs a terminal is left out there.
#![cfg_attr(target_arch = "wasm32", allow(dead_code))]

mod command;
mod editing;
#[cfg(not(target_arch = "wasm32"))]
mod interrupt;
mod output;
#[cfg(not(target_arch = "wasm32"))]
mod progress;
mod request;
#[cfg(not(target_arch = "wasm32"))]
mod run;
mod settings;
mod short_help;
mod view;

pub use request::{Request, command};
#[cfg(not(target_arch = "wasm32"))]
pub use run::run;
