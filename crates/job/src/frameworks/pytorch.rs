//! `torch.distributed.pipelining`.

use super::{Dialect, Offer};
use crate::rules::limit::{ALWAYS, Limit, Size};
use crate::{Rule, Version};

pub(crate) struct PyTorch;

static ONE_F_ONE_B_MICROBATCHES: Rule = Rule {
    id: "1f1b-microbatches",
    summary: "PyTorch's 1F1B has at least as many micro-batches as stages.",
    why: "PyTorch refuses fewer, and older releases hung on them. Megatron and DeepSpeed run the same order with any count.",
    example: "On 8 stages, 4 micro-batches fail and 8 run. GPipe runs with 4.",
    upstream: "PyTorch: torch/distributed/pipelining/schedules.py, Schedule1F1B",
};

static INTERLEAVED_ROUNDS: Rule = Rule {
    id: "interleaved-rounds",
    summary: "PyTorch's interleaved schedules split the micro-batches into max(1, m div pp) equal rounds.",
    why: "Every round takes the same number of micro-batches through each chunk, so a remainder is refused.",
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
pub(super) static SCHEDULES: [Offer; 8] = [
    Offer::new("1f1b", "1F1B"),
    Offer::new("gpipe", "GPipe"),
    Offer::new("interleaved", "Interleaved1F1B"),
    Offer::new("looped-bfs", "LoopedBFS"),
    Offer::new("interleaved-zero-bubble", "InterleavedZeroBubble"),
    Offer::new("zbv-zero-bubble", "ZBVZeroBubble"),
    Offer::new("dualpipev", "DualPipeV"),
    Offer::new("forward-only", "ForwardOnly"),
];

pub(super) const DUALPIPEV_LIMIT: Limit = Limit {
    rule: &DUALPIPEV_MICROBATCHES,
    schedules: &["dualpipev"],
    since: ALWAYS,
    short: "m >= 2p",
    unmet: |size| {
        (size.microbatches < 2 * size.pp).then(|| format!("at least 2 x pp = {} micro-batches", 2 * size.pp))
    },
};

pub(super) static LIMITS: [Limit; 3] = [
    Limit {
        rule: &ONE_F_ONE_B_MICROBATCHES,
        schedules: &["1f1b"],
        since: ALWAYS,
        short: "m >= p",
        unmet: |size| {
            (size.microbatches < size.pp)
                .then(|| format!("at least as many micro-batches as its {} stages", size.pp))
        },
    },
    Limit {
        rule: &INTERLEAVED_ROUNDS,
        schedules: &["interleaved", "interleaved-zero-bubble"],
        since: ALWAYS,
        short: "max(1, m div p) divides m",
        unmet: |size| {
            let rounds = rounds(size);
            (!size.microbatches.is_multiple_of(rounds)).then(|| {
                format!(
                    "micro-batches that split evenly into its {} div {} = {rounds} rounds",
                    size.microbatches, size.pp
                )
            })
        },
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
        &SCHEDULES
    }

    fn limits(&self) -> &'static [Limit] {
        &LIMITS
    }

    fn group_size(&self, size: Size) -> u64 {
        round_size(size)
    }
}
