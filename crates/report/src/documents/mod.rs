//! The result documents. Each serialises to what `--format json` prints.

pub(crate) mod baseline;
pub(crate) mod calibration;
pub(crate) mod candidate;
pub(crate) mod check;
pub(crate) mod comparison;
pub(crate) mod fixed;
pub(crate) mod measured;
pub(crate) mod measurement;
pub(crate) mod optimization;
pub(crate) mod patch;
pub(crate) mod plan;
pub(crate) mod prediction;
pub(crate) mod search;
pub(crate) mod simulation;
pub(crate) mod spans;
pub(crate) mod variation;
pub(crate) mod words;
