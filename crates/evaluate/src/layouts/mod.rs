//! Stands between the planner and a job's framework: what a plan may vary, how a layout is written into the job, and
//! whether the job then passes.

mod request;
mod rules;
mod start;
mod text;
mod writer;

pub use request::{MAX_GPUS, opened, refusal};
pub use rules::Rules;
pub use start::Start;
pub use text::{native_changes, rewrite};
pub use writer::Writer;
