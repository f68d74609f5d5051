//! Searches that build on the executor.

pub mod optimize;
pub mod plan;
