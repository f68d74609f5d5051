//! The dependency graph of a schedule: flat arrays, with the edges computed from each action.

mod dot;
mod index;
pub(crate) mod needs;
mod validate;
mod visit;

pub use index::{Graph, Input};
pub use needs::Sends;
