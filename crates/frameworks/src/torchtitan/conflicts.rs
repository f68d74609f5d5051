//! What torchtitan refuses while it shards and compiles the model.

use pipeplan_diagnostics::Rule;
use pipeplan_job::{Change, Edit, Key, Known, Setting};

use super::config::Config;
use super::grid::{REPLICATE, SHARD};
use super::keys::{V0_3, V0_4};
use super::training::{async_tp_key, compile_key};
use crate::Review;

static DDP_ALONE: Rule = Rule::new("ddp-alone");
static OFFLOAD_NEEDS_FSDP: Rule = Rule::new("offload-needs-fsdp");
static ASYNC_TP_COMPILE: Rule = Rule::new("async-tp-compile");
static COMPILE_ZERO_BUBBLE: Rule = Rule::new("compile-zero-bubble");

/// PyTorch's schedules that run a backward in two parts.
const SPLIT_BACKWARD: [&str; 3] = ["InterleavedZeroBubble", "ZBVZeroBubble", "DualPipeV"];

pub(super) fn check(review: &mut Review<'_>, config: Config<'_>, shard: &Known<u64>) {
    if config.release < V0_3
        && review.job.cp.get() == Some(1)
        && shard.as_ref().is_ok_and(|shard| shard.value == 1)
    {
        check_without_fsdp(review, config);
    }
    if config.release < V0_4 {
        check_compilation(review, config);
    }
}

fn switch(config: Config<'_>, name: &str) -> Option<Setting<bool>> {
    config.peek::<bool>(name).filter(|on| on.value)
}

fn above_one(review: &Review<'_>, key: Key) -> Option<Setting<u64>> {
    review.job.count(key).need().ok().filter(|degree| degree.value > 1)
}

fn check_without_fsdp(review: &mut Review<'_>, config: Config<'_>) {
    let replicate = config
        .peek::<u64>(REPLICATE)
        .filter(|replicate| replicate.value > 1 && review.docs.stated(Key::Dp).is_none());
    let sharded = || {
        replicate
            .iter()
            .flat_map(|replicate| [config.edit(REPLICATE, 1_u64), config.edit(SHARD, replicate.value)])
    };
    let other = above_one(review, Key::Pp).or_else(|| above_one(review, Key::Tp));
    if let Some((replicate, other)) = replicate.as_ref().zip(other) {
        review
            .error(&DDP_ALONE, format!("{replicate} without sharding is DDP, which cannot go with {other}"))
            .at(&replicate.origin, "")
            .at(&other.origin, "")
            .fix(sharded(), "to shard the same replicas with FSDP");
    }
    if let Some(offload) = switch(config, "enable_cpu_offload") {
        review
            .error(
                &OFFLOAD_NEEDS_FSDP,
                format!("{} needs FSDP, and this job shards nothing", offload.origin.name()),
            )
            .at(&offload.origin, "")
            .note("the model is built on the CPU, and only FSDP brings its weights to the GPU")
            .fix(sharded(), "to shard the same replicas with FSDP")
            .fix([Edit::at(&offload.origin, false)], "");
    }
}

fn check_compilation(review: &mut Review<'_>, config: Config<'_>) {
    let has_model = config
        .peek::<Vec<String>>("compile.components")
        .is_none_or(|parts| parts.value.iter().any(|part| part == "model"));
    let compiled = switch(config, compile_key(config)).filter(|_| has_model);
    let is_known = config.read::<bool>(review, compile_key(config)).optional().is_ok();
    let overlapped = switch(config, async_tp_key(config)).filter(|_| above_one(review, Key::Tp).is_some());
    if let Some(overlapped) = overlapped.filter(|_| compiled.is_none() && is_known) {
        review
            .error(&ASYNC_TP_COMPILE, format!("{} needs the model to be compiled", overlapped.origin.name()))
            .at(&overlapped.origin, "")
            .fix(has_model.then(|| config.edit(compile_key(config), true)), "")
            .fix([Edit::at(&overlapped.origin, false)], "");
    }
    let schedule = review.job.schedule.need().ok().filter(|schedule| {
        let name = schedule.value.replace('-', "");
        above_one(review, Key::Pp).is_some()
            && SPLIT_BACKWARD.iter().any(|split| split.eq_ignore_ascii_case(&name))
    });
    if let Some((compiled, schedule)) = compiled.zip(schedule) {
        let message = format!("{schedule} splits each backward, which a compiled model cannot do");
        // Later releases compile in place, where PyTorch's check does not see it.
        let finding = match config.release < V0_3 {
            true => review.error(&COMPILE_ZERO_BUBBLE, message),
            false => review.warning(&COMPILE_ZERO_BUBBLE, message),
        };
        finding
            .at(&schedule.origin, "")
            .at(&compiled.origin, "")
            .fix([Edit::at(&compiled.origin, false)], "")
            .fix([Change::set(Key::Schedule, "interleaved")], "which keeps each backward whole");
    }
}
