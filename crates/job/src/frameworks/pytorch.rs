//! `torch.distributed.pipelining`.

use super::{Dialect, Offer};
use crate::rules::limit::{
    ALWAYS, Limit, Size, before, multiple_of_pp, one_microbatch_a_rank, several_chunks, since,
};
use crate::rules::schedule::SCHEDULE_SHAPE;
use crate::{Rule, Version};

pub(crate) struct PyTorch;

static ONE_F_ONE_B_MICROBATCHES: Rule = Rule {
    id: "1f1b-microbatches",
    summary: "PyTorch's 1F1B has at least as many micro-batches as stages.",
    why: "PyTorch refuses fewer, and releases before 2.7 hung on them. From 2.7 to 2.10 it demands the same of GPipe \
          and of forwards alone. Megatron and DeepSpeed run the same order with any count.",
    example: "On 8 stages, 4 micro-batches fail and 8 run. GPipe runs with 4.",
    upstream: "PyTorch: torch/distributed/pipelining/schedules.py, Schedule1F1B",
};

static INTERLEAVED_ROUNDS: Rule = Rule {
    id: "interleaved-rounds",
    summary: "PyTorch's interleaved schedules split the micro-batches into max(1, m div pp) equal rounds.",
    why: "Every round takes the same number of micro-batches through each chunk, so a remainder is refused. \
          Before 2.6, a round of Interleaved1F1B is exactly pp micro-batches.",
    example: "On 4 ranks, 9 micro-batches make 2 rounds and fail; 5, 8 and 10 run.",
    upstream: "PyTorch: torch/distributed/pipelining/schedules.py, ScheduleInterleaved1F1B and ScheduleInterleavedZeroBubble",
};

static DUALPIPEV_MICROBATCHES: Rule = Rule {
    id: "dualpipev-microbatches",
    summary: "DualPipeV has at least 2 x pp micro-batches.",
    why: "Its warm-up fills both legs of the V, which takes one micro-batch for each of the 2 x pp stages.",
    example: "On 4 ranks, 7 micro-batches fail and 8 run.",
    upstream: "PyTorch: torch/distributed/pipelining/schedules.py, ScheduleDualPipeV; DeepSpeed: deepspeed/runtime/pipe",
};

/// Forward-only comes last, since torchtitan has all the others.
static SCHEDULES_BY_RELEASE: [Offer; 8] = [
    Offer::new("1f1b", "1F1B"),
    Offer::new("gpipe", "GPipe"),
    Offer::new("interleaved", "Interleaved1F1B"),
    Offer::new("looped-bfs", "LoopedBFS"),
    Offer::new("interleaved-zero-bubble", "InterleavedZeroBubble").added_in(Version(2, 5, 0)),
    Offer::new("zbv-zero-bubble", "ZBVZeroBubble").added_in(Version(2, 6, 0)),
    Offer::new("dualpipev", "DualPipeV").added_in(Version(2, 9, 0)),
    Offer::new("forward-only", "ForwardOnly"),
];

/// The schedules of the newest release, for a framework that builds on it and has release numbers of its own.
pub(super) static SCHEDULES: [Offer; 8] = {
    let (mut offers, mut index) = ([const { Offer::new("", "") }; 8], 0);
    while index < offers.len() {
        offers[index] = Offer::new(SCHEDULES_BY_RELEASE[index].ours, SCHEDULES_BY_RELEASE[index].theirs);
        index += 1;
    }
    offers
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

pub(super) const DUALPIPEV_LIMIT: Limit = Limit {
    rule: &DUALPIPEV_MICROBATCHES,
    schedules: &["dualpipev"],
    releases: ALWAYS,
    short: "m >= 2pp",
    unmet: |size| {
        (size.microbatches < 2 * size.pp).then(|| format!("at least 2 x pp = {} micro-batches", 2 * size.pp))
    },
};

/// The limits of the newest release, likewise.
pub(super) static LIMITS: [Limit; 3] = [ONE_F_ONE_B_LIMIT, ROUNDS_LIMIT, DUALPIPEV_LIMIT];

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

impl Dialect for PyTorch {
    fn title(&self) -> &'static str {
        "PyTorch"
    }

    fn newest(&self) -> Version {
        Version(2, 16, 0)
    }

    fn schedules(&self) -> &'static [Offer] {
        &SCHEDULES_BY_RELEASE
    }

    fn limits(&self) -> &'static [Limit] {
        &LIMITS_BY_RELEASE
    }

    fn group_size(&self, size: Size) -> u64 {
        round_size(size)
    }
}
