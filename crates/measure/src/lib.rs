//! What happened in a real run, and why.
//!
//! [`add`] reads `torch.profiler` traces or span tables into a [`MeasuredRun`](pipeplan_core::MeasuredRun).
//! [`diagnose`] replays that run with and without each cause of lost time.
//!
//! Nothing here touches the disk or a clock: files come through [`Files`](pipeplan_syntax::Files). Traces are read in parallel where there
//! are threads, and one after another where there are none.

mod costs;
mod dependencies;
mod diagnose;
mod files;
pub mod log;
mod read;
mod recording;
mod recover;
mod spans;
mod statistics;
mod trace;

pub use costs::cost_settings;
pub use diagnose::{Cause, Diagnosis, Known, Remedy, Share, diagnose};
pub use files::separate;
pub use read::read;
