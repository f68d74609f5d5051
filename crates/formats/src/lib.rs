//! Readers and writers of users' files. [`read`] turns everything that a user gave into a job.

mod args;
mod inputs;
mod model;
mod reading;
mod scenario;
mod text;
mod toml_file;

pub use inputs::Inputs;
pub use reading::read;
pub use scenario::{FORMAT, scenario_schema};
pub use text::MAX_FILE_BYTES;
