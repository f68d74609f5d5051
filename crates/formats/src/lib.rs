//! Readers and writers of users' files. [`read`] turns everything that a user gave into a job.

mod args;
mod configuration;
mod fairseq;
mod files;
mod foreign;
mod inputs;
mod launchers;
mod merak;
mod model;
mod nested;
mod python;
mod reading;
mod scenario;
mod schedule_csv;
mod script;
mod text;
mod toml_file;
mod torchtitan;
mod trace;

pub use files::Files;
pub use inputs::Inputs;
pub use launchers::{Launchers, launcher_rules};
pub use reading::{Reader, read};
pub use scenario::{FORMAT, scenario_schema};
pub use schedule_csv::schedule_csv;
pub use text::MAX_FILE_BYTES;
pub use trace::measured_scenario;
