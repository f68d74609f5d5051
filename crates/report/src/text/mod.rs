//! Results as text for a terminal, and as tables.

pub(crate) mod comparison;
mod excerpts;
pub(crate) mod findings;
pub(crate) mod github;
pub(crate) mod measured;
pub(crate) mod optimization;
pub(crate) mod plan;
pub(crate) mod prediction;
pub(crate) mod summary;
