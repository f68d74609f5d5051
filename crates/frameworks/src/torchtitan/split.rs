//! From torchtitan's keys to the layers of each stage, and back.

use pipeplan_core::Builtin;
use pipeplan_diagnostics::{Missing, Value};
use pipeplan_job::{Edit, MAX_COUNT};

use super::config::Config;
use super::keys::{V0_1, V0_2, V0_3};

pub(super) const PER_STAGE: &str = "pipeline_parallel_layers_per_stage";
pub(super) const MODULES: &str = "module_fqns_per_model_part";
pub(super) const POINTS: &str = "pipeline_parallel_split_points";
pub(super) const SCHEDULE: &str = "pipeline_parallel_schedule";
pub(super) const ENDS: [&str; 2] =
    ["pipeline_parallel_first_stage_less_layers", "pipeline_parallel_last_stage_less_layers"];

pub(super) fn default_chunks(schedule: &Builtin) -> u64 {
    if matches!(schedule.name, "gpipe" | "1f1b") { 1 } else { 2 }
}

/// The places that the embedding and the head each take by default. They were given one in March 2025.
pub(super) fn end_weight(config: Config<'_>) -> u64 {
    u64::from(config.release >= V0_1 || config.origin(SCHEDULE).key.contains("parallelism."))
}

/// torchtitan's own split: earlier stages take the remainder, and the two ends give up their places.
pub(super) fn even(config: Config<'_>, layers: u64, stages: u64, [first, last]: [u64; 2]) -> Vec<u64> {
    let places = layers.saturating_add(first + last);
    // Without places for the ends, the first stage was kept light in another way: the remainder started after it.
    let skipped = u64::from(config.release < V0_1 && first == 0);
    let held = |stage: u64| {
        let extra = (skipped..skipped + places % stages).contains(&stage);
        let ends = u64::from(stage == 0) * first + u64::from(stage == stages - 1) * last;
        (places / stages + u64::from(extra)).saturating_sub(ends)
    };
    (0..stages).map(held).collect()
}

/// Whether every stage has a place, and as many as either end takes.
pub(super) fn fits(layers: u64, stages: u64, [first, last]: [u64; 2]) -> bool {
    first.max(last).max(1).saturating_mul(stages) <= layers.saturating_add(first + last)
}

/// The places of the two ends as they are set.
pub(super) fn held_ends(config: Config<'_>) -> [u64; 2] {
    ENDS.map(|name| config.peek::<u64>(name).map_or(end_weight(config), |end| end.value.min(MAX_COUNT)))
}

/// The shortest edits that give this split, where the schedule alone makes `default_stages`.
pub(super) fn spell(config: Config<'_>, wanted: &[u64], default_stages: u64) -> Vec<Edit> {
    const HEAVIEST_END: u64 = 16;
    let (layers, stages, held) = (wanted.iter().sum::<u64>(), wanted.len() as u64, held_ends(config));
    let heaviest = if config.release >= V0_2 { HEAVIEST_END } else { 0 };
    let others = (0..heaviest).flat_map(|first| (0..heaviest).map(move |last| [first, last]));
    let by_weights = [held].into_iter().chain(others).find_map(|ends| {
        let places = layers + ends[0] + ends[1];
        let each = places.div_ceil(stages).max(1);
        let counted =
            places.div_ceil(each) == stages && (config.release >= V0_2 || places.is_multiple_of(each));
        let works = fits(layers, stages, ends)
            && (stages == default_stages || counted)
            && even(config, layers, stages, ends) == wanted;
        let weights =
            (0..2).filter(|&end| ends[end] != held[end]).map(|end| config.edit(ENDS[end], ends[end]));
        let count = (stages != default_stages).then(|| config.edit(PER_STAGE, each));
        works.then(|| weights.chain(count).collect())
    });
    let edits: Vec<Edit> = by_weights.unwrap_or_else(|| vec![explicit(config, wanted)]);
    let stale = clear(config).filter(|stale| edits.iter().all(|edit| edit.key != stale.key));
    stale.collect::<Vec<_>>().into_iter().chain(edits).collect()
}

/// The edits that leave the stage count to the schedule.
pub(super) fn clear(config: Config<'_>) -> impl Iterator<Item = Edit> {
    let origins = [PER_STAGE, MODULES, POINTS].map(|name| config.origin(name));
    origins.into_iter().filter(|origin| origin.is_given()).map(|origin| Edit::drop(&origin))
}

fn explicit(config: Config<'_>, wanted: &[u64]) -> Edit {
    let mut names = (0..).map(|layer: u64| format!("layers.{layer}"));
    let mut parts: Vec<Vec<String>> =
        wanted.iter().map(|&layers| names.by_ref().take(layers as usize).collect()).collect();
    if config.release < V0_2 {
        let starts = parts.iter().skip(1).filter_map(|part| part.first().cloned());
        return config.edit(POINTS, starts.collect::<Vec<_>>());
    }
    let head = if config.release >= V0_3 { "lm_head" } else { "output" };
    parts.first_mut().into_iter().for_each(|part| part.insert(0, "tok_embeddings".into()));
    parts.last_mut().into_iter().for_each(|part| part.extend(["norm".into(), head.into()]));
    config.edit(MODULES, parts)
}

fn unreadable(value: &Value) -> Missing {
    let unknown = value.items().iter().flat_map(Value::items).find_map(|item| match item {
        Value::Unknown(missing) => Some(missing.clone()),
        _ => None,
    });
    unknown.unwrap_or_else(|| Missing::new("the stages of the explicit split", "a list in the configuration"))
}

/// The number of `layers.N` in each list of module names.
pub(super) fn listed_layers(parts: &Value) -> Result<Vec<u64>, Missing> {
    // A flag gives each list as one word, with commas.
    let layers = |part: &Value| {
        let names = part.to::<Vec<String>>()?.join(",");
        Some(names.split(',').filter(|name| name.trim().starts_with("layers.")).count() as u64)
    };
    let counts: Option<Vec<u64>> = parts.items().iter().map(layers).collect();
    counts.filter(|counts| !counts.is_empty()).ok_or_else(|| unreadable(parts))
}

/// The layers between split points, each of which names the first layer of a stage.
pub(super) fn cut_layers(points: &Value, layers: u64) -> Result<Vec<u64>, Missing> {
    let index = |point: &str| {
        point.trim().strip_prefix("layers.")?.parse::<u64>().ok().map(|index| index.min(layers))
    };
    let cuts: Option<Vec<u64>> = points.to_string().split(',').map(index).collect();
    let cuts = [vec![0], cuts.ok_or_else(|| unreadable(points))?, vec![layers]].concat();
    Ok(cuts.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect())
}
