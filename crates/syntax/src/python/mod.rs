//! Works out the literal values of a Python file, without running it.
//!
//! Assignments, arithmetic, conditions and the file's own functions are followed. A call of anything else is only
//! recorded, as an [`Object`] that holds its arguments. What depends on the rest is unknown.

mod calls;
mod expressions;
mod heap;
mod imports;
mod operators;
mod parse;
mod state;
mod statements;
mod values;

pub use imports::module_file;
pub use state::{Evaluator, Library};
pub use values::{Function, Held, Id, Kind, Object, Slot, Written};

#[cfg(test)]
mod tests;
