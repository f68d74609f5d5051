//! Megatron's names, releases and schedules.

use pipeplan_job::{EngineTraits, Key, Packing, Version};

use super::release::series;
use super::{flags, limits};
use crate::{Framework, NamedSchedule};

pub(crate) static FRAMEWORK: Framework = Framework {
    name: "megatron",
    title: "Megatron",
    aliases: &["megatron-lm", "megatron-core", "megatron-deepspeed"],
    newest: Version(0, 20, 0),
    releases: &RELEASES,
    schedules: &SCHEDULES,
    limits: &limits::LIMITS,
    takes_group_size: |release| flags::GROUP_SIZE.is_in(series(release)),
    unchunked: &[("interleaved", "1f1b")],
    checks_expert_groups: true,
    defaults: &[],
    traits: EngineTraits { packing: Packing::Concatenate, ..Framework::PLAIN.traits },
    default_words: &[(Key::GradientStorage, "buffer")],
    rules: include_str!("rules.toml"),
    ..Framework::PLAIN
};

/// The series whose own code the tables were held against.
#[rustfmt::skip]
static RELEASES: [Version; 13] = [
    Version(0, 8, 0), Version(0, 9, 0), Version(0, 10, 0), Version(0, 11, 0), Version(0, 12, 0), Version(0, 13, 0), Version(0, 14, 0),
    Version(0, 15, 0), Version(0, 16, 0), Version(0, 17, 0), Version(0, 18, 0), Version(0, 19, 0), Version(0, 20, 0),
];

static SCHEDULES: [NamedSchedule; 4] = [
    NamedSchedule::new("1f1b", "1f1b"),
    NamedSchedule::new("interleaved", "interleaved"),
    NamedSchedule::new("interleaved-overlap", "interleaved-overlap").added_in(Version(0, 14, 0)),
    NamedSchedule::new("forward-only", "forward-only"),
];
