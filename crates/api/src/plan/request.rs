//! What a plan may vary: the values that flags give, within what the framework can do.

use pipeplan_core::Builtin;
use pipeplan_cost::{Error, Recompute, Workload};
use pipeplan_job::{
    Edit, Facts, Framework, FromValue, Job, Key, Namespace, Origin, Refusal, Setting, Value, Version,
    find_schedule,
};
use pipeplan_search::plan::Space;

/// The settings that a plan decides. Given, they narrow it.
const DECIDED: [Key; 15] = [
    Key::Dp,
    Key::Tp,
    Key::Pp,
    Key::Cp,
    Key::Ep,
    Key::MicroBatch,
    Key::Microbatches,
    Key::Accum,
    Key::Schedule,
    Key::Chunks,
    Key::GroupSize,
    Key::LayersPerStage,
    Key::EmbeddingSlots,
    Key::Recompute,
    Key::ZeroStage,
];

/// These belong to one layout, and would be wrong for the others.
const OF_ONE_LAYOUT: [Key; 9] = [
    Key::Forward,
    Key::Backward,
    Key::Weight,
    Key::Comm,
    Key::Overlap,
    Key::WeightMemory,
    Key::RecomputeRatio,
    Key::MaxActivations,
    Key::BlockingSends,
];

pub(super) const MAX_GPUS: u32 = 1 << 20;
const MAX_GLOBAL_BATCH: u32 = 1 << 18;
const MAX_LAYERS: u32 = 1024;

pub(super) const RECOMPUTES: [(&str, Recompute); 3] =
    [("none", Recompute::None), ("selective", Recompute::Selective), ("full", Recompute::Full)];

pub(super) fn recompute_name(recompute: Recompute) -> &'static str {
    RECOMPUTES.iter().find(|(_, held)| *held == recompute).map_or("none", |(name, _)| name)
}

/// The job without these of pipeplan's settings.
pub(super) fn without(job: &Job, keys: &[Key]) -> Job {
    let own = |key: &Key| {
        [Namespace::Flags, Namespace::Scenario].map(|namespace| Edit::remove(namespace, key.name()))
    };
    job.edited(&keys.iter().flat_map(own).collect::<Vec<_>>())
}

/// The job without what narrows the plan.
pub(super) fn opened(job: &Job) -> Result<Job, Refusal> {
    if let Some((key, (_, entry))) = OF_ONE_LAYOUT.iter().find_map(|&key| Some((key, job.stated(key)?))) {
        return Err(Refusal::new(format!("{} describes one layout, and a plan compares many", key.flag()))
            .at(&entry.span)
            .help(
                "leave it out here, and give it to `pipeplan simulate` with the layout that you choose"
                    .to_owned(),
            ));
    }
    if !job.given.is_empty() {
        return Err(Refusal::new(
            "a schedule file or a trace describes one layout, and a plan compares many",
        ));
    }
    Ok(without(job, &DECIDED))
}

/// The values given for a setting, ascending.
pub(super) fn given(job: &Job, key: Key) -> Option<Vec<u32>> {
    let mut values = counts(&job.stated(key)?.1.value);
    values.sort_unstable();
    values.dedup();
    Some(values)
}

fn counts(value: &Value) -> Vec<u32> {
    value
        .items()
        .iter()
        .filter_map(u64::from_value)
        .map(|count| count.try_into().unwrap_or(u32::MAX))
        .collect()
}

pub(super) fn refusal(error: impl Into<Error>) -> Refusal {
    match error.into() {
        Error::Unknown(gap) => Refusal::new(format!("a plan needs {}", gap.what))
            .help((!gap.is_blocked()).then(|| format!("give {}", gap.supply)))
            .help(gap.is_blocked().then(|| "`pipeplan check` shows the error that hides it".to_owned())),
        error => error.into(),
    }
}

/// The GPU count and the global batch, which every layout keeps.
pub(super) fn size(facts: &Facts) -> Result<[u32; 2], Refusal> {
    let limited = |key, most: u32| {
        let count = facts.need::<u64>(key).map_err(|_| refusal(key.gap()))?;
        let beyond =
            || Refusal::new(format!("{count} is above a plan's limit of {most}")).at(&count.origin.span);
        u32::try_from(count.value).ok().filter(|&count| count <= most).ok_or_else(beyond)
    };
    if facts.mentions(Key::Layers) {
        limited(Key::Layers, MAX_LAYERS)?;
    }
    Ok([limited(Key::Gpus, MAX_GPUS)?, limited(Key::GlobalBatch, MAX_GLOBAL_BATCH)?])
}

