//! Searches that build on the executor.

pub mod clock;
pub mod optimize;
pub mod plan;
