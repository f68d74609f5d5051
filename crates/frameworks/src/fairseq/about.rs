//! fairseq's names, releases and schedules.

use pipeplan_diagnostics::{Role, Syntax};
use pipeplan_job::{EngineTraits, Packing, Version};

use crate::{Framework, NamedSchedule};

pub(crate) static FRAMEWORK: Framework = Framework {
    name: "fairseq",
    title: "fairseq",
    commands: &[
        "fairseq-train",
        "fairseq-hydra-train",
        "fairseq-generate",
        "fairseq-interactive",
        "fairseq-eval-lm",
        "fairseq-validate",
    ],
    newest: Version(0, 12, 2),
    parse_release: |text| if text == "main" { Some(MAIN) } else { Version::parse(text) },
    schedules: &SCHEDULES,
    traits: EngineTraits { packing: Packing::Longest, ..Framework::PLAIN.traits },
    rules: include_str!("rules.toml"),
    default_words: crate::deepspeed::about::FRAMEWORK.default_words,
    ..Framework::PLAIN
};

/// For each checkpoint that a command names, what its folder lacks.
pub(crate) const CHECKPOINT_FILES: Role = Role::File { title: "checkpoint", syntax: Syntax::Python };

/// The members of `--model-overrides`.
pub(super) const OVERRIDES: Role = Role::File { title: "--model-overrides", syntax: Syntax::Json };

/// The first release that checks the arguments stored in a checkpoint.
pub(super) const V0_12: Version = Version(0, 12, 0);

/// The main branch, which has had no release since 0.12.
pub(super) const MAIN: Version = Version(0, 13, 0);

static SCHEDULES: [NamedSchedule; 2] =
    [NamedSchedule::new("gpipe", "gpipe"), NamedSchedule::new("forward-only", "forward-only")];
