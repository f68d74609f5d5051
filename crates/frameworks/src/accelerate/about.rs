//! Accelerate's names, releases and schedules.

use pipeplan_diagnostics::{Role, Syntax};
use pipeplan_job::{EngineTraits, Packing, Version};

use crate::deepspeed::about as deepspeed;
use crate::{Framework, NamedSchedule};

pub(crate) static FRAMEWORK: Framework = Framework {
    name: "accelerate",
    title: "Accelerate",
    newest: Version(1, 16, 0),
    schedules: &SCHEDULES,
    limits: crate::megatron::limits::newest(),
    defaults: deepspeed::FRAMEWORK.defaults,
    traits: EngineTraits { packing: Packing::Longest, ..deepspeed::FRAMEWORK.traits },
    rules: include_str!("rules.toml"),
    variables: &["ACCELERATE_", "FSDP_"],
    runs_any_program: true,
    ..Framework::PLAIN
};

pub(crate) const ACCELERATE_YAML: Role =
    Role::File { title: "Accelerate configuration", syntax: Syntax::Yaml };

/// What the Trainer's `--fsdp_config` names.
pub(super) const FSDP_JSON: Role = Role::File { title: "FSDP configuration", syntax: Syntax::Json };

/// Its pipelines are those of its Megatron-LM backend.
static SCHEDULES: [NamedSchedule; 2] =
    [NamedSchedule::new("1f1b", "1f1b"), NamedSchedule::new("interleaved", "interleaved")];
