//! torchtitan's TOML files and recipes, and the files that its command line names.

mod recipe;

use std::path::{Path, PathBuf};

use pipeplan_job::{Document, Entry, Flaw, FlawKind, Framework, Gap, Key, Namespace, Preset, Refusal, Value};

use crate::python::module_file;
use crate::reading::Reading;
use crate::text::{MAX_FILE_BYTES, Text, load};
use crate::{Files, schedule_csv, toml_file};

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
    reading.detect(Framework::Torchtitan);
    let mut document = Document::new(Namespace::Toml, vec![]);
    let start = text.source.span(0..1);
    match (toml_file::entries(&text.source), text.gap()) {
        (Ok(entries), _) if entries.len() > MAX_KEYS => {
            return Err(Refusal::new(format!(
                "{} has more than the limit of {MAX_KEYS} keys",
                text.source.name()
            )));
        }
        (Ok(entries), _) => document.entries = entries,
        (Err(_), Some(gap)) => document.unseen = Some(gap),
        // The limit is this parser's, not Python's.
        (Err(refusal), _) if refusal.message.contains("recursion") => return Err(refusal),
        (Err(refusal), None) => {
            let span = refusal.labels.first().map_or(start.clone(), |label| label.span.clone());
            document.flaws.push(Flaw::new(FlawKind::Unreadable, refusal.message, span, ""));
            document.unseen = Some(Gap::blocked());
        }
    }
    if let Some(flaw) = text.encoding_flaw() {
        document.flaws.push(flaw);
    } else if text.has_bom {
        let what =
            format!("{} starts with a byte order mark, which Python's tomllib refuses", text.source.name());
        document.flaws.push(Flaw::new(FlawKind::Mended, what, start, "save it as UTF-8 without the mark"));
    }
    text.place(&mut document);
    reading.job.add(document);
    Ok(())
}

/// The last flag that spells `key`, with hyphens or underscores.
fn flag<'r>(reading: &'r Reading<'_>, key: &str) -> Option<&'r Entry> {
    let flags = &reading.job.document(Namespace::Args)?.entries;
    flags.iter().rfind(|entry| entry.key.trim_start_matches('-').replace('-', "_") == key)
}

fn setting<'r>(reading: &'r Reading<'_>, key: &str) -> Option<&'r Entry> {
    let in_file =
        || [Namespace::Python, Namespace::Toml].into_iter().find_map(|file| reading.job.entry(file, key));
    flag(reading, key).or_else(in_file)
}

/// Reads the configuration that the command names, unless one was given, and what that names in turn.
pub(crate) fn follow(reading: &mut Reading<'_>) -> Result<(), Refusal> {
    // run_train.sh passes these variables on as flags.
    let launch = |key, variable| flag(reading, key).or(reading.job.entry(Namespace::Env, variable)).cloned();
    let [file, module, function] =
        [("job.config_file", "CONFIG_FILE"), ("module", "MODULE"), ("config", "CONFIG")]
            .map(|(key, variable)| launch(key, variable));
    if let Some(text) = reading.python.take() {
        recipe::read(reading, &text.source, function.as_ref())?;
    } else if reading.job.document(Namespace::Toml).is_none() {
        match (file, module) {
            (Some(file), _) => match reading.named(&file)? {
                Ok(text) => read_toml(reading, &text)?,
                Err(gap) => unread(reading, Namespace::Toml, gap),
            },
            (None, Some(module)) => match recipe_file(reading.files, &module) {
                Ok(path) => recipe::read(
                    reading,
                    &load(reading.files, &path, MAX_FILE_BYTES)?.source,
                    function.as_ref(),
                )?,
                Err(gap) => unread(reading, Namespace::Python, gap),
            },
            (None, None)
                if reading
                    .program
                    .as_ref()
                    .is_some_and(|program| program.value.to_string().ends_with(".sh")) =>
            {
                unread(
                    reading,
                    Namespace::Toml,
                    Gap::new("the configuration that run_train.sh defaults to", GIVE_FILE),
                );
            }
            (None, None) => {}
        }
    }
    imply_model(reading);
    read_schedule_file(reading)
}

const GIVE_FILE: &str = "that file as an argument";

fn unread(reading: &mut Reading<'_>, namespace: Namespace, gap: Gap) {
    let mut document = Document::new(namespace, vec![]);
    document.unseen = Some(gap);
    reading.job.add(document);
}

/// The file of `--module`, which in 0.3 may be a package or a model's name.
fn recipe_file(files: &Files, module: &Entry) -> Result<PathBuf, Gap> {
    if let Value::Unknown(gap) = &module.value {
        return Err(gap.clone());
    }
    let name = module.value.to_string();
    let script = Path::new(module.span.as_ref().map_or("", |span| span.source().name()));
    let spellings = ["torchtitan.models.", "torchtitan.experiments.", ""]
        .map(|package| format!("{package}{name}.config_registry"));
    let found = spellings.iter().chain([&name]).find_map(|module| module_file(files, module, script));
    found.ok_or_else(|| Gap::new(format!("the module `{name}`, which is not here"), GIVE_FILE))
}

/// Takes the model's sizes from the preset of its name and flavour, unless `--model` gives them.
fn imply_model(reading: &mut Reading<'_>) {
    let stated = [Key::Model, Key::ModelConfig].into_iter().any(|key| reading.job.stated(key).is_some());
    let Some(flavor) = setting(reading, "model.flavor").filter(|_| !stated) else { return };
    let name = setting(reading, "model.name").map_or("llama3".into(), |name| name.value.to_string());
    let size = flavor.value.to_string();
    // These suffixes choose an attention kernel.
    let size = ["_flex_attn", "_varlen_attn", "_flex", "_varlen", "_irope"]
        .iter()
        .fold(&*size, |size, kernel| size.trim_end_matches(kernel));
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
    document.entries.iter_mut().for_each(|entry| entry.span.clone_from(&flavor.span));
    reading.job.add(document);
}

fn read_schedule_file(reading: &mut Reading<'_>) -> Result<(), Refusal> {
    let keys =
        ["parallelism", "experimental"].map(|section| format!("{section}.pipeline_parallel_schedule_csv"));
    let named = keys.iter().find_map(|key| setting(reading, key));
    let Some(entry) = named.filter(|entry| entry.value != Value::Null && entry.value != "".into()) else {
        return Ok(());
    };
    if let (true, Ok(text)) = (reading.job.given.is_empty(), reading.named(entry)?)
        && text.expanded.is_none()
    {
        reading.job.add_order(schedule_csv::read(reading.files, Path::new(text.source.name()))?);
    }
    Ok(())
}
