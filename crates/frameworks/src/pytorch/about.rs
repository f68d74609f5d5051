//! `torch.distributed.pipelining`.

use pipeplan_diagnostics::Rule;
use pipeplan_job::Version;

use crate::framework::ScheduleFiles;
use crate::rules::given::loader;
use crate::rules::limit::{
    ALWAYS, Limit, Size, before, multiple_of_pp, one_microbatch_a_rank, several_chunks, since,
};
use crate::rules::schedule::SCHEDULE_SHAPE;
use crate::{Framework, NamedSchedule};

pub(crate) static FRAMEWORK: Framework = Framework {
    name: "pytorch",
    aliases: &["torch"],
    title: "PyTorch",
    newest: loader::NEWEST,
    rules: include_str!("rules.toml"),
    schedules: &SCHEDULES_BY_RELEASE,
    limits: &LIMITS_BY_RELEASE,
    group_size: round_size,
    schedule_files: Some(ScheduleFiles { compute_only: false, advice: "" }),
    variables: &["TORCH", "PYTORCH"],
    ..Framework::PLAIN
};

static ONE_F_ONE_B_MICROBATCHES: Rule = Rule::new("1f1b-microbatches");
static INTERLEAVED_ROUNDS: Rule = Rule::new("interleaved-rounds");
static DUALPIPEV_MICROBATCHES: Rule = Rule::new("dualpipev-microbatches");

/// Forward-only comes last, since torchtitan has all the others.
static SCHEDULES_BY_RELEASE: [NamedSchedule; 8] = [
    NamedSchedule::new("1f1b", "1F1B"),
    NamedSchedule::new("gpipe", "GPipe"),
    NamedSchedule::new("interleaved", "Interleaved1F1B"),
    NamedSchedule::new("looped-bfs", "LoopedBFS"),
    NamedSchedule::new("interleaved-zero-bubble", "InterleavedZeroBubble").added_in(Version(2, 5, 0)),
    NamedSchedule::new("zbv-zero-bubble", "ZBVZeroBubble").added_in(Version(2, 6, 0)),
    NamedSchedule::new("dualpipev", "DualPipeV").added_in(Version(2, 9, 0)),
    NamedSchedule::new("forward-only", "ForwardOnly"),
];

/// The schedules of the newest release, for a framework that builds on it and has release numbers of its own.
pub(crate) static SCHEDULES: [NamedSchedule; 8] = {
    let (mut schedules, mut index) = ([const { NamedSchedule::new("", "") }; 8], 0);
    while index < schedules.len() {
        schedules[index] =
            NamedSchedule::new(SCHEDULES_BY_RELEASE[index].ours, SCHEDULES_BY_RELEASE[index].theirs);
        index += 1;
    }
    schedules
};

const ONE_F_ONE_B_LIMIT: Limit = Limit {
    rule: &ONE_F_ONE_B_MICROBATCHES,
    schedules: &["1f1b"],
    releases: ALWAYS,
    short: "m >= pp",
    unmet: one_microbatch_a_rank,
};

const ROUNDS_LIMIT: Limit = Limit {
    rule: &INTERLEAVED_ROUNDS,
    schedules: &["interleaved", "interleaved-zero-bubble"],
    releases: ALWAYS,
    short: "max(1, m div pp) divides m",
    unmet: |size| {
        let (Size { microbatches, pp, .. }, rounds) = (size, rounds(size));
        (!microbatches.is_multiple_of(rounds)).then(|| {
            format!("micro-batches that split evenly into its {microbatches} div {pp} = {rounds} rounds")
        })
    },
};

pub(crate) const DUALPIPEV_LIMIT: Limit = Limit {
    rule: &DUALPIPEV_MICROBATCHES,
    schedules: &["dualpipev"],
    releases: ALWAYS,
    short: "m >= 2pp",
    unmet: |size| {
        (size.microbatches < 2 * size.pp).then(|| format!("at least 2 x pp = {} micro-batches", 2 * size.pp))
    },
};

/// The limits of the newest release, likewise.
pub(crate) static LIMITS: [Limit; 3] = [ONE_F_ONE_B_LIMIT, ROUNDS_LIMIT, DUALPIPEV_LIMIT];

/// The release that made `Interleaved1F1B` flexible, and let a looped schedule have one chunk.
const FLEXIBLE: Version = Version(2, 6, 0);

static LIMITS_BY_RELEASE: [Limit; 7] = [
    ONE_F_ONE_B_LIMIT,
    Limit {
        schedules: &["gpipe", "forward-only"],
        releases: Version(2, 7, 0)..Version(2, 11, 0),
        ..ONE_F_ONE_B_LIMIT
    },
    Limit { schedules: &["interleaved"], releases: since(FLEXIBLE), ..ROUNDS_LIMIT },
    Limit {
        schedules: &["interleaved"],
        releases: before(FLEXIBLE),
        short: "pp divides m",
        unmet: multiple_of_pp,
        ..ROUNDS_LIMIT
    },
    Limit { schedules: &["interleaved-zero-bubble"], ..ROUNDS_LIMIT },
    Limit {
        rule: &SCHEDULE_SHAPE,
        schedules: &["interleaved", "looped-bfs", "interleaved-zero-bubble"],
        releases: before(FLEXIBLE),
        short: "v >= 2",
        unmet: several_chunks,
    },
    DUALPIPEV_LIMIT,
];

fn rounds(size: Size) -> u64 {
    (size.microbatches / size.pp).max(1)
}

pub(crate) fn round_size(size: Size) -> u64 {
    size.microbatches / rounds(size)
}
