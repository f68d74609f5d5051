//! The GPU grid of a DeepSpeed job. The stage count is an argument of `PipelineModule`, and never in the JSON.

use pipeplan_diagnostics::{FromValue, Role};
use pipeplan_job::{Job, Key, Known, Lookup, Origin, Setting, Version};

use super::about::DEEPSPEED_JSON;
use super::config::Config;
use crate::Review;
use crate::rules::layout::check_world;

/// The flags by which training scripts commonly take a setting, each also with `_` for `-`.
const STAGES: [&str; 4] =
    ["pipeline-parallel-size", "pipe-parallel-size", "num-stages", "pipeline-model-parallel-size"];
const TENSOR: [&str; 3] = ["model-parallel-size", "tensor-parallel-size", "tensor-model-parallel-size"];
const METHOD: [&str; 2] = ["partition-method", "pipe-partition-method"];

const SEQUENCE: &str = "sequence_parallel_size";
const REPLICAS: &str = "data_parallel_size";
/// The first releases that read both keys together, and the first key without the second.
const DEVICE_MESH: Version = Version(0, 15, 0);
const SEQUENCE_ALONE: Version = Version(0, 17, 0);

fn argument<T: FromValue>(review: &mut Review<'_>, names: &[&str]) -> Option<Known<T>> {
    let mut flags =
        names.iter().flat_map(|name| [format!("--{name}"), format!("--{}", name.replace('-', "_"))]);
    let flag = flags.find(|flag| review.docs.has(Role::Args, flag))?;
    match review.read(Role::Args, &flag) {
        Lookup::Absent(_) => None,
        found => found.optional().transpose(),
    }
}

/// Settles the grid, and gives the setting that makes the model a pipeline module, if one does.
pub(super) fn settle(review: &mut Review<'_>) -> Option<Origin> {
    // DeepSpeed's own example takes 0 stages for no pipeline.
    let is_used = |stages: &Known<u64>| !stages.as_ref().is_ok_and(|stages| stages.value == 0);
    for (key, names) in [(Key::Pp, &STAGES[..]), (Key::Tp, &TENSOR[..])] {
        if let Some(size) = argument(review, names).filter(is_used) {
            review.job.count_mut(key).fill(&size);
        }
    }
    if let Some(method) = argument::<String>(review, &METHOD) {
        review.job.partition_method.fill(&method);
    }
    let stated = review.job.pp.origin().cloned();
    fill_sequence_parallel(review);
    grid(review);
    let derived = review.job.pp.need().ok().filter(|pp| pp.value > 1);
    stated.or(derived.map(|pp| pp.origin))
}

/// Records the configuration's sequence-parallel size, whose GPUs share their samples. A pipeline module and a
/// tensor-parallel model bring groups of their own, and DeepSpeed then ignores the key.
pub(crate) fn fill_sequence_parallel(review: &mut Review<'_>) {
    let (docs, job) = (review.docs, &review.job);
    let has_groups = job.pp.is_mentioned() || job.cp.is_mentioned() || job.tp.get() > Some(1_u64);
    if has_groups || !docs.has(DEEPSPEED_JSON, SEQUENCE) {
        return;
    }
    let release = Config::new(docs).release;
    let keys: &[_] = match docs.entry(DEEPSPEED_JSON, REPLICAS) {
        Some(_) if release >= DEVICE_MESH => &[(Key::Cp, SEQUENCE), (Key::Dp, REPLICAS)],
        _ if release >= SEQUENCE_ALONE => &[(Key::Cp, SEQUENCE)],
        _ => return,
    };
    for &(key, name) in keys {
        if let Some(size) = review.read::<u64>(DEEPSPEED_JSON, name).optional().transpose() {
            review.job.count_mut(key).fill(&size);
        }
    }
    review.job.pp.assume(1_u64);
    review.job.tp.assume(1_u64);
}

/// Checks the degrees against the GPU count. With none given, every GPU is a data-parallel rank.
pub(crate) fn grid(review: &mut Review<'_>) {
    let job = &mut review.job;
    let is_split = [Key::Dp, Key::Tp, Key::Pp, Key::Cp].into_iter().any(|key| job.field(key).is_mentioned());
    if !(job.dp.is_mentioned() && job.gpus.is_mentioned()) {
        job.pp.assume(1_u64);
    }
    if is_split {
        check_world(review);
    } else if let Some(gpus) = job.gpus.get() {
        job.dp.derive(gpus);
    }
}

/// The data-parallel size, or what it waits for.
pub(crate) fn dp(job: &Job) -> Known<u64> {
    if job.dp.is_mentioned() {
        return job.dp.need();
    }
    for key in [Key::Pp, Key::Tp, Key::Cp] {
        job.count(key).or(1_u64)?;
    }
    job.gpus.need().map(|gpus| Setting::derived("dp", gpus.value))
}

/// The data-parallel size by which Accelerate and the Trainer fill in "auto". They do not read DeepSpeed's own
/// sequence-parallel size.
pub(crate) fn dp_for_auto(job: &Job) -> Known<u64> {
    match job.cp.need().ok().filter(|size| size.origin.key == SEQUENCE) {
        Some(size) => dp(job).map(|dp| Setting::derived("dp", dp.value.saturating_mul(size.value))),
        None => dp(job),
    }
}
