//! Axolotl. It drives the Trainer.

use pipeplan_diagnostics::{Refusal, Role, Value};
use pipeplan_job::{Key, Known, Setting, Version};
use pipeplan_syntax::Text;

use crate::Framework;
use crate::accelerate::{TRAINER, backend};
use crate::documents::CONFIG;
use crate::read::reading::Reading;
use crate::requirements::Requirements;
use crate::translate::{
    Mapping, Settings, Spelling, Table, Translation, Translator, combined, note_generation, times,
};

static FRAMEWORK: Framework = Framework {
    name: "axolotl",
    title: "Axolotl",
    commands: &["axolotl"],
    newest: Version(0, 18, 0),
    packages: &["axolotl"],
    ..Framework::PLAIN
};

pub(crate) static AXOLOTL: Translator = Translator {
    framework: &FRAMEWORK,
    is_started_by: |command| {
        command.name == "axolotl.cli.train"
            || (command.name == "axolotl" && command.keys.first() == Some(&"train"))
    },
    identifying_keys: &["base_model datasets", "base_model micro_batch_size", "base_model sequence_len"],
    bases: None,
    config_flags: &[""],
    mappings: &[&MAPPING],
    read,
};

static KEYS: Table = Table::new(include_str!("keys.tsv"));
static RULES: Requirements = Requirements::new(include_str!("rules.tsv"));

static MAPPING: Mapping = Mapping {
    spelling: Spelling { tables: &[("", &KEYS)], destinations: &[CONFIG, Role::Args], separator: "_" },
    model: &["base_model_config", "base_model"],
    derive,
    requirements: &[&RULES],
    check: |review, settings| {
        if settings.is("rl", "grpo|gdpo") {
            note_generation(review);
        }
    },
    ..Mapping::on(&TRAINER)
};

fn read(reading: &mut Reading<'_>, texts: &[Text]) -> Result<&'static Mapping, Refusal> {
    reading.add_configuration(texts, None, None)?;
    let deepspeed = Settings::of(&reading.docs, &MAPPING.spelling)?.get("deepspeed");
    backend::follow(reading, deepspeed)?;
    Ok(&MAPPING)
}

fn derive(translation: &mut Translation<'_>) {
    let settings = &translation.settings;
    let is_written = |name: &&str| settings.is_written(name) && settings.is(name, "on");
    let batch_keys = ["micro_batch_size", "gradient_accumulation_steps", "batch_size"]
        .into_iter()
        .filter(is_written)
        .count();
    let accumulation =
        settings.count("gradient_accumulation_steps").map(|steps| steps.with(steps.origin.is_given()));
    let asking = ["fsdp", "fsdp_config"].into_iter().find(|name| settings.is(name, "on"));
    let fsdp = settings
        .get::<Value>(asking.unwrap_or("fsdp_config"))
        .or(false.into())
        .map(|found| found.with(asking.is_some()));
    let version =
        ["fsdp_version", "fsdp_config.fsdp_version"].into_iter().find(is_written).unwrap_or("fsdp_version");
    let version = settings.get::<u64>(version).or(1);
    let has_strategy = settings.is("fsdp", "on") || settings.is("fsdp_config.sharding_strategy", "on");
    let degrees = [
        "dp_shard_size",
        "dp_replicate_size",
        "tensor_parallel_size",
        "context_parallel_size",
        "expert_parallel_size",
    ];
    let mesh = degrees
        .map(|name| settings.get(name).or(1))
        .into_iter()
        .reduce(times)
        .unwrap_or(Err(Key::Gpus.missing()));
    let is_sized =
        settings.is("dp_shard_size", "on") && settings.docs.entry(Role::Implied, Key::Gpus.name()).is_none();

    // Its `batch_size` is that of one replica.
    if let (Ok(batch), Ok(micro)) = (settings.count("batch_size"), settings.count("micro_batch_size")) {
        let steps = batch.value.checked_div(micro.value).unwrap_or(0);
        translation.set_with(Key::Accum, Ok(combined(&batch, "/", &micro, steps)), move |steps| {
            Some(("batch_size", steps.saturating_mul(micro.value)))
        });
    }
    if let (Ok(on), false) = (&fsdp, has_strategy || asking.is_none()) {
        translation.set_key("--fsdp", Ok(on.with("full_shard".into())));
    }
    if translation.count(Key::Gpus).is_err() {
        let gpus = if is_sized { Some(mesh.clone()) } else { None }.or_else(|| translation.visible_gpus());
        gpus.into_iter().for_each(|gpus| translation.set(Key::Gpus, gpus));
    }
    translation.replicate_shards("dp_replicate_size");
    let generated: Known<u64> = translation
        .settings
        .count("trl.generation_batch_size")
        .or_else(|_| times(translation.count(Key::MicroBatch), translation.count(Key::Accum)));
    let settings = &mut translation.settings;
    settings.define("batch-keys", Ok(Setting::derived("the number of batch keys", batch_keys as u64)));
    settings.define("accumulation", accumulation);
    settings.define("fsdp", fsdp);
    settings.define("fsdp-version", version);
    settings.define("mesh", mesh);
    settings.define("generated", generated);
}
