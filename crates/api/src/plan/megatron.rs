//! What a plan must know of Megatron beyond how a setting is spelled.

use pipeplan_cost::{Layout, Partition};
use pipeplan_job::{Edit, Job, Namespace, Review, Version};
use pipeplan_search::plan::Cut;

/// The release that gave the experts a tensor-parallel size of their own.
pub(super) const EXPERT_TP: Version = Version(0, 10, 0);
/// The release that let a job set the size of its groups of micro-batches.
pub(super) const GROUP_SIZE: Version = Version(0, 10, 0);
/// The release that brought `--pipeline-model-parallel-layout`.
const ANY_SPLIT: Version = Version(0, 13, 0);

const DISPATCHER: &str = "--moe-token-dispatcher-type";
const EXPERT_TP_FLAG: &str = "--expert-tensor-parallel-size";

/// Whether the job is for Megatron-DeepSpeed, whose engine splits the layers.
pub(super) fn is_under_deepspeed(job: &Job) -> bool {
    job.entry(Namespace::Args, "--deepspeed").is_some()
}

/// A job without its ramp-up, so that it is timed at its full batch, and the edit that puts the ramp-up back.
pub(super) fn without_ramp(job: Job) -> (Job, Option<Edit>) {
    const RAMP: &str = "--rampup-batch-size";
    match job.entry(Namespace::Args, RAMP).map(|ramp| Edit::set(Namespace::Args, RAMP, ramp.value.clone())) {
        Some(ramp) => (job.edited(&[Edit::remove(Namespace::Args, RAMP)]), Some(ramp)),
        None => (job, None),
    }
}

/// The flags that a layout needs beside its own, and the removal of a script's that cannot work with it.
pub(super) fn companions(review: &Review<'_>, layout: &Layout, cut: &Cut) -> Vec<Edit> {
    let unworkable = [
        ("--overlap-p2p-communication-warmup-flush", cut.chunks == 1),
        ("--overlap-param-gather-with-optimizer-step", cut.chunks == 1),
        ("--microbatch-group-size-per-virtual-pipeline-stage", cut.chunks == 1),
        ("--defer-embedding-wgrad-compute", layout.pp == 1),
        (EXPERT_TP_FLAG, layout.expert_tp.is_none()),
    ];
    let has = |flag| review.job.entry(Namespace::Args, flag).is_some();
    let removed = unworkable.into_iter().filter(|&(flag, fails)| fails && has(flag));
    let mut edits: Vec<_> = removed.map(|(flag, _)| Edit::remove(Namespace::Args, flag)).collect();
    if review.release() >= EXPERT_TP && !is_under_deepspeed(review.job) {
        edits
            .extend(layout.expert_tp.map(|size| Edit::set(Namespace::Args, EXPERT_TP_FLAG, u64::from(size))));
        edits.extend(
            (layout.ep > 1 && !has(DISPATCHER)).then(|| Edit::set(Namespace::Args, DISPATCHER, "alltoall")),
        );
    }
    edits
}

/// The splits that an old release may have flags for: even, with places for both ends, and with lighter ends.
/// None for a release that takes any.
pub(super) fn splits(release: Version, layers: u32, pp: u32, chunks: u32) -> Option<Vec<Vec<u32>>> {
    let mut splits = Vec::from([false, true].map(|slots| Partition::even_layers(layers, pp * chunks, slots)));
    if chunks == 1 && pp > 1 {
        let each = (layers + 1).div_ceil(pp);
        let ends = layers.checked_sub(each * (pp - 2));
        splits.extend(
            ends.map(|ends| [vec![ends.div_ceil(2)], vec![each; pp as usize - 2], vec![ends / 2]].concat()),
        );
    }
    (release < ANY_SPLIT).then_some(splits)
}
