//! Searches that build on the executor.

mod arrangements;
pub mod clock;
pub mod optimize;
pub mod plan;
