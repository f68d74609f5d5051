//! From the settings that a run printed, under the names that Megatron has for them inside, back to its flags.

use std::collections::HashSet;

use pipeplan_diagnostics::{Document, Entry, Role, Value};
use pipeplan_job::numbers::product;
use pipeplan_job::{Key, Version};

use super::about::FRAMEWORK;
use super::options::{self, Opt};
use super::release::{FORKED_FROM, series};
use crate::Target;
use crate::log::format::{renamed, value};
use crate::log::run::Description;

/// The name of the vocabulary size that the run used, whatever gave it.
pub(crate) const VOCAB: &str = "vocab";

/// The settings whose flag has another name. A switch is given where the setting has this value.
#[rustfmt::skip]
const RENAMED: [(&str, &str, &str); 17] = [
    ("add_bias_linear", "false", "--disable-bias-linear"),
    ("add_position_embedding", "false", "--no-position-embedding"),
    ("apply_rope_fusion", "false", "--no-rope-fusion"),
    ("overlap_p2p_comm", "false", "--no-overlap-p2p-communication"),
    ("overlap_p2p_comm", "true", "--overlap-p2p-communication"),
    ("overlap_p2p_comm_warmup_flush", "true", "--overlap-p2p-communication-warmup-flush"),
    ("torch_fsdp2_reshard_after_forward", "false", "--torch-fsdp2-no-reshard-after-forward"),
    ("share_embeddings_and_output_weights", "false", "--untie-embeddings-and-output-weights"),
    ("gated_linear_unit", "true", "--swiglu"),
    ("nccl_ub", "true", "--use-nccl-ub"),
    ("use_te_rng_tracker", "true", "--te-rng-tracker"),
    ("fp8_param", "true", "--fp8-param-gather"),
    ("fp4_param", "true", "--fp4-param-gather"),
    ("fp8", "", "--fp8-format"),
    ("fp4", "", "--fp4-format"),
    ("num_moe_experts", "", "--num-experts"),
    ("microbatch_group_size_per_vp_stage", "", "--microbatch-group-size-per-virtual-pipeline-stage"),
];

/// The first setting of a pair is a copy of the second where nobody gives it, and is to follow it in a plan.
const COPIES: [[&str; 2]; 7] = [
    ["encoder_num_layers", "num_layers"],
    ["encoder_seq_length", "seq_length"],
    ["expert_tensor_parallel_size", "tensor_model_parallel_size"],
    ["moe_ffn_hidden_size", "ffn_hidden_size"],
    ["eval_global_batch_size", "global_batch_size"],
    ["eval_micro_batch_size", "micro_batch_size"],
    ["microbatch_group_size_per_vp_stage", "pipeline_model_parallel_size"],
];

/// Files that were on the cluster, a ramp that the steady batch replaces, and what Megatron overwrites by itself.
#[rustfmt::skip]
const LEFT_OUT: [&str; 10] = [
    "deepspeed_config", "yaml_cfg", "use_checkpoint_args", "rampup_batch_size", "step_batch_size_schedule", "zero_stage",
    "bias_gelu_fusion", "align_param_gather", "async_tensor_model_parallel_allreduce", "exit_signal",
];

/// These are given even at their defaults, so that a finding can point at them. The last one marks the fork.
const ALWAYS: [&str; 3] =
    ["tensor_model_parallel_size", "pipeline_model_parallel_size", "checkpoint_num_layers"];

/// The release whose options are most like those of an argument dump. None for the fork, which has no releases.
pub(super) fn release_of(values: &Document) -> Option<Version> {
    if values.get("deepspeed").is_some() {
        return None;
    }
    let dumped: HashSet<String> = values.entries.iter().map(|entry| entry.key.replace('_', "-")).collect();
    let is_dumped = |name: &str| {
        ["--no-", "--disable-", "--"]
            .iter()
            .filter_map(|start| name.strip_prefix(start))
            .any(|name| dumped.contains(name))
    };
    let names: HashSet<&str> = options::names().collect();
    let score = |&series: &u32| -> i64 {
        let own = names.iter().filter(|name| options::find(name, series, false).is_some());
        // A dump can lack an option: a long name has no room for its dots, and some have another name inside.
        own.map(|name| if is_dumped(name) { 50 } else { -1 }).sum()
    };
    (0..=series(FRAMEWORK.newest))
        .max_by_key(score)
        .map(|series| if series == 0 { Version(2, 6, 0) } else { Version(0, series, 0) })
}

