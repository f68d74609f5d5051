//! Which Megatron a job is for: a series of Megatron Core, or the fork Megatron-DeepSpeed.

use pipeplan_diagnostics::Role;
use pipeplan_job::{Key, Version};

use crate::{Documents, Review};

/// The fork left Megatron-LM shortly before Core 0.4.
pub(super) const FORKED_FROM: u32 = 3;

/// The flags that show the fork, beside those that start with `--deepspeed`. It has others, which other forks have too.
#[rustfmt::skip]
const SIGNS_OF_FORK: [&str; 12] = [
    "--no-pipeline-parallel", "--zero-stage", "--pp-partition-method", "--ds-sequence-parallel-size",
    "--moe-expert-parallel-size", "--expert-interval", "--pad-vocab-size-to", "--glu-activation",
    "--checkpoint-num-layers", "--use-flash-attn-v1", "--use-flash-attn-v2", "--use-flash-attn-triton",
];

/// The series that a release belongs to: 16 for 0.16. The tags v2 and v3 came before Core.
pub(super) fn series(release: Version) -> u32 {
    match release {
        Version(0, minor, _) => minor,
        Version(2 | 3, ..) => 0,
        _ => u32::MAX - 1,
    }
}

/// The series whose rules apply to a job.
pub(super) fn release(review: &Review<'_>) -> u32 {
    if is_fork(review.docs) { FORKED_FROM } else { series(review.release()) }
}

/// Whether the job is the fork's: by name, or by a flag that only it has.
pub(super) fn is_fork(docs: &Documents) -> bool {
    let named = docs.stated(Key::Framework).map(|(_, entry)| entry.value.to_string().to_lowercase());
    let mut flags = docs.document(Role::Args).into_iter().flat_map(|args| &args.entries);
    named.is_some_and(|name| name.starts_with("megatron-deepspeed"))
        || flags.any(|flag| flag.key.starts_with("--deepspeed") || SIGNS_OF_FORK.contains(&flag.key.as_str()))
}
