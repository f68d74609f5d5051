//! Neutral settings as torchtitan's keys.

use pipeplan_core::{Builtin, MAX_STAGES};
use pipeplan_diagnostics::{FromValue, Value};
use pipeplan_job::numbers::{nearest_multiples, product};
use pipeplan_job::{Change, Edit, Job, Key};

use super::about::{FRAMEWORK, TITAN_RECIPE};
use super::batch::{COUNT, COUNT_2024, LOCAL, SIZE, TOKENS, counts_microbatches, step_key};
use super::config::Config;
use super::grid::{REPLICATE, SHARD};
use super::keys::{V0_1, V0_2, V0_3, V0_4};
use super::split::{self, SCHEDULE};
use super::training::{self, CONVERTERS, MODE, OPTION, RESHARD};
use crate::Review;

const BATCH: [Key; 4] = [Key::MicroBatch, Key::Microbatches, Key::GlobalBatch, Key::Accum];

/// A job, and all the changes that are made to it together.
struct Wish<'w> {
    config: Config<'w>,
    job: &'w Job,
    changes: &'w [Change],
}

/// What torchtitan cannot express has no edits.
pub(super) fn spell(review: &Review<'_>, key: Key, value: &Value, changes: &[Change]) -> Option<Vec<Edit>> {
    let config = Config::of(review);
    let wish = Wish { config, job: &review.job, changes };
    let set = |name| vec![config.edit(name, value.clone())];
    let text = value.to_string();
    Some(match key {
        _ if BATCH.contains(&key) => wish.batch(),
        Key::Dp | Key::ZeroStage | Key::ShardSize => [wish.sharding(), wish.batch()].concat(),
        // The keys of the batch, the split and the sharding mean something else on another number of ranks.
        Key::Pp => {
            let stages = wish.stages().unwrap_or_default();
            [set("pipeline_parallel_degree"), stages, wish.sharding(), wish.batch()].concat()
        }
        Key::Schedule => {
            let name = config.edit(SCHEDULE, FRAMEWORK.schedule_spelling(&text)?);
            [vec![name], wish.stages().unwrap_or_default()].concat()
        }
        Key::Chunks | Key::LayersPerStage => wish.stages()?,
        Key::Seq => [set("seq_len"), wish.batch()].concat(),
        Key::Tp => set("tensor_parallel_degree"),
        Key::Cp => set("context_parallel_degree"),
        Key::Ep if config.release >= V0_2 => set("expert_parallel_degree"),
        Key::ExpertTp if (V0_2..V0_3).contains(&config.release) => set("expert_tensor_parallel_degree"),
        Key::SequenceParallel if config.release >= V0_3 => set("enable_sequence_parallel"),
        Key::FusedKernels if config.release < V0_4 => set(training::compile_key(config)),
        Key::OverlapTp if config.release < V0_4 => {
            let compiled = (text == "true").then(|| config.edit(training::compile_key(config), true));
            set(training::async_tp_key(config)).into_iter().chain(compiled).collect()
        }
        Key::OffloadOptimizer | Key::OffloadParams => set("enable_cpu_offload"),
        Key::Recompute => recomputation(config, &text),
        Key::Dtype => precision(config, &text),
        Key::Gpus => return None,
        _ => vec![],
    })
}

fn recomputation(config: Config<'_>, mode: &str) -> Vec<Edit> {
    if config.is_recipe() && !config.origin(MODE).is_given() {
        let [field, selective, full] = training::policies(config);
        let policy = match mode {
            "selective" => selective.into(),
            "full" => full.into(),
            _ => Value::Null,
        };
        return vec![Edit::set(TITAN_RECIPE, field, policy)];
    }
    let by_op = (mode == "selective" && config.release < V0_3).then(|| config.edit(OPTION, "op"));
    [config.edit(MODE, mode)].into_iter().chain(by_op).collect()
}

fn precision(config: Config<'_>, dtype: &str) -> Vec<Edit> {
    let converters = config.origin(CONVERTERS);
    let name = match dtype {
        "fp8" if (V0_1..V0_3).contains(&config.release) => {
            return vec![Edit::at(&converters, vec!["float8"])];
        }
        "bf16" => "bfloat16",
        "fp32" => "float32",
        _ => return vec![],
    };
    let held = config.peek::<String>("mixed_precision_param").map_or("bfloat16".into(), |held| held.value);
    let param = (held != name).then(|| config.edit("mixed_precision_param", name));
    converters.is_given().then(|| Edit::drop(&converters)).into_iter().chain(param).collect()
}

