//! Merak's names, releases and schedules.

use pipeplan_diagnostics::{Role, Syntax};
use pipeplan_job::{EngineTraits, Packing, Version};

use crate::rules::limit::{Limit, one_microbatch_a_rank, since};
use crate::rules::schedule::TOO_FEW_MICROBATCHES;
use crate::{Framework, NamedSchedule};

pub(crate) static FRAMEWORK: Framework = Framework {
    name: "merak",
    title: "Merak",
    newest: OF_2026,
    parse_release: |text| match text {
        "e8a2a77" => Some(OF_2022),
        "1593043" => Some(OF_2026),
        _ => Version::parse(text).filter(|year| *year >= OF_2022),
    },
    schedules: &SCHEDULES,
    limits: &LIMITS,
    traits: EngineTraits { schedules_recomputation: true, packing: Packing::Pad, ..Framework::PLAIN.traits },
    rules: include_str!("rules.toml"),
    default_words: crate::deepspeed::about::FRAMEWORK.default_words,
    ..Framework::PLAIN
};

pub(crate) const MERAK_PROGRAM: Role = Role::File { title: "Merak program", syntax: Syntax::Python };

/// Merak has no numbered releases. Its sources of October 2022 and February 2026 go by their years.
pub(super) const OF_2022: Version = Version(2022, 0, 0);

pub(super) const OF_2026: Version = Version(2026, 0, 0);

pub(super) const AFTER_2022: Version = Version(2023, 0, 0);

static SCHEDULES: [NamedSchedule; 4] = [
    NamedSchedule::new("1f1b", "1f1b"),
    NamedSchedule::new("early-recompute", "pre_recompute_1f1b"),
    NamedSchedule::new("last-no-recompute", "last_no_recompute_1f1b"),
    NamedSchedule::new("shifted-critical-path", "shifted_critical_path"),
];

static LIMITS: [Limit; 2] = [
    Limit {
        rule: &TOO_FEW_MICROBATCHES,
        schedules: &["early-recompute", "last-no-recompute"],
        releases: since(AFTER_2022),
        short: "m >= pp",
        unmet: one_microbatch_a_rank,
    },
    Limit {
        rule: &TOO_FEW_MICROBATCHES,
        schedules: &["shifted-critical-path"],
        releases: since(AFTER_2022),
        short: "m >= max(pp, 4)",
        unmet: |size| {
            (size.microbatches < size.pp.max(4)).then(|| format!("at least {} micro-batches", size.pp.max(4)))
        },
    },
];
