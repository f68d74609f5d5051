//! torchtitan's log. Its start-up lines are written back as the configuration of the release that counts samples.

use pipeplan_diagnostics::{Document, Entry, Missing, Role, Value};
use pipeplan_job::Key;
use pipeplan_job::numbers::product;

use super::about::{FRAMEWORK, TITAN_TOML};
use super::keys::V0_2;
use crate::Target;
use crate::log::format::{GIB, Line, LogFormat, Notes, after, leading, renamed, value};
use crate::log::run::{Description, PeakKind, Per};

const MESH: &str = "device mesh with ";
const LOCAL_BATCH: &str = "training.local_batch_size";
const GLOBAL_BATCH: &str = "training.global_batch_size";
const SEQ: &str = "training.seq_len";
const RECOMPUTE: &str = "activation_checkpoint.mode";
const PP: &str = "parallelism.pipeline_parallel_degree";

/// The dimensions of the mesh, whose product is the GPU count.
const DEGREES: [(&str, &str); 6] = [
    ("pp", PP),
    ("dp_replicate", "parallelism.data_parallel_replicate_degree"),
    ("dp_shard", "parallelism.data_parallel_shard_degree"),
    ("dp", "parallelism.data_parallel_shard_degree"),
    ("cp", "parallelism.context_parallel_degree"),
    ("tp", "parallelism.tensor_parallel_degree"),
];

pub(crate) static FORMAT: LogFormat = LogFormat {
    lines: &[
        (MESH, mesh),
        ("INFO - Building ", model),
        ("Using pipeline schedule ", schedule),
        ("Trainer is initialized with ", batch),
        ("Training starts at step ", batch),
        (" activation checkpointing to the model", |line, notes| {
            notes.note(
                line,
                RECOMPUTE,
                if line.text.to_lowercase().contains("applied full") { "full" } else { "selective" },
            );
        }),
        ("Compiling each TransformerBlock", |line, notes| notes.note(line, "compile.enable", true)),
        ("Applied CPU Offloading", |line, notes| notes.note(line, "training.enable_cpu_offload", true)),
        ("Swapped to Float8Linear", |line, notes| {
            notes.note(line, "model.converters", "quantize.linear.float8")
        }),
        ("  tps: ", step),
        ("  wps: ", step),
    ],
    starts: &[MESH],
    per: Per::Token,
    describe,
};

/// `['pp', 'dp_shard'], [2, 4]`, or `parallelism: pp=2, dp_replicate=1, ...`
fn mesh(line: &Line<'_>, notes: &mut Notes) {
    let words = |text: &'_ str| -> Vec<String> {
        text.split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
            .map(Into::into)
            .collect()
    };
    let (sizes, names): (Vec<_>, Vec<_>) = words(line.rest.trim_start_matches("parallelism"))
        .into_iter()
        .partition(|word| word.parse::<u64>().is_ok());
    let sizes: Vec<_> = names.iter().zip(sizes.iter().filter_map(|size| size.parse::<u64>().ok())).collect();
    // Under expert parallelism some releases cut dp_shard in two.
    let size = |of: &dyn Fn(&str) -> bool| {
        sizes.iter().filter(|(name, _)| of(name)).map(|(_, size)| *size).reduce(u64::saturating_mul)
    };
    let mut gpus = 1;
    for (name, key) in DEGREES {
        if let Some(size) = size(&|held| held == name || (name == "dp_shard" && held.starts_with(name))) {
            notes.note(line, key, size);
            gpus = product([gpus, size]);
        }
    }
    let in_ep =
        size(&|held| held == "dp_shard_in_ep").and(size(&|held| ["dp_shard_in_ep", "cp"].contains(&held)));
    size(&|held| held == "ep")
        .or(in_ep)
        .into_iter()
        .for_each(|ep| notes.note(line, "parallelism.expert_parallel_degree", ep));
    notes.note(line, Key::Gpus.name(), gpus);
}

/// `llama3 8B with TransformerModelArgs(...)`
fn model(line: &Line<'_>, notes: &mut Notes) {
    let words: Vec<&str> = line.rest.split_whitespace().take(3).collect();
    if let [name, flavor] | [name, flavor, "with"] = words[..] {
        notes.note(line, "model.name", name);
        notes.note(line, "model.flavor", flavor);
    }
}

