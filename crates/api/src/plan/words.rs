//! A candidate's job as text to paste, and as changes to the user's own files.

use pipeplan_job::{Edit, Entry, Framework, Job, Key, Namespace, Value, Version, is_secret_name};
use serde::Serialize;
use serde_json::Value as Json;

/// The framework's own documents.
const NATIVE: [Namespace; 5] =
    [Namespace::Args, Namespace::Json, Namespace::Yaml, Namespace::Toml, Namespace::Python];

/// Arguments that pipeplan writes come in the order of these words.
const LEADING: [&str; 8] = [
    "tensor-model",
    "pipeline-model-parallel-size",
    "parallel-size",
    "micro-batch",
    "batch",
    "accumulation",
    "pipeline",
    "recompute",
];

/// A layout in its framework's own words.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Words {
    /// The training program's arguments. Where pipeplan writes none for the framework, its own flags.
    pub args: Vec<String>,
    /// DeepSpeed's JSON or torchtitan's TOML, unless the plan starts from the user's files.
    pub config: Option<String>,
    /// The Python that goes with them, on the same terms.
    pub code: Option<String>,
    /// pipeplan's flags for what the framework's files do not say.
    pub flags: Vec<String>,
    /// What to change in the user's files.
    pub changes: Vec<LineChange>,
}

/// One setting to change.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LineChange {
    /// The new setting.
    #[serde(flatten)]
    pub edit: Edit,
    /// Its value now.
    pub was: Option<Value>,
    /// The file in which that value is written.
    pub file: Option<String>,
    /// Its line there, from 1.
    pub line: Option<usize>,
}

impl Words {
    /// The words of `job`, which is `written` under another layout.
    pub(super) fn of(job: &Job, written: &Job) -> Self {
        let own = differences(job, written, Namespace::Flags)
            .into_iter()
            .filter(|change| change.edit.key != Key::Gpus.name());
        let flags: Vec<String> = own
            .filter_map(|change| Some(own_flag(Key::named(&change.edit.key)?, &change.edit.value?)))
            .flatten()
            .collect();
        let mut arguments: Vec<_> = entries(job, Namespace::Args).collect();
        if !written.has_native() {
            arguments.sort_by_key(|entry| {
                (
                    LEADING.iter().position(|word| entry.key.contains(word)).unwrap_or(LEADING.len()),
                    &entry.key,
                )
            });
        }
        let further =
            job.document(Namespace::Args).into_iter().flat_map(|document| document.further_words.clone());
        let args = arguments.iter().flat_map(|entry| flag(&entry.key, &entry.value)).chain(further).collect();
        if written.has_native() {
            let mut changes: Vec<_> =
                NATIVE.into_iter().flat_map(|namespace| differences(job, written, namespace)).collect();
            changes.sort_by_key(|change| (change.file.is_none(), change.file.clone(), change.line));
            return Self { args, flags, changes, ..Self::default() };
        }
        match job.target.filter(|_| job.has_native()).map(|target| (target.framework, target.release())) {
            None => Self { args: flags, ..Self::default() },
            Some((Framework::DeepSpeed, _)) => Self {
                args: ["--deepspeed", "--deepspeed_config", "ds_config.json"].map(String::from).into(),
                config: Some(json(job)),
                code: pipeline_module(job),
                flags,
                ..Self::default()
            },
            Some((Framework::Merak, _)) => {
                let entries =
                    ["pp", "tp", "dp", "sp"].into_iter().filter_map(|key| job.entry(Namespace::Python, key));
                let degrees: Vec<_> = entries.map(|entry| format!("{}={}", entry.key, entry.value)).collect();
                Self {
                    args,
                    code: Some(format!("Merak.init({})\n", degrees.join(", "))),
                    flags,
                    ..Self::default()
                }
            }
            Some((Framework::Torchtitan, release)) => Self { flags, ..torchtitan(job, release) },
            Some(_) => Self { args, flags, ..Self::default() },
        }
    }
}

/// The entries that count, in the order written.
fn entries(job: &Job, namespace: Namespace) -> impl Iterator<Item = &Entry> {
    let all = job.document(namespace).into_iter().flat_map(|document| &document.entries);
    all.filter(move |entry| {
        entry.value != Value::Table
            && job.entry(namespace, &entry.key).is_some_and(|last| std::ptr::eq(last, *entry))
    })
}

fn differences(job: &Job, written: &Job, namespace: Namespace) -> Vec<LineChange> {
    let set = entries(job, namespace).filter(|entry| {
        written
            .entry(namespace, &entry.key)
            .is_none_or(|old| old.value.to_string() != entry.value.to_string())
    });
    let removed = entries(written, namespace).filter(|entry| job.entry(namespace, &entry.key).is_none());
    let edits = set
        .map(|entry| Edit::set(namespace, &entry.key, entry.value.clone()))
        .chain(removed.map(|entry| Edit::remove(namespace, &entry.key)));
    let change = |edit: Edit| {
        let old = written.entry(namespace, &edit.key);
        // A value is changed where its variable is assigned, and a flag is removed where it stands.
        let place =
            old.and_then(|old| old.assigned.as_ref().filter(|_| edit.value.is_some()).or(old.span.as_ref()));
        LineChange {
            was: old.map(|old| old.value.clone()),
            file: place.map(|span| span.source().name().to_owned()),
            line: place.map(|span| span.position().0),
            edit,
        }
    };
    edits.map(change).collect()
}

