//! Megatron's names, releases and schedules.

use pipeplan_job::{EngineTraits, Packing, Version};

use super::{flags, limits};
use crate::{Framework, NamedSchedule};

pub(crate) static FRAMEWORK: Framework = Framework {
    name: "megatron",
    title: "Megatron",
    aliases: &["megatron-lm", "megatron-core", "megatron-deepspeed"],
    newest: Version(0, 20, 0),
    schedules: &SCHEDULES,
    limits: &limits::LIMITS,
    takes_group_size: |release| flags::GROUP_SIZE.releases.contains(&series(release)),
    unchunked: &[("interleaved", "1f1b")],
    checks_expert_groups: true,
    defaults: &[],
    traits: EngineTraits { packing: Packing::Concatenate, ..Framework::PLAIN.traits },
    rules: include_str!("rules.toml"),
    ..Framework::PLAIN
};

/// The series of Megatron Core that a release belongs to. The tags v2 and v3 came before Core.
pub(super) fn series(release: Version) -> u32 {
    match release {
        Version(0, minor, _) => minor,
        Version(2 | 3, ..) => 0,
        _ => u32::MAX - 1,
    }
}

static SCHEDULES: [NamedSchedule; 4] = [
    NamedSchedule::new("1f1b", "1f1b"),
    NamedSchedule::new("interleaved", "interleaved"),
    NamedSchedule::new("interleaved-overlap", "interleaved-overlap").added_in(Version(0, 14, 0)),
    NamedSchedule::new("forward-only", "forward-only"),
];
