//! A model's architecture: its sizes, and the kind of each layer.

mod read;
mod sizes;
mod stack;

pub use sizes::Model;
pub(crate) use stack::{Layer, Side};
