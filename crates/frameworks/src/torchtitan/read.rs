//! torchtitan's TOML files and recipes, and the files that its command line names.

use std::path::{Path, PathBuf};

use pipeplan_diagnostics::{Document, Entry, Flaw, FlawKind, Missing, Refusal, Role, Value};
use pipeplan_job::{Key, Preset, Setting};
use pipeplan_syntax::python::module_file;
use pipeplan_syntax::{Encoding, Files, MAX_FILE_BYTES, Text, load, toml_file};

use super::about::{TITAN_RECIPE, TITAN_TOML};
use super::recipe;
use crate::read::reading::Reading;
use crate::read::schedule_csv;

/// torchtitan has some 200.
const MAX_KEYS: usize = 4096;

/// Keys that no scenario and no other known framework has in a TOML file, less their section.
const TELLTALES: [&str; 10] = [
    "_parallel_degree",
    "data_parallel_shard_degree",
    "data_parallel_replicate_degree",
    "pipeline_parallel_schedule",
    "num_pp_microbatches",
    "num_tokens_per_",
    "local_batch_size",
    "global_batch_size",
    "seq_len",
    "flavor",
];

/// Whether a TOML text is torchtitan's. The text is searched, since it may be too broken to parse.
pub(crate) fn is_config(text: &str, named: bool) -> bool {
    let code = || text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    let has = |sections: &[&str]| {
        code().any(|line| {
            sections.iter().any(|section| line.trim_start_matches(['[', ' ', '"']).starts_with(section))
        })
    };
    let keys = code().filter_map(|line| line.split_once('='));
    let telltale = keys.into_iter().any(|(key, value)| {
        TELLTALES.iter().any(|part| key.contains(part) || (value.contains('{') && value.contains(part)))
    });
    let own = has(&["parallelism", "job", "experimental"]);
    (own && named)
        || (telltale
            && (own || has(&["flavor", "local_batch_size", "num_tokens_per_"]) || named)
            && !has(&["layout"]))
}

/// Whether Python code configures torchtitan.
pub(crate) fn is_recipe(code: &str) -> bool {
    ["torchtitan", "ParallelismConfig", "TrainingConfig(", ".parallelism."]
        .iter()
        .any(|part| code.contains(part))
}

pub(crate) fn read_toml(reading: &mut Reading<'_>, text: &Text) -> Result<(), Refusal> {
    reading.detect(&super::about::FRAMEWORK);
    let mut document = Document::new(TITAN_TOML, vec![]);
    let start = text.source.span(0..1);
    match (toml_file::entries(&text.source), text.missing()) {
        (Ok(entries), _) if entries.len() > MAX_KEYS => {
            return Err(Refusal::new(format!(
                "{} has more than the limit of {MAX_KEYS} keys",
                text.source.name()
            )));
        }
        (Ok(entries), _) => document.entries = entries,
        (Err(_), Some(missing)) => document.unseen = Some(missing),
        // The limit is this parser's, not Python's.
        (Err(refusal), _) if refusal.message.contains("recursion") => return Err(refusal),
        (Err(refusal), None) => {
            let span = refusal.labels.first().map_or(start.clone(), |label| label.span.clone());
            document.flaws.push(Flaw::new(FlawKind::Unreadable, refusal.message, span, ""));
            document.unseen = Some(Missing::after_error());
        }
    }
    if let Some(flaw) = text.encoding_flaw() {
        document.flaws.push(flaw);
    } else if text.encoding == Encoding::Utf8WithMark {
        let what =
            format!("{} starts with a byte order mark, which Python's tomllib refuses", text.source.name());
        document.flaws.push(Flaw::new(FlawKind::Mended, what, start, "save it as UTF-8 without the mark"));
    }
    text.place(&mut document);
    reading.docs.add(document);
    Ok(())
}

/// The last flag that spells `key`, with hyphens or underscores.
fn flag<'r>(reading: &'r Reading<'_>, key: &str) -> Option<&'r Entry> {
    let flags = &reading.docs.document(Role::Args)?.entries;
    flags.iter().rfind(|entry| entry.key.trim_start_matches('-').replace('-', "_") == key)
}

fn setting<'r>(reading: &'r Reading<'_>, key: &str) -> Option<&'r Entry> {
    let in_file = || [TITAN_RECIPE, TITAN_TOML].into_iter().find_map(|file| reading.docs.entry(file, key));
    flag(reading, key).or_else(in_file)
}

