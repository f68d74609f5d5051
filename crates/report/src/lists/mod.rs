//! The lists of what is built in.

pub(crate) mod presets;
pub(crate) mod rules;
pub(crate) mod schedules;
