//! DeepSpeed's names, releases and schedules.

use pipeplan_diagnostics::{Role, Syntax};
use pipeplan_job::{EngineTraits, Key, Packing, Version, ZeroEstimator};

use crate::pytorch::about as pytorch;
use crate::rules::limit::Limit;
use crate::{Documents, Framework, NamedSchedule};

pub(crate) static FRAMEWORK: Framework = Framework {
    name: "deepspeed",
    title: "DeepSpeed",
    newest: Version(0, 20, 3),
    schedules: &SCHEDULES,
    limits: &LIMITS,
    defaults: &[(Key::FusedKernels, false), (Key::FusedLoss, false), (Key::Fp32Gradients, false)],
    default_words: &[
        (Key::GradientStorage, "buckets"),
        (Key::AttentionKernel, "flash2"),
        (Key::VocabMultiple, "1"),
    ],
    traits: EngineTraits {
        may_load_narrow: false,
        shards_bf16_pipelines: true,
        schedules_recomputation: false,
        zero_estimator: Some(ZeroEstimator::Current),
        packing: Packing::Pad,
    },
    rules: include_str!("rules.toml"),
    runs_any_program: true,
    ..Framework::PLAIN
};

pub(crate) const DEEPSPEED_JSON: Role = Role::File { title: "DeepSpeed configuration", syntax: Syntax::Json };

/// The first releases in which pydantic validates these sections.
pub(super) const TYPED_ZERO: Version = Version(0, 7, 0);
pub(super) const TYPED_PRECISION: Version = Version(0, 17, 1);
/// The first with pydantic 2, which refuses a fraction for a size.
pub(crate) const WHOLE_SIZES: Version = Version(0, 15, 0);

static SCHEDULES: [NamedSchedule; 3] = [
    NamedSchedule::new("1f1b", "TrainSchedule"),
    NamedSchedule::new("forward-only", "InferenceSchedule"),
    NamedSchedule { since: Version(0, 19, 8), ..NamedSchedule::new("dualpipev", "DualPipeV") },
];

static LIMITS: [Limit; 1] = [pytorch::DUALPIPEV_LIMIT];

/// The release of DeepSpeed that a job names, itself or through a fork such as `NAME-deepspeed@VERSION`.
pub(crate) fn named_release(docs: &Documents) -> Option<Version> {
    let name = docs.stated(Key::Framework)?.1.value.to_string().to_lowercase();
    docs.target?.version.filter(|_| name.contains("deepspeed@"))
}

pub(super) fn name_the_release(docs: &Documents) -> String {
    let fork = docs
        .target
        .and_then(|target| target.framework.aliases.iter().find(|name| name.ends_with("-deepspeed")));
    let name = fork.unwrap_or(&FRAMEWORK.name);
    format!("to check against the release of DeepSpeed that you run, add --framework {name}@VERSION")
}
