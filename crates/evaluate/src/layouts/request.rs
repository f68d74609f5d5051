//! What a plan may vary: the values that flags give, within what the framework can do.

use pipeplan_core::Builtin;
use pipeplan_cost::{Error, Recompute, Workload};
use pipeplan_diagnostics::{FromValue, Refusal, Role, Value};
use pipeplan_frameworks::{Documents, Freedom, find_schedule};
use pipeplan_job::{Edit, Job, Key, Origin, Setting};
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
const OF_ONE_LAYOUT: [Key; 13] = [
    Key::Forward,
    Key::Backward,
    Key::Weight,
    Key::Comm,
    Key::MicrobatchScale,
    Key::RankScale,
    Key::Jitter,
    Key::SeqLengths,
    Key::Overlap,
    Key::WeightMemory,
    Key::RecomputeRatio,
    Key::MaxActivations,
    Key::BlockingSends,
];

/// The most GPUs that a plan is made for.
pub const MAX_GPUS: u32 = 1 << 20;
const MAX_GLOBAL_BATCH: u32 = 1 << 18;
const MAX_LAYERS: u32 = 1024;

/// The job without these of pipeplan's settings.
pub(super) fn without(docs: &Documents, keys: &[Key]) -> Documents {
    let own = |key: &Key| [Role::Flags, Role::Scenario].map(|role| Edit::remove(role, key.name()));
    docs.edited(&keys.iter().flat_map(own).collect::<Vec<_>>())
}

/// The job without what narrows the plan.
pub fn opened(docs: &Documents) -> Result<Documents, Refusal> {
    if let Some((key, (_, entry))) = OF_ONE_LAYOUT.iter().find_map(|&key| Some((key, docs.stated(key)?))) {
        return Err(Refusal::new(format!("{} describes one layout, and a plan compares many", key.flag()))
            .at(&entry.span)
            .help(
                "leave it out here, and give it to `pipeplan simulate` with the layout that you choose"
                    .to_owned(),
            ));
    }
    if !docs.given.is_empty() {
        return Err(Refusal::new(
            "a schedule file or a trace describes one layout, and a plan compares many",
        ));
    }
    Ok(without(docs, &DECIDED))
}

