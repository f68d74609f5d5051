//! Learns the factors of one cluster from a few runs on it.

mod doubt;
mod learn;
mod timed;

pub use doubt::Doubt;
pub use learn::{Contradiction, Learnt, Outcome, learn};
pub use timed::Timed;
