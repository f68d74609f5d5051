//! The GPU grid of a DeepSpeed job. The stage count is an argument of `PipelineModule`, and never in the JSON.

use super::config::Config;
use crate::rules::layout::check_world;
use crate::{Facts, Key, Known, Lookup, Namespace, Origin, Review, Setting, Version};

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

fn argument<T: crate::FromValue>(review: &mut Review<'_>, names: &[&str]) -> Option<Known<T>> {
    let mut flags =
        names.iter().flat_map(|name| [format!("--{name}"), format!("--{}", name.replace('-', "_"))]);
    let flag = flags.find(|flag| review.job.entry(Namespace::Args, flag).is_some())?;
    match review.read(Namespace::Args, &flag) {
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
            review.facts.fill(key, &size);
        }
    }
    if let Some(method) = argument::<String>(review, &METHOD) {
        review.facts.fill(Key::PartitionMethod, &method);
    }
    let stated = review.facts.origin(Key::Pp).cloned();
    fill_sequence_parallel(review);
    grid(review);
    let derived = review.facts.need::<u64>(Key::Pp).ok().filter(|pp| pp.value > 1);
    stated.or(derived.map(|pp| pp.origin))
}

/// Records the configuration's sequence-parallel size, whose GPUs share their samples. A pipeline module and a
/// tensor-parallel model bring groups of their own, and DeepSpeed then ignores the key.
pub(crate) fn fill_sequence_parallel(review: &mut Review<'_>) {
    let (job, facts) = (review.job, &review.facts);
    let has_groups = facts.mentions(Key::Pp) || facts.mentions(Key::Cp) || facts.get(Key::Tp) > Some(1_u64);
    if has_groups || job.entry(Namespace::Json, SEQUENCE).is_none() {
        return;
    }
    let release = Config::new(job).release;
    let keys: &[_] = match job.entry(Namespace::Json, REPLICAS) {
        Some(_) if release >= DEVICE_MESH => &[(Key::Cp, SEQUENCE), (Key::Dp, REPLICAS)],
        _ if release >= SEQUENCE_ALONE => &[(Key::Cp, SEQUENCE)],
        _ => return,
    };
    for &(key, name) in keys {
        if let Some(size) = review.read::<u64>(Namespace::Json, name).optional().transpose() {
            review.facts.fill(key, &size);
        }
    }
    review.facts.assume(Key::Pp, 1_u64);
    review.facts.assume(Key::Tp, 1_u64);
}

/// Checks the degrees against the GPU count. With none given, every GPU is a data-parallel rank.
pub(crate) fn grid(review: &mut Review<'_>) {
    let facts = &mut review.facts;
    let is_split = [Key::Dp, Key::Tp, Key::Pp, Key::Cp].into_iter().any(|key| facts.mentions(key));
    if !(facts.mentions(Key::Dp) && facts.mentions(Key::Gpus)) {
        facts.set(Key::Pp, &facts.or(Key::Pp, 1_u64));
    }
    if is_split {
        check_world(review);
    } else if let Some(gpus) = facts.get::<u64>(Key::Gpus) {
        facts.derive(Key::Dp, gpus);
    }
}

/// The data-parallel size, or what it waits for.
pub(crate) fn dp(facts: &Facts) -> Known<u64> {
    if facts.mentions(Key::Dp) {
        return facts.need(Key::Dp);
    }
    for key in [Key::Pp, Key::Tp, Key::Cp] {
        facts.or(key, 1_u64)?;
    }
    facts.need(Key::Gpus).map(|gpus| Setting::derived("dp", gpus.value))
}

/// The data-parallel size by which Accelerate and the Trainer fill in "auto". They do not read DeepSpeed's own
/// sequence-parallel size.
pub(crate) fn dp_for_auto(facts: &Facts) -> Known<u64> {
    match facts.need::<u64>(Key::Cp).ok().filter(|size| size.origin.key == SEQUENCE) {
        Some(size) => dp(facts).map(|dp| Setting::derived("dp", dp.value.saturating_mul(size.value))),
        None => dp(facts),
    }
}