/// The values given for a setting, ascending.
pub(super) fn given(docs: &Documents, key: Key) -> Option<Vec<u32>> {
    let mut values = counts(&docs.stated(key)?.1.value);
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

/// Why a job cannot be planned.
pub fn refusal(error: impl Into<Error>) -> Refusal {
    match error.into() {
        Error::Unknown(missing) => Refusal::new(format!("a plan needs {}", missing.what))
            .help((!missing.is_after_error()).then(|| format!("give {}", missing.supply)))
            .help(
                missing.is_after_error().then(|| "`pipeplan check` shows the error that hides it".to_owned()),
            ),
        error => error.into(),
    }
}

/// The GPU count and the global batch, which every layout keeps.
pub(super) fn size(job: &Job) -> Result<[u32; 2], Refusal> {
    let limited = |key, most: u32| {
        let count = job.count(key).need().map_err(|_| refusal(key.missing()))?;
        let beyond =
            || Refusal::new(format!("{count} is above a plan's limit of {most}")).at(&count.origin.span);
        u32::try_from(count.value).ok().filter(|&count| count <= most).ok_or_else(beyond)
    };
    if job.layers.is_mentioned() {
        limited(Key::Layers, MAX_LAYERS)?;
    }
    Ok([limited(Key::Gpus, MAX_GPUS)?, limited(Key::GlobalBatch, MAX_GLOBAL_BATCH)?])
}

/// The space of a job. `facts` are those of its own files, and supply what the framework's settings cannot change.
pub(super) fn space(
    docs: &Documents,
    freedom: &Freedom,
    job: &Job,
    base: Workload,
    [gpus, global_batch]: [u32; 2],
) -> Result<Space, Refusal> {
    let held = |key| job.count(key).get();
    let is_free = |key| freedom.degrees.contains(&key);
    let degree =
        |key| given(docs, key).or_else(|| (!is_free(key)).then(|| counts(&held(key).unwrap_or(1).into())));
    let mut space = Space::new(base, gpus, global_batch);
    [space.tp, space.pp, space.cp, space.ep] = [Key::Tp, Key::Pp, Key::Cp, Key::Ep].map(degree);
    let listed = space.base.cluster.by_rank.len() as u32;
    if listed > 0 {
        if let Some(&other) = space.pp.iter().flatten().find(|&&pp| pp != listed) {
            return Err(Refusal::new(format!(
                "--gpu lists the GPUs of {listed} pipeline ranks, so pp cannot be {other}"
            )));
        }
        space.pp = Some(vec![listed]);
    }
    [space.dp, space.micro_batch, space.chunks] =
        [Key::Dp, Key::MicroBatch, Key::Chunks].map(|key| given(docs, key));
    space.layers_per_stage = docs.stated(Key::LayersPerStage).map(|(_, entry)| counts(&entry.value));
    if let Some(split) = &space.layers_per_stage {
        let (held, layers) =
            (split.iter().map(|&held| u64::from(held)).sum::<u64>(), space.base.model.layers);
        if held != u64::from(layers) {
            return Err(Refusal::new(format!(
                "--layers-per-stage adds up to {held} layers, but the model has {layers}"
            )));
        }
    }
    space.group_size = match given(docs, Key::GroupSize).as_deref() {
        Some([_, _, ..]) => return Err(Refusal::new("a plan takes one --group-size, not a list")),
        sizes => sizes.and_then(|sizes| sizes.first().copied()),
    };
    space.schedules = schedules(docs, freedom, &space.base)?;
    let stated = docs.stated(Key::Recompute).map(|(_, entry)| entry.value.items());
    let training = &space.base.training;
    let is_wanted = |recompute: &Recompute| match (stated, recompute) {
        (Some(stated), _) => stated.contains(&(*recompute).into()),
        // Fused attention stores no scores to drop.
        (None, Recompute::Selective) => {
            training.selective_ops
                || job.recompute_modules.is_mentioned()
                || (freedom.recomputes_attention && !training.flash_attention)
        }
        (None, _) => true,
    };
    space.recompute = Recompute::ALL.iter().copied().filter(is_wanted).collect();
    space.zero_stage = given(docs, Key::ZeroStage).unwrap_or_else(|| freedom.zero_stages.to_vec());
    let is_pinned =
        |key: &Key| docs.stated(*key).is_some() || (*key == Key::RecomputeModules && stated.is_some());
    space.levers = freedom.levers.iter().copied().filter(|key| !is_pinned(key)).collect();
    if job.offload_optimizer.get() == Some(false) && is_pinned(&Key::OffloadOptimizer) {
        space.levers.retain(|&key| key != Key::OffloadParams);
    }
    Ok(space)
}

/// Those that are named, or else all of the framework's that train.
fn schedules(docs: &Documents, freedom: &Freedom, base: &Workload) -> Result<Vec<&'static Builtin>, Refusal> {
    if let Some((role, entry)) = docs.stated(Key::Schedule) {
        let find = |name: &Value| {
            find_schedule(&Setting { value: name.to_string(), origin: Origin::given(role, entry) })
        };
        let named: Vec<_> = entry.value.items().iter().map(find).collect::<Result<_, _>>()?;
        if named.iter().any(|schedule| schedule.name == "forward-only") {
            return Err(
                Refusal::new("a plan is for training, and forward-only does not train").at(&entry.span)
            );
        }
        return Ok(Builtin::all().iter().filter(|schedule| named.contains(schedule)).collect());
    }
    let wanted = |schedule: &&Builtin| match (schedule.name, docs.target) {
        ("forward-only", _) => false,
        // All that it overlaps is the experts' traffic.
        ("interleaved-overlap", _) if base.model.experts == 0 || !freedom.overlaps_passes => false,
        (name, Some(target)) => target.schedules().any(|own| own == name),
        (_, None) => true,
    };
    let mut schedules: Vec<_> = Builtin::all().iter().filter(wanted).collect();
    schedules.sort_by_key(|schedule| schedule.name != "1f1b");
    Ok(schedules)
}
