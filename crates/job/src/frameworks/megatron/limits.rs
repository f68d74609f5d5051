//! What Megatron demands of its interleaved schedules.

use crate::rules::limit::{ALWAYS, Limit, before, multiple_of_pp, several_chunks};
use crate::rules::schedule::SCHEDULE_SHAPE;
use crate::{Rule, Version};

pub(crate) static VPP_NEEDS_PP: Rule = Rule {
    id: "vpp-needs-pp",
    summary: "Interleaving has at least 2 pipeline ranks, and at least 3 before 0.8.",
    why: "Megatron refuses virtual stages without a pipeline to interleave them on.",
    example: "2 chunks fail with pp 1, and run with pp 2.",
    upstream: "Megatron-LM: megatron/training/arguments.py, validate_args",
};

pub(crate) static VPP_GROUP_RANGE: Rule = Rule {
    id: "vpp-group-range",
    summary: "With interleaving, the group size lies between pp and the micro-batch count.",
    why: "A rank runs a group of micro-batches on one chunk before it moves to the next, and a group must fill the pipeline. \
          The group size is pp unless it is set, which is possible from 0.10. The job dies in its first step.",
    example: "On 4 ranks, 2 micro-batches fail and 4 run.",
    upstream: "Megatron-LM: megatron/core/pipeline_parallel/schedules.py, forward_backward_pipelining_with_interleaving",
};

pub(crate) static VPP_GROUP_REMAINDER: Rule = Rule {
    id: "vpp-group-remainder",
    summary: "With interleaving, the last group of micro-batches is whole or has at least pp of them.",
    why: "A shorter group would stall the ranks on each other. With the default group size this means that \
          the micro-batch count is a multiple of pp. The job dies in its first step.",
    example: "On 4 ranks, 10 micro-batches fail; 8 and 12 run, and so do 10 in groups of 5.",
    upstream: "Megatron-LM: megatron/core/pipeline_parallel/schedules.py, forward_backward_pipelining_with_interleaving",
};

const INTERLEAVED: &[&str] = &["interleaved", "interleaved-overlap"];

/// The one that was lifted comes first.
pub(crate) static LIMITS: [Limit; 5] = [
    Limit {
        rule: &VPP_NEEDS_PP,
        schedules: &["interleaved"],
        releases: before(Version(0, 8, 0)),
        short: "pp >= 3",
        unmet: |size| (size.pp == 2).then(|| "at least 3 pipeline ranks before 0.8".into()),
    },
    Limit {
        rule: &VPP_NEEDS_PP,
        schedules: INTERLEAVED,
        releases: ALWAYS,
        short: "pp >= 2",
        unmet: |size| (size.pp < 2 && size.chunks > 1).then(|| "at least 2 pipeline ranks".into()),
    },
    Limit {
        rule: &SCHEDULE_SHAPE,
        schedules: &["interleaved-overlap"],
        releases: ALWAYS,
        short: "v >= 2",
        unmet: |size| several_chunks(size).filter(|_| size.pp > 1),
    },
    Limit {
        rule: &VPP_GROUP_RANGE,
        schedules: INTERLEAVED,
        releases: ALWAYS,
        short: "pp <= g <= m",
        unmet: |size| match size.group_size {
            group if group < size.pp => {
                Some(format!("a group size of at least pp = {}, not {group}", size.pp))
            }
            group if group > size.microbatches => {
                Some(format!("at least one whole group of {group} micro-batches"))
            }
            _ => None,
        },
    },
    Limit {
        rule: &VPP_GROUP_REMAINDER,
        schedules: INTERLEAVED,
        releases: ALWAYS,
        short: "m mod g is 0 or at least pp",
        unmet: |size| {
            let left = size.microbatches.checked_rem(size.group_size)?;
            match size.group_size {
                group if group >= size.microbatches || !(1..size.pp).contains(&left) => None,
                group if group == size.pp => multiple_of_pp(size),
                group => Some(format!(
                    "a last group of at least pp = {} micro-batches, and groups of {group} leave {left}",
                    size.pp
                )),
            }
        },
    },
];

/// The limits on the groups of micro-batches, which hold in every release.
pub(crate) fn group_limits() -> impl Iterator<Item = &'static Limit> {
    LIMITS.iter().filter(|limit| [VPP_GROUP_RANGE.id, VPP_GROUP_REMAINDER.id].contains(&limit.rule.id))
}

/// The limits of the newest release, for a framework that builds on it and has release numbers of its own.
pub(crate) fn newest() -> &'static [Limit] {
    &LIMITS[1..]
}
