//! Training logs. Each framework's folder has the format of its own.

pub(crate) mod common;
pub(crate) mod format;
pub(crate) mod rules;
pub(crate) mod run;
pub(crate) mod scan;
