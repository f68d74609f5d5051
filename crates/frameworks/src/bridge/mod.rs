//! Megatron-Bridge. A recipe makes its configuration, and the command overrides that.

pub(crate) mod log;
mod recipe;

use std::path::Path;

use pipeplan_diagnostics::{Document, Missing, Refusal};
use pipeplan_job::{Key, Setting, Version};
use pipeplan_syntax::Text;
use pipeplan_syntax::compose::Variables;

use crate::Framework;
use crate::documents::{CONFIG, OVERRIDES};
use crate::megatron::MEGATRON;
use crate::megatron::backend::{CONVERTED, DATA_PARALLEL, MODEL, OPTIMIZER, drop_unused_parallelism};
use crate::read::reading::Reading;
use crate::requirements::Requirements;
use crate::translate::{Mapping, Settings, Spelling, Table, Translator};

static FRAMEWORK: Framework = Framework {
    name: "megatron-bridge",
    title: "Megatron-Bridge",
    newest: Version(0, 7, 0),
    packages: &["megatron-bridge"],
    ..Framework::PLAIN
};

pub(crate) static BRIDGE: Translator = Translator {
    framework: &FRAMEWORK,
    is_started_by: |command| {
        command.name == "run_recipe.py" && (command.has("--recipe") || command.has("--model"))
    },
    identifying_keys: &["model train.global_batch_size"],
    bases: None,
    config_flags: &["--config-file", "--config_file"],
    mappings: &[&MAPPING],
    read,
};

static KEYS: Table = Table::new(include_str!("keys.tsv"));
static RULES: Requirements = Requirements::new(include_str!("rules.tsv"));

static MAPPING: Mapping = Mapping {
    spelling: Spelling {
        tables: &[
            ("", &KEYS),
            ("model.", &CONVERTED),
            ("model.", &MODEL),
            ("optimizer.", &OPTIMIZER),
            ("ddp.", &DATA_PARALLEL),
        ],
        destinations: &[OVERRIDES, CONFIG],
        separator: "_",
    },
    model: &[recipe::MODEL_ID],
    derive: |translation| {
        drop_unused_parallelism(translation);
        // Megatron Core would split experts as it splits the rest.
        if translation.degree(Key::Ep).is_ok_and(|ep| ep > 1) && translation.degree(Key::ExpertTp) == Ok(1) {
            translation.set(Key::ExpertTp, Ok(Setting::derived("the experts' tp", 1_u64)));
        }
    },
    requirements: &[&RULES],
    ..Mapping::on(&MEGATRON)
};

fn read(reading: &mut Reading<'_>, texts: &[Text]) -> Result<&'static Mapping, Refusal> {
    reading.add_overrides();
    let settings = Settings::of(&reading.docs, &MAPPING.spelling)?;
    let word = |key| settings.get::<String>(key).optional().map(|found| found.map(|found| found.value));
    let by_mode = || {
        Ok(word("model")?.zip(word("mode")?).map(|(model, mode)| {
            format!(
                "{model}_{}_config",
                if ["lora", "dora"].contains(&mode.as_str()) { "peft" } else { &mode }
            )
        }))
    };
    let name = word("recipe").and_then(|name| name.map_or_else(by_mode, |name| Ok(Some(name))));
    let recipe = match name {
        Ok(Some(name)) => made_by(reading, &name)?,
        Ok(None) => Err(Missing::new("the recipe that the file overrides", "--recipe NAME after --")),
        Err(missing) => Err(missing),
    };
    let file =
        texts.first().map(|text| reading.composed(text, None, Some(Variables::OmegaConf))).transpose()?;
    // Keys are added to the user's own file, so it gives the document its place.
    let span = file.as_ref().and_then(|file| file.span.clone());
    reading.docs.add(Document { span, ..Document::new(CONFIG, vec![]) });
    reading.docs.add(recipe.unwrap_or_else(|missing| Document::unread(CONFIG, missing)));
    file.into_iter().for_each(|file| reading.docs.add(file));
    Ok(&MAPPING)
}

fn made_by(reading: &Reading<'_>, name: &str) -> Result<Result<Document, Missing>, Refusal> {
    const PACKAGE: &str = "src/megatron/bridge";
    let beside_program = Path::new(&reading.program_name()).ancestors().nth(3).map(|root| root.join(PACKAGE));
    let package = reading.in_project(PACKAGE).or(beside_program);
    let folders: Vec<_> = package
        .iter()
        .flat_map(|package| ["recipes", "perf_recipes"].map(|folder| package.join(folder)))
        .collect();
    let Some((text, defined)) = recipe::find(reading.files, &folders, name) else {
        return Ok(Err(Missing::new(
            format!("the recipe {name}, whose source is not here"),
            "the script from within a checkout of Megatron-Bridge",
        )));
    };
    let unfollowed = || {
        Missing::new(
            format!("the recipe {name}, which only Python can work out"),
            "the layout as flags, without the script",
        )
    };
    Ok(recipe::follow(reading.files, &text, &defined)?.ok_or_else(unfollowed))
}