/// A value that is only known when the job runs stays as the script has it, and a secret becomes a variable.
fn flag(key: &str, value: &Value) -> Vec<String> {
    let word = |item: &Value| match item {
        Value::Unknown(gap) => gap.written.clone().filter(|text| !text.is_empty()),
        Value::Bool(true) => None,
        _ if is_secret_name(key) => {
            Some(format!("${}", key.trim_start_matches('-').replace(['-', '.'], "_").to_uppercase()))
        }
        known => Some(known.to_string()),
    };
    let values = value.items().iter().filter_map(word);
    (!key.is_empty()).then(|| key.to_owned()).into_iter().chain(values).collect()
}

fn own_flag(key: Key, value: &Value) -> Vec<String> {
    match value {
        Value::Bool(true) => vec![key.flag()],
        Value::Bool(false) => vec![format!("{}=false", key.flag())],
        value => vec![key.flag(), value.to_string()],
    }
}

fn json(job: &Job) -> String {
    let mut root = Json::Null;
    let mut settings: Vec<_> = entries(job, Namespace::Json).collect();
    settings.sort_by_key(|entry| (entry.key.contains('.'), !entry.key.starts_with("train"), &entry.key));
    for entry in settings {
        *entry.key.split('.').fold(&mut root, |section, name| &mut section[name]) =
            serde_json::json!(entry.value);
    }
    format!("{root:#}\n")
}

/// DeepSpeed takes its pipeline from the model's constructor.
fn pipeline_module(job: &Job) -> Option<String> {
    let stated = |key| job.stated(key).map(|(_, entry)| entry.value.to_string());
    let recomputes = stated(Key::Recompute).is_some_and(|what| what != "none");
    let Some(pp) = stated(Key::Pp) else {
        return recomputes.then(|| "model.gradient_checkpointing_enable()\n".to_owned());
    };
    let method =
        stated(Key::PartitionMethod).map(|method| format!(", partition_method={}", Json::from(method)));
    let settings =
        format!("activation_checkpoint_interval={}{}", u8::from(recomputes), method.unwrap_or_default());
    Some(match stated(Key::Chunks) {
        Some(_) => format!("# the model as a DualPipeVModule on {pp} ranks, with {settings}\n"),
        None => format!("PipelineModule(layers, num_stages={pp}, {settings})\n"),
    })
}

fn torchtitan(job: &Job, release: Version) -> Words {
    let mut settings: Vec<_> = entries(job, Namespace::Toml).chain(entries(job, Namespace::Python)).collect();
    settings.sort_by_key(|entry| &entry.key);
    let as_flag = |entry: &&Entry| match &entry.value {
        Value::Bool(false) => vec![format!("--{}", entry.key.replacen('.', ".no-", 1))],
        value => flag(&format!("--{}", entry.key), value),
    };
    let is_nested = |entry: &&Entry| entry.value.items().iter().any(|item| matches!(item, Value::List(_)));
    let args = match (settings.iter().any(is_nested), job.document(Namespace::Toml)) {
        // From 0.4 the recipe alone sets the fields, and no flag takes a list of lists.
        (false, _) if release < Version(0, 4, 0) => settings.iter().flat_map(as_flag).collect(),
        (_, Some(_)) => ["--job.config_file", "train.toml"].map(String::from).into(),
        (_, None) => vec![],
    };
    let by_stage = |text: String| text.replace("],[", "],\n    [");
    if job.document(Namespace::Toml).is_none() {
        let line = |entry: &&Entry| {
            let value = match &entry.value {
                Value::Null => "None".to_owned(),
                Value::Bool(truth) => if *truth { "True" } else { "False" }.to_owned(),
                Value::Text(call) if call.ends_with(')') => call.clone(),
                value => serde_json::json!(value).to_string(),
            };
            format!("config.{} = {value}\n", entry.key)
        };
        return Words { args, code: Some(by_stage(settings.iter().map(line).collect())), ..Words::default() };
    }
    let split = |entry: &Entry| {
        entry
            .key
            .rsplit_once('.')
            .map(|(section, name)| (section.to_owned(), name.to_owned()))
            .unwrap_or_default()
    };
    let table = |entries: &[&Entry]| {
        let lines = entries
            .iter()
            .map(|entry| format!("{}\n", Edit::set(Namespace::Toml, split(entry).1, entry.value.clone())));
        format!("[{}]\n{}", split(entries[0]).0, lines.collect::<String>())
    };
    let tables: Vec<_> = settings.chunk_by(|one, next| split(one).0 == split(next).0).map(table).collect();
    Words { args, config: Some(by_stage(tables.join("\n"))), ..Words::default() }
}
