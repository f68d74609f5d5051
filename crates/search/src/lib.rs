//! Searches that build on the executor.

pub mod arrangements;
pub mod clock;
pub mod optimize;
pub mod plan;
pub mod steps;
