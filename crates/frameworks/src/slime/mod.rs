//! slime. It takes Megatron-LM's own flags beside its own, and ignores any that it does not know.

use pipeplan_diagnostics::Role;
use pipeplan_job::{Key, Version};

use crate::documents::Invocation;
use crate::megatron::MEGATRON;
use crate::megatron::backend::drop_unused_parallelism;
use crate::pytorch::backend::{FSDP, fully_sharded};
use crate::requirements::Requirements;
use crate::translate::{
    Mapping, Settings, Spelling, Table, Translation, Translator, combined, note_generation, times,
};
use crate::{Framework, Freedom};

static FRAMEWORK: Framework = Framework {
    name: "slime",
    title: "slime",
    newest: Version(0, 3, 1),
    packages: &["slime"],
    ..Framework::PLAIN
};

pub(crate) static SLIME: Translator = Translator {
    framework: &FRAMEWORK,
    is_started_by: |command| {
        command.has("--actor-num-nodes")
            || command.has("--actor-num-gpus-per-node")
            || (command.has("--rollout-batch-size") && command.has("--hf-checkpoint"))
    },
    identifying_keys: &[],
    bases: None,
    config_flags: &[],
    mappings: &[&ON_MEGATRON, &ON_FSDP],
    read: |reading, _| {
        Ok(if Settings::of(&reading.docs, &ON_FSDP.spelling)?.is("train_backend", "fsdp") {
            &ON_FSDP
        } else {
            &ON_MEGATRON
        })
    },
};

static KEYS: Table = Table::new(include_str!("keys.tsv"));
static MEGATRON_KEYS: Table = Table::new(include_str!("megatron.tsv"));
static FSDP_KEYS: Table = Table::new(include_str!("fsdp.tsv"));
static RULES: Requirements = Requirements::new(include_str!("rules.tsv"));

static ON_MEGATRON: Mapping = Mapping {
    release: Some(Version(0, 16, 0)),
    invocation: Invocation::AsProgram,
    spelling: Spelling {
        tables: &[("", &KEYS), ("", &MEGATRON_KEYS)],
        destinations: &[Role::Args],
        separator: "-",
    },
    derive: |translation| {
        drop_unused_parallelism(translation);
        derive(translation);
    },
    requirements: &[&RULES],
    check: |review, _| note_generation(review),
    // It always shards the optimizer.
    freedom: |freedom| Freedom { zero_stages: &[1], ..freedom },
    ..Mapping::on(&MEGATRON)
};

static ON_FSDP: Mapping = Mapping {
    spelling: Spelling { tables: &[("", &FSDP_KEYS), ("", &KEYS)], ..ON_MEGATRON.spelling },
    model: &["hf_checkpoint"],
    derive,
    requirements: &[&RULES],
    check: ON_MEGATRON.check,
    freedom: fully_sharded,
    ..Mapping::on(&FSDP)
};

fn derive(translation: &mut Translation<'_>) {
    translation.set_gpus("actor_num_nodes", "actor_num_gpus_per_node");
    let settings = &translation.settings;
    let samples = times(settings.count("rollout_batch_size"), settings.count("n_samples_per_prompt"));
    let per_step = samples.clone().and_then(|samples| {
        let steps = settings.count("num_steps_per_rollout")?;
        Ok(combined(&samples, "/", &steps, samples.value / steps.value.max(1)))
    });
    let whole = || {
        let response = settings.count("rollout_max_response_len")?;
        let prompt = settings.count("rollout_max_prompt_len").ok();
        Ok(prompt.map_or(response.clone(), |prompt| {
            combined(&prompt, "+", &response, prompt.value.saturating_add(response.value))
        }))
    };
    let is_dynamic = settings.is("use_dynamic_batch_size", "on");
    let length = settings.count("rollout_max_context_len").or_else(|_| whole());
    let length = length.or_else(|_: pipeplan_diagnostics::Missing| {
        settings.count("max_tokens_per_gpu").map_err(|_| Key::Seq.missing())
    });
    let generating = match settings.is("colocate", "on") && !settings.is_written("rollout_num_gpus") {
        true => translation.count(Key::Gpus),
        false => settings.count("rollout_num_gpus"),
    };
    if settings.is_written("num_steps_per_rollout") && !settings.is_written("global_batch_size") {
        translation.set_with(Key::GlobalBatch, per_step.clone(), |_| None);
    }
    translation.set(Key::Seq, length);
    if is_dynamic && translation.settings.is_written("max_tokens_per_gpu") {
        translation.pack("max_tokens_per_gpu", true);
    }
    translation.pad_sequence();
    for (name, figure) in [("samples", samples), ("per-step", per_step), ("generating", generating)] {
        translation.settings.define(name, figure);
    }
}