/// The job that has these settings under this release, or else under the fork. `batch` is that of its steady steps.
pub(crate) fn describe(values: &Document, release: Option<Version>, batch: Option<u64>) -> Description {
    let (series, fork) = (release.map_or(FORKED_FROM, series), release.is_none());
    let count = |name| value::<u64>(values, name);
    // The dumps of 2020, and those of programs that branched off then, have other names.
    if count("num_layers").and(count("micro_batch_size")).is_none() {
        return Description::default();
    }
    let is_copy = |entry: &Entry| {
        COPIES
            .iter()
            .any(|[copy, of]| *copy == entry.key && values.get(of).is_some_and(|of| of.value == entry.value))
    };
    let entries =
        values.entries.iter().filter(|entry| !is_copy(entry) && !LEFT_OUT.contains(&entry.key.as_str()));
    let mut flags: Vec<Entry> = entries.filter_map(|entry| flag(entry, series, fork)).collect();
    if let Some(batch) = batch.filter(|&batch| Some(batch) != count("global_batch_size")) {
        flags.retain(|flag| flag.key != "--global-batch-size");
        flags.push(Entry::new("--global-batch-size", batch.to_string()));
    }
    let degrees = ["tensor_model_parallel_size", "pipeline_model_parallel_size", "context_parallel_size"];
    let gpus = values
        .get("world_size")
        .map(|entry| renamed(entry, Key::Gpus.name(), entry.value.clone()))
        .or_else(|| {
            let replica = product(degrees.map(|name| count(name).unwrap_or(1)));
            Some(Entry::new(Key::Gpus.name(), product([count("data_parallel_size")?, replica])))
        });
    // DeepSpeed's configuration decides the stage, and the flag is to mirror it.
    let zero = values.get("zero_stage").filter(|_| value(values, "deepspeed") == Some(true));
    let zero =
        zero.and_then(|entry| Some(renamed(entry, Key::ZeroStage.name(), entry.value.to::<f64>()? as u64)));
    // A program other than Megatron's own may have added values to its options.
    let program =
        Document::new(Role::Launcher, vec![Entry::new("program", "the program that wrote the log")]);
    Description {
        target: Some(Target { framework: &FRAMEWORK, version: release }),
        native: vec![Document::new(Role::Args, flags), program],
        implied: [gpus, zero, values.get(VOCAB).cloned()].into_iter().flatten().collect(),
    }
}

/// The flag that gives a setting its value. None if it has that value anyway, or if no flag sets it.
fn flag(entry: &Entry, series: u32, fork: bool) -> Option<Entry> {
    let text = entry.value.to_string();
    let (name, truth) = (entry.key.replace('_', "-"), text.to_lowercase());
    let others =
        RENAMED.iter().filter(|(own, when, _)| *own == entry.key && [truth.as_str(), ""].contains(when));
    let usual = match truth.as_str() {
        "none" if text == "None" => return None,
        "false" => vec![format!("--no-{name}"), format!("--disable-{name}")],
        _ => vec![format!("--{name}"), format!("--{}", entry.key)],
    };
    let mut names = others.map(|(.., flag)| *flag).chain(usual.iter().map(String::as_str));
    let option = names.find_map(|name| options::find(name, series, fork))?;
    if option.is_switch() {
        return ["true", "false"].contains(&truth.as_str()).then(|| renamed(entry, option.name, true));
    }
    let words = words(option, &text);
    let parsed = option.parse(&words).ok().filter(|_| !words.concat().is_empty() && truth != "false")?;
    let is_default =
        option.default().is_some_and(|default| default == parsed) && !ALWAYS.contains(&entry.key.as_str());
    let mut words: Vec<Value> = words.into_iter().map(Value::Text).collect();
    (!is_default).then(|| {
        renamed(entry, option.name, if words.len() == 1 { words.remove(0) } else { Value::List(words) })
    })
}

/// A value as Python prints it, in the words that would give it.
fn words(option: Opt, text: &str) -> Vec<String> {
    let word = |item: &str| {
        let item = item.trim().trim_matches(['\'', '"']);
        // `AttnBackend.flash`, `<CudaGraphScope.attn: 2>` and `torch.float32`
        let member = item.rsplit('.').next().and_then(|last| last.split(':').next()).unwrap_or(item);
        let member = member.replace("bfloat", "bf").replace("float", "fp").replace("uint8", "fp8");
        let choice = option.choices.split(' ').find(|choice| choice.eq_ignore_ascii_case(&member));
        choice.filter(|choice| !choice.is_empty()).unwrap_or(item).to_owned()
    };
    match option.takes_several() {
        true => text.trim_matches(['[', ']']).split(',').map(word).collect(),
        false => vec![word(text)],
    }
}

/// The same for a configuration of Megatron Core, which implies some of what the flags have to say.
pub(crate) fn describe_core(mut values: Document, batch: Option<u64>) -> Description {
    let implied = [
        ("virtual_pipeline_model_parallel_size", "num_virtual_stages_per_pipeline_rank", None),
        ("num_query_groups", "group_query_attention", Some("true")),
        ("seq_length", "max_position_embeddings", None),
        ("vocab_size", VOCAB, None),
    ];
    for (from, name, value) in implied {
        let entry = values.get(from).filter(|_| values.get(name).is_none());
        let entry = entry.map(|entry| renamed(entry, name, value.map_or(entry.value.clone(), Value::from)));
        values.entries.extend(entry);
    }
    describe(&values, Some(FRAMEWORK.newest), batch)
}
