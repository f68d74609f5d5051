//! What Megatron demands of its interleaved schedules.

use pipeplan_diagnostics::Rule;
use pipeplan_job::Version;

use crate::rules::limit::{ALWAYS, Limit, before, multiple_of_pp, several_chunks};
use crate::rules::schedule::SCHEDULE_SHAPE;

pub(crate) static VPP_NEEDS_PP: Rule = Rule::new("vpp-needs-pp");
pub(crate) static VPP_GROUP_RANGE: Rule = Rule::new("vpp-group-range");
pub(crate) static VPP_GROUP_REMAINDER: Rule = Rule::new("vpp-group-remainder");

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
    LIMITS[3..].iter()
}

/// The limits of the newest release, for a framework that builds on it and has release numbers of its own.
pub(crate) const fn newest() -> &'static [Limit] {
    LIMITS.split_at(1).1
}
