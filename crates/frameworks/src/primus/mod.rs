//! Primus. An experiment file lays its overrides over presets, and hands the result to Megatron-LM or to torchtitan.

use pipeplan_diagnostics::{Document, Entry, GIVE_FLAGS, Missing, Refusal, Role, Value};
use pipeplan_job::{Key, Lookup, Version};
use pipeplan_syntax::compose::{Variables, merge, nest};
use pipeplan_syntax::{MAX_FILE_BYTES, Text, load};

use crate::Framework;
use crate::documents::{CONFIG, Invocation};
use crate::megatron::MEGATRON;
use crate::megatron::backend::MODEL;
use crate::read::reading::Reading;
use crate::requirements::Requirements;
use crate::torchtitan::TORCHTITAN;
use crate::translate::{Mapping, Settings, Spelling, Table, Translation, Translator};

static FRAMEWORK: Framework = Framework {
    name: "primus",
    title: "Primus",
    commands: &["primus-cli"],
    newest: Version(26, 5, 0),
    variables: &["PRIMUS_", "NNODES", "GPUS_PER_NODE"],
    ..Framework::PLAIN
};

pub(crate) static PRIMUS: Translator = Translator {
    framework: &FRAMEWORK,
    is_started_by: |command| {
        let is_own = command.name.starts_with("primus")
            || command.program.replace('.', "/").contains("primus/cli/main");
        is_own && command.has("train") && (command.has("--config") || command.has("--exp"))
    },
    identifying_keys: &["modules work_group", "modules exp_name", "modules extends"],
    bases: Some("extends"),
    config_flags: &["--config", "--exp"],
    mappings: &[&ON_MEGATRON, &ON_TORCHTITAN],
    read,
};

static MEGATRON_KEYS: Table = Table::new(include_str!("megatron.tsv"));
static TORCHTITAN_KEYS: Table = Table::new(include_str!("torchtitan.tsv"));
static RULES: Requirements = Requirements::new(include_str!("rules.tsv"));

static ON_MEGATRON: Mapping = Mapping {
    release: Some(Version(0, 16, 0)),
    invocation: Invocation::AsProgram,
    spelling: Spelling {
        tables: &[("", &MEGATRON_KEYS), ("", &MODEL)],
        destinations: &[CONFIG, Role::Args],
        separator: "_",
    },
    derive: |translation| {
        crate::megatron::backend::drop_unused_parallelism(translation);
        recompute_listed_layers(translation);
        count_gpus(translation);
    },
    requirements: &[&RULES],
    ..Mapping::on(&MEGATRON)
};

static ON_TORCHTITAN: Mapping = Mapping {
    release: Some(Version(0, 2, 2)),
    spelling: Spelling { tables: &[("", &TORCHTITAN_KEYS)], ..ON_MEGATRON.spelling },
    derive: |translation| {
        drop_own_converter(translation);
        count_gpus(translation);
    },
    ..Mapping::on(&TORCHTITAN)
};

fn read(reading: &mut Reading<'_>, texts: &[Text]) -> Result<&'static Mapping, Refusal> {
    reading.add_overrides();
    reading.export("env.");
    let Some(text) = texts.first() else { return Ok(&ON_MEGATRON) };
    let experiment = reading.composed(text, Some("extends"), Some(Variables::Colon))?;
    let is_engine = |entry: &&Entry| {
        entry.key.starts_with("modules.")
            && entry.key.ends_with(".framework")
            && entry.key.matches('.').count() == 2
    };
    let engine = experiment.entries.iter().rfind(is_engine);
    let Some((engine, name @ ("megatron" | "torchtitan"))) = engine.and_then(|entry| {
        Some((entry, ["megatron", "torchtitan"].into_iter().find(|name| entry.value.is(name))?))
    }) else {
        let what = engine.map_or("no framework".into(), |entry| format!("the framework {}", entry.value));
        let refusal = Refusal::new(format!(
            "{} has {what}, and pipeplan knows Primus on megatron and torchtitan",
            text.source.name()
        ));
        return Err(refusal
            .at(engine.and_then(|entry| entry.span.as_ref()))
            .help(format!("leave out the file and {GIVE_FLAGS}")));
    };
    let module = engine.key.trim_end_matches("framework");
    let section = format!("{module}overrides");
    let mut merged = Document { entries: vec![], ..experiment.clone() };
    // Where both have a key, the module's preset wins over the model's.
    for (key, folder) in [("model", "models"), ("config", "modules")] {
        let Some(preset) = experiment.get(&format!("{module}{key}")) else { continue };
        let file = format!(
            "primus/configs/{folder}/{name}/{}.yaml",
            preset.value.to_string().trim_end_matches(".yaml")
        );
        match reading.in_project(&file) {
            Some(path) => {
                let text = load(reading.files, &path, MAX_FILE_BYTES)?;
                merge(
                    &mut merged,
                    nest(reading.composed(&text, Some("extends"), Some(Variables::Colon))?.entries, &section),
                );
            }
            None => {
                merged.unseen = Some(Missing::new(
                    format!("the preset {file}, which is not here"),
                    "the file from within a checkout of Primus",
                ))
            }
        }
    }
    // An empty section of overrides takes nothing away.
    merge(
        &mut merged,
        experiment
            .entries
            .iter()
            .filter(|entry| entry.key != section || entry.value == Value::Table)
            .cloned()
            .collect(),
    );
    reading.docs.add(merged);
    reading.keep_to_section(&section);
    let mapping = if name == "megatron" { &ON_MEGATRON } else { &ON_TORCHTITAN };
    let settings = Settings::of(&reading.docs, &mapping.spelling)?;
    let [tokenizer, family, flavor] = ["tokenizer_model", "model.name", "model.flavor"]
        .map(|key| settings.get::<String>(key).optional().ok().flatten());
    if let Some(tokenizer) = tokenizer.filter(|_| !settings.is("vocab_size", "on")) {
        reading.named_vocabulary(&tokenizer);
    } else if let (Some(family), Some(flavor)) = (family, flavor) {
        crate::torchtitan::backend::imply_flavor(reading, &family.value, &flavor);
    }
    Ok(mapping)
}

/// Its command starts a process on each GPU of each node, unless a launcher is seen to.
fn count_gpus(translation: &mut Translation<'_>) {
    let docs = translation.settings.docs;
    let is_launched =
        docs.entry(Role::Implied, Key::Gpus.name()).is_some_and(|gpus| gpus.value.missing().is_none());
    let is_counted = ["NNODES", "GPUS_PER_NODE"].iter().any(|name| docs.entry(Role::Env, name).is_some());
    if is_counted && !is_launched {
        translation.set_gpus("$NNODES", "$GPUS_PER_NODE");
    }
}

/// A list of layers takes the place of Megatron's method. It is no row, since no fix or plan can write such a list.
fn recompute_listed_layers(translation: &mut Translation<'_>) {
    if let Lookup::Found(listed) = translation.settings.get::<Value>("recompute_layer_ids")
        && translation.settings.is("recompute_layer_ids", "on")
    {
        translation.set_key("--recompute-method", Ok(listed.with("uniform".into())));
        translation.set_key("--recompute-num-layers", Ok(listed.with(1_u64.into())));
    }
}

/// Its converter only applies the keys of `primus_turbo`, which the table accounts for.
fn drop_own_converter(translation: &mut Translation<'_>) {
    if let Lookup::Found(listed) = translation.settings.get::<Vec<String>>("model.converters") {
        let others: Vec<_> = listed.value.iter().filter(|name| *name != "primus_turbo").cloned().collect();
        translation.set_key("model.converters", Ok(listed.with(others.into())));
    }
}
