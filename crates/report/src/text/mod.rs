//! Results as text for a terminal, and as tables.

pub(crate) mod annotations;
pub(crate) mod calibration;
pub(crate) mod comparison;
mod excerpts;
pub(crate) mod findings;
pub(crate) mod measured;
pub(crate) mod measurement;
pub(crate) mod optimization;
pub(crate) mod plan;
pub(crate) mod prediction;
pub(crate) mod sarif;
pub(crate) mod sizes;
pub(crate) mod summary;
pub(crate) mod variation;