/// Reads the configuration that the command names, unless one was given, and what that names in turn.
pub(crate) fn follow(reading: &mut Reading<'_>) -> Result<(), Refusal> {
    // run_train.sh passes these variables on as flags.
    let launch = |key, variable| flag(reading, key).or(reading.docs.entry(Role::Env, variable)).cloned();
    let [file, module, function] =
        [("job.config_file", "CONFIG_FILE"), ("module", "MODULE"), ("config", "CONFIG")]
            .map(|(key, variable)| launch(key, variable));
    if let Some(text) = reading.python.take() {
        recipe::read(reading, &text.source, function.as_ref())?;
    } else if reading.docs.document(TITAN_TOML).is_none() {
        match (file, module) {
            (Some(file), _) => match reading.named(&file)? {
                Ok(text) => read_toml(reading, &text)?,
                Err(missing) => unread(reading, TITAN_TOML, missing),
            },
            (None, Some(module)) => match recipe_file(reading.files, &module) {
                Ok(path) => recipe::read(
                    reading,
                    &load(reading.files, &path, MAX_FILE_BYTES)?.source,
                    function.as_ref(),
                )?,
                Err(missing) => unread(reading, TITAN_RECIPE, missing),
            },
            (None, None)
                if reading
                    .program
                    .as_ref()
                    .is_some_and(|program| program.value.to_string().ends_with(".sh")) =>
            {
                unread(
                    reading,
                    TITAN_TOML,
                    Missing::new("the configuration that run_train.sh defaults to", GIVE_FILE),
                );
            }
            (None, None) => {}
        }
    }
    imply_model(reading);
    read_schedule_file(reading)
}

const GIVE_FILE: &str = "that file as an argument";

fn unread(reading: &mut Reading<'_>, role: Role, missing: Missing) {
    let mut document = Document::new(role, vec![]);
    document.unseen = Some(missing);
    reading.docs.add(document);
}

/// The file of `--module`, which in 0.3 may be a package or a model's name.
fn recipe_file(files: &Files, module: &Entry) -> Result<PathBuf, Missing> {
    if let Value::Unknown(missing) = &module.value {
        return Err(missing.clone());
    }
    let name = module.value.to_string();
    let script = Path::new(module.span.as_ref().map_or("", |span| span.source().name()));
    let spellings = ["torchtitan.models.", "torchtitan.experiments.", ""]
        .map(|package| format!("{package}{name}.config_registry"));
    let found = spellings
        .iter()
        .chain([&name])
        .filter(|module| !(recipe::LIBRARY.owns)(module))
        .find_map(|module| module_file(files, module, script));
    found.ok_or_else(|| Missing::new(format!("the module `{name}`, which is not here"), GIVE_FILE))
}

/// Takes the model's sizes from the preset of its name and flavour, unless `--model` gives them.
fn imply_model(reading: &mut Reading<'_>) {
    let Some(flavor) = setting(reading, "model.flavor") else { return };
    let name = setting(reading, "model.name").map_or("llama3".into(), |name| name.value.to_string());
    imply_flavor(reading, &name, &Setting::given(TITAN_TOML, flavor).with(flavor.value.to_string()));
}

pub(crate) fn imply_flavor(reading: &mut Reading<'_>, name: &str, flavor: &Setting<String>) {
    if [Key::Model, Key::ModelConfig].into_iter().any(|key| reading.docs.stated(key).is_some()) {
        return;
    }
    let size = &flavor.value;
    // These suffixes choose an attention kernel.
    let size = ["_flex_attn", "_varlen_attn", "_flex", "_varlen", "_irope"]
        .iter()
        .fold(size.as_str(), |size, kernel| size.trim_end_matches(kernel));
    // An experiment puts its own name first, as in `simple_fsdp.llama3`.
    let name = name.rsplit('.').next().unwrap_or_default();
    let preset = match (name, size) {
        ("deepseek_v3", "16B") => "deepseek-v2-lite".into(),
        ("deepseek_v3", "236B") => "deepseek-v2".into(),
        ("deepseek_v3", "671B") => "deepseek-v3".into(),
        _ => format!("{name}-{size}"),
    };
    let Ok(preset) = Preset::model(&preset) else { return };
    let mut document = preset.implied();
    // The debugging model had 8 layers while the batch had this key.
    if size == "debugmodel" && setting(reading, "training.batch_size").is_some() {
        document.entries.push(Entry::new(Key::Layers.name(), 8_u64));
    }
    document.entries.iter_mut().for_each(|entry| entry.span.clone_from(&flavor.origin.span));
    reading.docs.add(document);
}

fn read_schedule_file(reading: &mut Reading<'_>) -> Result<(), Refusal> {
    let keys =
        ["parallelism", "experimental"].map(|section| format!("{section}.pipeline_parallel_schedule_csv"));
    let named = keys.iter().find_map(|key| setting(reading, key));
    let Some(entry) = named.filter(|entry| entry.value != Value::Null && !entry.value.is("")) else {
        return Ok(());
    };
    if let (true, Ok(text)) = (reading.docs.given.is_empty(), reading.named(entry)?)
        && text.expanded.is_none()
    {
        reading.docs.add_order(schedule_csv::read(reading.files, Path::new(text.source.name()))?);
    }
    Ok(())
}