/// `1F1B with 8 microbatches and 4 stages.`
fn schedule(line: &Line<'_>, notes: &mut Notes) {
    let name = line.rest.split_whitespace().next().unwrap_or_default();
    notes.note(line, "parallelism.pipeline_parallel_schedule", name.trim_end_matches('.'));
    notes.note_count(line, Key::Microbatches.name(), " with ");
    notes.note_count(line, "stages", " and ");
}

fn batch(line: &Line<'_>, notes: &mut Notes) {
    for (key, label) in
        [(LOCAL_BATCH, "local batch size"), (GLOBAL_BATCH, "global batch size"), (SEQ, "sequence length")]
    {
        notes.note_count(line, key, label);
    }
    // From 0.4 on it counts tokens.
    if let Some(seq) = after::<u64>(line.rest, "maximum context length").filter(|&seq| seq > 0) {
        notes.note(line, SEQ, seq);
        for (key, tokens) in
            [(LOCAL_BATCH, leading::<u64>(line.rest)), (GLOBAL_BATCH, after(line.rest, "per DP rank,"))]
        {
            tokens
                .filter(|tokens| tokens % seq == 0)
                .into_iter()
                .for_each(|tokens| notes.note(line, key, tokens / seq));
        }
    }
}

/// The rate is in tokens a second on each GPU. Validation and some forks' last line have one too.
fn step(line: &Line<'_>, notes: &mut Notes) {
    let Some((before, fields)) = line.text.split_once("step:") else { return };
    if let Some(rate) = leading::<f64>(line.rest)
        .filter(|_| !["validate", "final"].iter().any(|word| before.trim_end().ends_with(word)))
    {
        notes.step(leading(fields), 1e3 / rate, None);
        notes.memory(after::<f64>(fields, "memory").map(|gib| gib * GIB), PeakKind::Reserved);
    }
}

fn describe(values: &Document, _: Option<u64>) -> Description {
    let count = |name: &str| value::<u64>(values, name).filter(|&count| count > 0);
    let Some(gpus) = values.get(Key::Gpus.name()) else { return Description::default() };
    let typed = |entry: &Entry| match entry.key.as_str() {
        "model.converters" => Value::List(vec![entry.value.clone()]),
        "model.flavor" => entry.value.clone(),
        _ => entry
            .value
            .to::<u64>()
            .map(Value::from)
            .or(entry.value.to::<bool>().map(Value::from))
            .unwrap_or(entry.value.clone()),
    };
    let keys = values.entries.iter().filter(|entry| entry.key.contains('.'));
    let mut config = Document::new(TITAN_TOML, vec![Entry::new(RECOMPUTE, "none")]);
    config.entries.retain(|_| values.get(RECOMPUTE).is_none());
    config.entries.extend(keys.map(|entry| renamed(entry, &entry.key, typed(entry))));
    if let (Some(local), Some(entry), Some(microbatches)) =
        (count(LOCAL_BATCH), values.get(Key::Microbatches.name()), count(Key::Microbatches.name()))
    {
        config.entries.push(renamed(
            entry,
            "parallelism.pipeline_parallel_microbatch_size",
            local / microbatches,
        ));
    }
    // Two stages on a rank is what a looped schedule has unasked. No key of the configuration counts them.
    let chunks = count("stages").zip(count(PP)).map(|(stages, pp)| stages / pp).filter(|&chunks| chunks > 2);
    let chunks =
        chunks.map(|chunks| Document::new(Role::Scenario, vec![Entry::new(Key::Chunks.name(), chunks)]));
    if values.get(LOCAL_BATCH).is_none() {
        config.unseen =
            Some(Missing::new("the batch sizes, which the log does not reach", "the job's configuration"));
    }
    Description {
        target: Some(Target { framework: &FRAMEWORK, version: Some(V0_2) }),
        native: [config].into_iter().chain(chunks).collect(),
        implied: vec![gpus.clone()],
    }
}
