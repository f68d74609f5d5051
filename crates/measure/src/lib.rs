//! What happened in a real run, from its traces.
//!
//! Nothing here touches the disk or a clock: files come through [`Files`]. Traces are read in parallel where there
//! are threads, and one after another where there are none.

mod costs;
mod files;
mod recover;
mod trace;

pub use costs::cost_settings;
pub use files::Files;
pub use trace::{add, separate};
