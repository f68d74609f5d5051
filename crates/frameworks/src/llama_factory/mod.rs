//! LLaMA-Factory. It drives the Trainer, or on request Megatron Core.

use pipeplan_diagnostics::{Refusal, Role};
use pipeplan_job::numbers::product;
use pipeplan_job::{Key, Setting, Version};
use pipeplan_syntax::Text;

use crate::accelerate::{TRAINER, backend};
use crate::documents::CONFIG;
use crate::megatron::MEGATRON;
use crate::megatron::backend::{CONVERTED, MODEL, drop_unused_parallelism, with_plain_forward};
use crate::pytorch::backend::{FSDP, fully_sharded};
use crate::read::command::imports;
use crate::read::reading::Reading;
use crate::requirements::Requirements;
use crate::translate::{Mapping, Settings, Spelling, Table, Translation, Translator, times};
use crate::{Framework, Freedom, Splits};

static FRAMEWORK: Framework = Framework {
    name: "llama-factory",
    aliases: &["llamafactory"],
    title: "LLaMA-Factory",
    commands: &["llamafactory-cli"],
    newest: Version(0, 9, 6),
    packages: &["llamafactory"],
    variables: &["NNODES", "NPROC_PER_NODE", "FORCE_TORCHRUN", "USE_M"],
    ..Framework::PLAIN
};

pub(crate) static LLAMA_FACTORY: Translator = Translator {
    framework: &FRAMEWORK,
    is_started_by: |command| {
        (["llamafactory-cli", "lmf", "llamafactory.cli"].contains(&command.name)
            && command.keys.first().is_some_and(|verb| ["train", "sft", "dpo", "rm"].contains(verb)))
            || imports(command.code, "llamafactory.train")
            || (command.has("--finetuning_type") && command.has("--stage") && command.has("--do_train"))
    },
    identifying_keys: &[
        "model_name_or_path finetuning_type dataset",
        "model_name_or_path stage dataset",
        "model_name_or_path cutoff_len",
        "model train_dataset",
    ],
    bases: None,
    config_flags: &[""],
    mappings: &[&ON_TRAINER, &ON_MEGATRON, &V1],
    read,
};

static KEYS: Table = Table::new(include_str!("keys.tsv"));
static TRAINER_KEYS: Table = Table::new(include_str!("trainer.tsv"));
static MEGATRON_KEYS: Table = Table::new(include_str!("megatron.tsv"));
static V1_KEYS: Table = Table::new(include_str!("v1.tsv"));
static V1_RULES: Requirements = Requirements::new(include_str!("v1_rules.tsv"));
static RULES: Requirements = Requirements::new(include_str!("rules.tsv"));
static BRIDGE_RULES: Requirements = Requirements::new(include_str!("bridge_rules.tsv"));

static ON_TRAINER: Mapping = Mapping {
    spelling: Spelling {
        tables: &[("", &KEYS), ("", &TRAINER_KEYS)],
        destinations: &[CONFIG, Role::Args],
        separator: "_",
    },
    model: &["model_name_or_path"],
    derive: count_gpus,
    requirements: &[&RULES],
    ..Mapping::on(&TRAINER)
};

static ON_MEGATRON: Mapping = Mapping {
    spelling: Spelling {
        tables: &[("", &KEYS), ("", &MEGATRON_KEYS), ("", &CONVERTED), ("", &MODEL)],
        ..ON_TRAINER.spelling
    },
    model: ON_TRAINER.model,
    derive: derive_for_megatron,
    requirements: &[&BRIDGE_RULES],
    freedom: |freedom| Freedom { splits: Splits::Fixed, ..with_plain_forward(freedom) },
    ..Mapping::on(&MEGATRON)
};

static V1: Mapping = Mapping {
    spelling: Spelling { tables: &[("", &V1_KEYS)], ..ON_TRAINER.spelling },
    model: &["model"],
    derive: derive_for_v1,
    requirements: &[&V1_RULES],
    freedom: fully_sharded,
    ..Mapping::on(&FSDP)
};

fn read(reading: &mut Reading<'_>, texts: &[Text]) -> Result<&'static Mapping, Refusal> {
    reading.add_configuration(texts, None, None)?;
    reading.add_overrides();
    reading.export("ENV.");
    let settings = Settings::of(&reading.docs, &ON_TRAINER.spelling)?;
    if settings.is_written("train_dataset") {
        return match settings.is("dist_config.name", "deepspeed") {
            true => Err(settings.refuse("dist_config.name", "LLaMA-Factory's v1 on FSDP")),
            false => Ok(&V1),
        };
    }
    let is_asked = ["$USE_MCA", "$USE_MEGATRON_BRIDGE"].iter().any(|name| settings.is(name, "on"));
    // The Trainer would refuse these keys, so a file that has them is meant for Megatron.
    let has_degrees = ["tensor", "pipeline", "expert"]
        .iter()
        .any(|kind| settings.is_written(&format!("{kind}_model_parallel_size")));
    if is_asked || has_degrees {
        return Ok(&ON_MEGATRON);
    }
    let deepspeed = settings.get("deepspeed");
    backend::follow(reading, deepspeed)?;
    Ok(&ON_TRAINER)
}

/// Its own command starts a process for each GPU in sight, unless a launcher has started it.
fn count_gpus(translation: &mut Translation<'_>) {
    let settings = &translation.settings;
    let is_launched = settings.docs.entry(Role::Implied, Key::Gpus.name()).is_some()
        || settings.is_written("ray_num_workers");
    let visible = translation.visible_gpus().filter(|_| !is_launched);
    let is_alone = visible.as_ref().is_some_and(|gpus| gpus.as_ref().is_ok_and(|gpus| gpus.value == 1))
        && settings.is("$NNODES", "1");
    if settings.is("$NPROC_PER_NODE", "on") && !is_launched {
        translation.set_gpus("$NNODES", "$NPROC_PER_NODE");
    } else if let Some(visible) = visible {
        translation.set(Key::Gpus, times(visible, settings.count("$NNODES")));
    }
    translation.settings.define("alone", Ok(Setting::derived("one GPU", is_alone)));
}

/// Without a global batch, a step is one micro-batch. To accumulate, a fix or a plan writes the batch down.
fn derive_for_v1(translation: &mut Translation<'_>) {
    count_gpus(translation);
    translation.replicate_shards("mp_replicate_size");
    if translation.settings.is("global_batch_size", "off") {
        let batch = times(translation.count(Key::MicroBatch), translation.dp());
        let written = batch.as_ref().ok().map(|batch| ("global_batch_size", batch.value));
        translation.set(Key::GlobalBatch, batch);
        translation
            .set_with(Key::Microbatches, Ok(Setting::derived("micro-batch count", 1)), move |_| written);
    }
}

fn derive_for_megatron(translation: &mut Translation<'_>) {
    count_gpus(translation);
    drop_unused_parallelism(translation);
    translation.pad_sequence();
    // On its way to Megatron-Bridge, it divides by ep as well.
    let experts = if translation.settings.is("$USE_MEGATRON_BRIDGE", "on") {
        translation.degree(Key::Ep)
    } else {
        Ok(1)
    };
    let step = translation.dp().and_then(|dp| {
        let replicas = (dp.value / experts?).max(1);
        Ok(Setting::derived(
            "the samples of one micro-batch on each replica",
            product([replicas, translation.count(Key::MicroBatch)?.value]),
        ))
    });
    let batch = times(translation.settings.count("gradient_accumulation_steps"), step);
    translation.set_with(Key::GlobalBatch, batch, |_| None);
    translation.spell_as(Key::Microbatches, "gradient_accumulation_steps");
}
