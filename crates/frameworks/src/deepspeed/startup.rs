//! What the rules of `deepspeed.initialize` go by.

use pipeplan_job::{Dtype, Edit, Known, Origin};

use super::config::Config;

/// What builds the model and starts the engine.
pub(crate) struct Host {
    pub(crate) title: &'static str,
    /// The setting that makes the model a `PipelineModule`, if it is one.
    pub(crate) pipeline: Option<Origin>,
    /// The edit that makes it a plain module.
    pub(crate) without_pipeline: Option<Edit>,
    /// If it hands DeepSpeed an optimizer that cannot be offloaded, the edits after which that is DeepSpeedCPUAdam.
    pub(crate) to_cpu_adam: Option<Vec<Edit>>,
}

/// What the engine's rules share.
pub(super) struct Startup<'c> {
    pub(super) config: &'c Config,
    pub(super) stage: Known<u64>,
    pub(super) dtype: Known<Dtype>,
    pub(super) pipeline: Option<&'c Origin>,
    /// Whether Accelerate starts it, and adapts the script's optimizer.
    pub(super) is_wrapped: bool,
}
