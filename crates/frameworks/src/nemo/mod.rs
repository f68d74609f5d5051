//! NeMo, of which pipeplan reads the logs. Megatron Core is its engine.

use pipeplan_diagnostics::{Document, Entry};
use pipeplan_job::Key;

use crate::log::format::{Line, LogFormat, Notes, after, leading, own_settings, renamed, value};
use crate::log::run::{Description, PeakKind};
use crate::megatron::{about, dump};

const CONFIGURATION: &str = "** Experiment configuration **";

pub(crate) static LOG: LogFormat = LogFormat {
    lines: &[
        (CONFIGURATION, |_, notes| notes.begin(setting, "NeMo times them under log_step_timing")),
        ("All distributed processes registered. Starting with", |line, notes| {
            notes.note_count(line, "world_size", "")
        }),
        ("Rank 0 has tensor model parallel group", |line, notes| group(line, notes, Key::Tp)),
        ("Rank 0 has pipeline model parallel group", |line, notes| group(line, notes, Key::Pp)),
        ("Rank 0 has context parallel group", |line, notes| group(line, notes, Key::Cp)),
        ("train_step_timing in s", step),
        ("peak_memory_usage", |line, notes| notes.memory(leading(line.rest), PeakKind::Reserved)),
    ],
    starts: &[CONFIGURATION],
    describe,
    ..LogFormat::PLAIN
};

/// NeMo's name for a setting, the value at which the row applies, and Megatron's name and value. Empty means any.
#[rustfmt::skip]
const TRANSLATED: [[&str; 4]; 21] = [
    ["encoder_seq_length", "", "seq_length", ""],
    ["override_vocab_size", "", "vocab_size", ""],
    ["bias", "", "add_bias_linear", ""],
    ["qkv_bias", "", "add_qkv_bias", ""],
    ["activation", "glu", "swiglu", "true"],
    ["precision", "bf16", "bf16", "true"],
    ["precision", "16", "fp16", "true"],
    ["fp8", "true", "fp8", "hybrid"],
    ["activations_checkpoint_granularity", "", "recompute_granularity", ""],
    ["activations_checkpoint_method", "", "recompute_method", ""],
    ["activations_checkpoint_num_layers", "", "recompute_num_layers", ""],
    ["ub_tp_comm_overlap", "", "tp_comm_overlap", ""],
    ["overlap_grad_sync", "", "overlap_grad_reduce", ""],
    ["overlap_param_sync", "", "overlap_param_gather", ""],
    ["grad_sync_dtype", "bf16", "grad_reduce_in_bf16", "true"],
    ["distributed_optimizer", "", "use_distributed_optimizer", "true"],
    ["position_embedding_type", "rope", "use_rotary_position_embeddings", "true"],
    ["rotary_percentage", "", "rotary_percent", ""],
    ["use_flash_attention", "", "use_flash_attn", ""],
    ["enable_cuda_graph", "true", "cuda_graph_impl", "local"],
    ["adapter_dim", "", "lora_rank", ""],
];

/// The configuration is one message of the log, and ends with the next.
fn setting(line: &Line<'_>, notes: &mut Notes) {
    if line.text.contains("[NeMo ") && notes.values.contains_key("micro_batch_size") {
        notes.section = None;
    } else if line.text.contains("name: ") && line.text.contains("distributed_") {
        notes.note(line, "distributed_optimizer", true);
    } else {
        notes.note_pair(line);
        // Each time is a mean over this many steps.
        notes.warm_up = after(line.text, " buffer_size:").unwrap_or(notes.warm_up);
    }
}

fn group(line: &Line<'_>, notes: &mut Notes, degree: Key) {
    if line.rest.contains(']') {
        notes.note(line, degree.name(), line.rest.split(',').count());
    }
}

/// The time stands in a progress bar, in a line of DLLogger or of NeMo 2's printer, or in a list at the end.
fn step(line: &Line<'_>, notes: &mut Notes) {
    if let Some((_, times)) = line.rest.split_once(": [").filter(|_| notes.steps.count() == 0) {
        times.split(',').filter_map(leading::<f64>).for_each(|seconds| notes.step(None, 1e3 * seconds, None));
    } else if let Some(seconds) = leading::<f64>(line.rest) {
        let before = &line.text[..line.text.len() - line.rest.len()];
        let step = before.rsplit_once("global_step").and_then(|(_, step)| leading::<f64>(step));
        let step = step.map(|step| step as u64).or_else(|| after(before, "iteration "));
        // The bar has three digits, and is drawn again after the exact figure.
        if !line.rest.starts_with('=') || step.is_none_or(|step| step >= notes.steps.next_step()) {
            notes.step(step, 1e3 * seconds, after(line.text, "global_batch_size"));
        }
    }
}

fn describe(values: &Document, batch: Option<u64>) -> Description {
    let mut core = values.clone();
    for [own, when, name, then] in TRANSLATED {
        let applies = |entry: &&Entry| {
            let text = entry.value.to_string().to_lowercase();
            // `16` is not to match `bf16`.
            if when == "16" { text.starts_with(when) } else { text.contains(when) }
        };
        if let Some(entry) = values.get(own).filter(applies) {
            core.remove(name);
            core.entries.push(renamed(
                entry,
                name,
                if then.is_empty() { entry.value.clone() } else { then.into() },
            ));
        }
    }
    let has_adapters = value::<String>(values, "peft_scheme").is_some_and(|scheme| scheme != "none");
    let adapters = own_settings(&core, &[Key::LoraRank]).into_iter().filter(|_| has_adapters);
    let mut job = dump::describe_core(core.clone(), batch);
    job.implied.extend(adapters);
    // NeMo 2 prints no configuration.
    if job.target.is_none() && values.get(Key::Tp.name()).is_some() {
        job.target = Some((&about::FRAMEWORK).into());
        job.implied.extend(own_settings(values, &[Key::Tp, Key::Pp, Key::Cp]));
        job.implied.extend(
            values.get("world_size").map(|entry| renamed(entry, Key::Gpus.name(), entry.value.clone())),
        );
        job.implied.extend(batch.map(|batch| Entry::new(Key::GlobalBatch.name(), batch)));
    }
    job
}