impl Wish<'_> {
    fn changed<T: FromValue>(&self, key: Key) -> Option<T> {
        Change::find(self.changes, key)
    }

    fn after<T: FromValue>(&self, key: Key) -> Option<T> {
        self.changed(key).or_else(|| self.job.field(key).value().ok()??.to())
    }

    /// An edit for each count that is not as wanted already, given its default.
    fn counts(&self, wanted: &[(&str, Option<u64>, u64)]) -> Vec<Edit> {
        let edit = |&(name, value, default): &(&str, Option<u64>, u64)| {
            let held = self.config.peek(name).map_or(default, |held| held.value);
            Some(self.config.edit(name, value.filter(|&value| value != held)?))
        };
        wanted.iter().filter_map(edit).collect()
    }

    /// The replicas stay if they divide dp, and a shard degree of -1 is left to follow.
    fn sharding(&self) -> Vec<Edit> {
        let (config, stage) = (self.config, self.changed::<u64>(Key::ZeroStage));
        let Some(dp) = self.after::<u64>(Key::Dp) else { return vec![] };
        let held = |name| config.peek::<u64>(name).map(|degree| degree.value.max(1));
        let now = held(REPLICATE).unwrap_or(1);
        let peers = dp.saturating_mul(self.after(Key::Cp).unwrap_or(1));
        let replicate = match stage {
            Some(0) => dp,
            _ if self.changed::<u64>(Key::ShardSize).is_some() => {
                peers / self.after(Key::ShardSize).unwrap_or(peers).max(1)
            }
            None if now > 1 && held(SHARD) == Some(1) => dp,
            Some(_) if now == dp || held(SHARD) == Some(1) => 1,
            _ if dp.is_multiple_of(now) => now,
            _ => 1,
        };
        let shard = held(SHARD).map(|_| dp / replicate.max(1));
        let mut edits = self.counts(&[(REPLICATE, Some(replicate), 1), (SHARD, shard, 0)]);
        let policy = match (stage, self.after::<u64>(Key::Pp)) {
            (Some(2), Some(1)) => "never",
            (Some(3), Some(2..)) => "always",
            (Some(2), Some(2..)) | (Some(3), _) => "default",
            _ => return edits,
        };
        let is_held = config.peek::<String>(RESHARD).map_or(policy == "default", |held| held.value == policy);
        edits.extend((!is_held).then(|| config.edit(RESHARD, policy)));
        edits
    }

    /// None where the model's layers would be needed.
    fn stages(&self) -> Option<Vec<Edit>> {
        let (config, pp) = (self.config, self.after::<u64>(Key::Pp)?);
        let listed = self.changed::<Vec<u64>>(Key::LayersPerStage).filter(|layers| !layers.is_empty());
        let chunks = self.changed::<u64>(Key::Chunks);
        if pp == 1 || (listed.is_none() && chunks.is_none() && self.job.pp.get() == Some(pp)) {
            return Some(vec![]);
        }
        let default =
            product([pp, split::default_chunks(Builtin::find(&self.after::<String>(Key::Schedule)?)?)]);
        let stages = chunks.map_or(default, |chunks| product([pp, chunks]));
        let (most, model, held) = (u64::from(MAX_STAGES), self.job.layers.get(), split::held_ends(config));
        // Ends that suited fewer stages may outweigh one of these.
        let is_heavy = model.is_some_and(|layers| !split::fits(layers, stages, held));
        if listed.is_none() && stages == default && !is_heavy {
            return Some(split::clear(config).collect());
        }
        let ends = if is_heavy { [split::end_weight(config); 2] } else { held };
        let even =
            || Some(split::even(config, model.filter(|_| (1..=most).contains(&stages))?, stages, ends));
        let layers = listed.or_else(even)?;
        // An explicit split names every layer.
        let total = layers.iter().fold(0, |sum: u64, &held| sum.saturating_add(held));
        (total <= most).then(|| split::spell(config, &layers, default))
    }

    /// The global batch stays if accumulation can make up the difference.
    fn batch(&self) -> Vec<Edit> {
        if BATCH.iter().all(|&key| self.changed::<u64>(key).is_none()) {
            return vec![];
        }
        let config = self.config;
        let (count, piped) = (self.after(Key::Microbatches).unwrap_or(1), self.after(Key::Pp) != Some(1_u64));
        let unit = if config.release >= V0_4 { self.after(Key::Seq).unwrap_or(1) } else { 1 };
        let size = self.after(Key::MicroBatch).map(|size| product([size, unit]));
        let size = size.or(config.peek(TOKENS).map(|size| size.value));
        let pass = size.map(|size| product([size, if piped { count } else { 1 }]));
        let mut edits = match config.release >= V0_4 {
            true => self.counts(&[(TOKENS, size, 16384), (COUNT, piped.then_some(count), 1)]),
            false if !piped => self.counts(&[(LOCAL, size, 8)]),
            false if counts_microbatches(config) => {
                self.counts(&[(LOCAL, pass, 8), (COUNT_2024, Some(count), 0)])
            }
            false => self.counts(&[(LOCAL, pass, 8), (SIZE, size, 1)]),
        };
        if let (Some(pass), Some(dp), true) = (pass, self.after(Key::Dp), config.release >= V0_1) {
            let round = product([pass, dp]).max(1);
            let step = self.step(round, unit, if piped { 1 } else { count });
            edits.extend(self.counts(&[(step_key(config), step, round)]));
        }
        edits
    }

    /// The size of a step that is made of runs of size `round`. Without a pipeline, the micro-batches are its `runs`.
    fn step(&self, round: u64, unit: u64, runs: u64) -> Option<u64> {
        let held = self.config.peek::<u64>(step_key(self.config)).map(|step| step.value);
        let count = self.changed::<u64>(Key::Microbatches);
        // Other frameworks have one number for both counts, so a change of that sets both.
        let accum = self.changed::<u64>(Key::Accum).filter(|&accum| Some(accum) != count);
        let global = self.changed(Key::GlobalBatch).map(|global| product([global, unit]));
        let wanted = [global, accum.map(|accum| product([round, accum])), held];
        let whole = wanted.into_iter().flatten().find(|step| step.is_multiple_of(round));
        whole
            .or(held
                .map_or(Some(product([round, runs])), |held| nearest_multiples(held, round).first().copied()))
    }
}