/// The space of a job. `facts` are those of its own files, and supply what the framework's settings cannot change.
pub(super) fn space(
    job: &Job,
    release: Version,
    facts: &Facts,
    base: Workload,
    [gpus, global_batch]: [u32; 2],
) -> Result<Space, Refusal> {
    let framework = job.target.map(|target| target.framework);
    let held = |key| facts.get::<u64>(key);
    let is_free = |key| match framework {
        Some(Framework::Merak) => matches!(key, Key::Tp | Key::Pp),
        // No setting turns a model into a pipeline module.
        Some(Framework::DeepSpeed) => key == Key::Pp && (!job.has_native() || held(key) > Some(1)),
        Some(Framework::Accelerate | Framework::Fairseq) => false,
        // From 0.4 it takes a kernel that the recipe must choose.
        Some(Framework::Torchtitan) if key == Key::Cp && release >= Version(0, 4, 0) => held(key) > Some(1),
        _ => true,
    };
    let degree =
        |key| given(job, key).or_else(|| (!is_free(key)).then(|| counts(&held(key).unwrap_or(1).into())));
    let mut space = Space::new(base, gpus, global_batch);
    [space.tp, space.pp, space.cp, space.ep] = [Key::Tp, Key::Pp, Key::Cp, Key::Ep].map(degree);
    [space.dp, space.micro_batch, space.chunks] =
        [Key::Dp, Key::MicroBatch, Key::Chunks].map(|key| given(job, key));
    space.layers_per_stage = job.stated(Key::LayersPerStage).map(|(_, entry)| counts(&entry.value));
    if let Some(split) = &space.layers_per_stage {
        let (held, layers) =
            (split.iter().map(|&held| u64::from(held)).sum::<u64>(), space.base.model.layers);
        if held != u64::from(layers) {
            return Err(Refusal::new(format!(
                "--layers-per-stage adds up to {held} layers, but the model has {layers}"
            )));
        }
    }
    space.group_size = match given(job, Key::GroupSize).as_deref() {
        Some([_, _, ..]) => return Err(Refusal::new("a plan takes one --group-size, not a list")),
        sizes => sizes.and_then(|sizes| sizes.first().copied()),
    };
    space.schedules = schedules(job, &space.base)?;
    let stated = job.stated(Key::Recompute).map(|(_, entry)| entry.value.items());
    let recomputes = RECOMPUTES.into_iter().filter(|&(name, recompute)| match (stated, recompute) {
        (Some(stated), _) => stated.contains(&name.into()),
        // Fused attention stores no scores to drop.
        (None, Recompute::Selective) => {
            let training = &space.base.training;
            // Not every fork of Megatron has it.
            let has_it = matches!(framework, None | Some(Framework::Megatron))
                && !super::megatron::is_under_deepspeed(job);
            training.selective_ops || (has_it && !training.flash_attention)
        }
        (None, _) => true,
    });
    space.recompute = recomputes.map(|(_, recompute)| recompute).collect();
    space.zero_stage = given(job, Key::ZeroStage).unwrap_or_else(|| match framework {
        Some(Framework::Megatron | Framework::Merak) => vec![0, 1],
        Some(Framework::Fairseq) => vec![0],
        _ => vec![0, 1, 2, 3],
    });
    Ok(space)
}

/// Those that are named, or else all of the framework's that train.
fn schedules(job: &Job, base: &Workload) -> Result<Vec<&'static Builtin>, Refusal> {
    if let Some((namespace, entry)) = job.stated(Key::Schedule) {
        let find = |name: &Value| {
            find_schedule(&Setting { value: name.to_string(), origin: Origin::given(namespace, entry) })
        };
        let named: Vec<_> = entry.value.items().iter().map(find).collect::<Result<_, _>>()?;
        if named.iter().any(|schedule| schedule.name == "forward-only") {
            return Err(
                Refusal::new("a plan is for training, and forward-only does not train").at(&entry.span)
            );
        }
        return Ok(Builtin::all().iter().filter(|schedule| named.contains(schedule)).collect());
    }
    let wanted = |schedule: &&Builtin| match (schedule.name, job.target) {
        ("forward-only", _) => false,
        // All that it overlaps is the experts' traffic.
        ("interleaved-overlap", _) if base.model.experts == 0 => false,
        (name, Some(target)) => target
            .framework
            .schedules()
            .iter()
            .any(|offer| offer.ours == name && offer.since <= target.release()),
        (_, None) => true,
    };
    let mut schedules: Vec<_> = Builtin::all().iter().filter(wanted).collect();
    schedules.sort_by_key(|schedule| schedule.name != "1f1b");
    Ok(schedules)
}
