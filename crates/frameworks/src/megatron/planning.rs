//! What a plan may change under Megatron, and the flags that a layout needs beside its own.

use pipeplan_diagnostics::{Document, Role, Value};
use pipeplan_job::{Edit, Key, Version};

use super::flags::*;
use crate::planning::document_of;
use crate::{ExpertTp, Freedom, Grid, Review, Splits};

/// The release that gave the experts a tensor-parallel size of their own, and let a job size its groups of micro-batches.
const FLEXIBLE_GROUPS: Version = Version(0, 10, 0);
/// The release that brought `--recompute-modules` and `--optimizer-cpu-offload`.
const MORE_LEVERS: Version = Version(0, 12, 0);
/// The release that brought `--pipeline-model-parallel-layout`.
const ANY_SPLIT: Version = Version(0, 13, 0);

fn has(review: &Review<'_>, flag: &Flag) -> bool {
    review.docs.entry(Role::Args, flag.name).is_some()
}

pub(super) fn freedom(review: &Review<'_>) -> Freedom {
    let (release, is_under_deepspeed) = (review.release(), has(review, DEEPSPEED));
    Freedom {
        zero_stages: &[0, 1],
        levers: match release >= MORE_LEVERS && !is_under_deepspeed {
            true => &[Key::RecomputeModules, Key::OffloadOptimizer],
            false => &[],
        },
        // Not every fork has these two.
        recomputes_attention: !is_under_deepspeed,
        sequence_parallel: !is_under_deepspeed || has(review, SEQUENCE_PARALLEL),
        splits: match release {
            _ if is_under_deepspeed => Splits::Fixed,
            release if release < ANY_SPLIT => Splits::Simple,
            _ => Splits::Any,
        },
        sets_group_size: release >= FLEXIBLE_GROUPS,
        expert_tp: if release >= FLEXIBLE_GROUPS { ExpertTp::One } else { ExpertTp::Tp },
        ..Freedom::ALL
    }
}

pub(super) fn blank() -> Document {
    document_of(Role::Args, [TP, PP, MICRO_BATCH, GLOBAL_BATCH].map(|flag| (flag.name, Value::Int(1))))
}

pub(super) fn companions(review: &Review<'_>, grid: &Grid) -> Vec<Edit> {
    let unworkable = [(GROUP_SIZE, grid.chunks == 1), (ETP, grid.expert_tp.is_none())];
    let removed = unworkable.into_iter().filter(|&(flag, fails)| fails && has(review, flag));
    let mut edits: Vec<_> = removed.map(|(flag, _)| flag.remove()).collect();
    if review.release() >= FLEXIBLE_GROUPS && !has(review, DEEPSPEED) {
        edits.extend(grid.expert_tp.map(|size| ETP.set(u64::from(size))));
        edits.extend((grid.ep > 1 && !has(review, DISPATCHER)).then(|| DISPATCHER.set("alltoall")));
    }
    edits
}
