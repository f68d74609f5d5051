//! torchtitan's names, releases and schedules.

use pipeplan_diagnostics::{Role, Syntax};
use pipeplan_job::{EngineTraits, Key, Packing, Version};

use crate::Framework;
use crate::framework::ScheduleFiles;
use crate::pytorch::about as pytorch;

pub(crate) static FRAMEWORK: Framework = Framework {
    name: "torchtitan",
    title: "torchtitan",
    newest: Version(0, 4, 0),
    // It has every schedule but the last, which is forward-only.
    schedules: pytorch::SCHEDULES.split_at(pytorch::SCHEDULES.len() - 1).0,
    limits: &pytorch::LIMITS,
    group_size: pytorch::round_size,
    schedule_files: Some(ScheduleFiles {
        compute_only: true,
        advice: ", and name that in pipeline_parallel_schedule_csv",
    }),
    checks_expert_groups: true,
    defaults: &[(Key::FusedKernels, false), (Key::SelectiveOps, true)],
    traits: EngineTraits { packing: Packing::Concatenate, ..Framework::PLAIN.traits },
    rules: include_str!("rules.toml"),
    variables: &["NGPU", "CONFIG", "MODULE"],
    ..Framework::PLAIN
};

pub(crate) const TITAN_TOML: Role = Role::File { title: "torchtitan configuration", syntax: Syntax::Toml };
pub(crate) const TITAN_RECIPE: Role = Role::File { title: "torchtitan recipe", syntax: Syntax::Python };
