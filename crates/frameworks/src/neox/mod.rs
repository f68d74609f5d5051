//! GPT-NeoX. It merges several files, and runs DeepSpeed's pipeline over tensor-parallel layers of its own.

use pipeplan_diagnostics::{Refusal, Role, Rule, Severity, Value};
use pipeplan_job::numbers::product;
use pipeplan_job::{Finding, Key, Setting, Version};
use pipeplan_syntax::Text;

use crate::deepspeed::DEEPSPEED;
use crate::documents::CONFIG;
use crate::read::reading::Reading;
use crate::requirements::Requirements;
use crate::translate::{Mapping, Spelling, Table, Translation, Translator, times};
use crate::{Framework, Freedom, Splits};

static FRAMEWORK: Framework = Framework {
    name: "gpt-neox",
    aliases: &["neox"],
    title: "GPT-NeoX",
    newest: Version(2, 0, 0),
    ..Framework::PLAIN
};

pub(crate) static NEOX: Translator = Translator {
    framework: &FRAMEWORK,
    is_started_by: |command| {
        command.name == "deepy.py" && command.keys.iter().any(|key| key.ends_with("train.py"))
    },
    identifying_keys: &[
        "pipe_parallel_size",
        "num_layers no_weight_tying",
        "checkpoint_validation_with_forward_pass",
        "vocab_file data_path",
        "launcher deepspeed_slurm",
    ],
    bases: None,
    config_flags: &[],
    mappings: &[&MAPPING],
    read,
};

static KEY_REPEATED: Rule = Rule::new("key-in-two-files");
static KEYS: Table = Table::new(include_str!("keys.tsv"));
static RULES: Requirements = Requirements::new(include_str!("rules.tsv"));

static MAPPING: Mapping = Mapping {
    release: Some(Version(0, 12, 4)),
    spelling: Spelling { tables: &[("", &KEYS)], destinations: &[CONFIG], separator: "_" },
    derive,
    requirements: &[&RULES],
    freedom: |freedom| Freedom {
        degrees: &[Key::Tp, Key::Pp],
        splits_layers: true,
        splits: Splits::Fixed,
        ..freedom
    },
    ..Mapping::on(&DEEPSPEED)
};

fn read(reading: &mut Reading<'_>, given: &[Text]) -> Result<&'static Mapping, Refusal> {
    let texts = if given.is_empty() { named(reading)? } else { given.to_vec() };
    // The file with the model is the one that fixes go into.
    let first = texts
        .iter()
        .position(|text| text.source.text().replace('-', "_").contains("num_layers"))
        .unwrap_or(0);
    let documents =
        texts.iter().map(|text| reading.composed(text, None, None)).collect::<Result<Vec<_>, _>>()?;
    for (index, document) in documents.iter().enumerate() {
        // The loader looks for a key as it is written among those that it has given underscores.
        for entry in document.entries.iter().filter(|entry| !entry.key.contains(['.', '-'])) {
            let mut earlier = documents[..index].iter().flat_map(|other| &other.entries);
            let Some(held) = earlier.find(|held| held.key.replace('-', "_") == entry.key) else { continue };
            let mut finding =
                Finding::new(&KEY_REPEATED, Severity::Error, format!("{} is in two of the files", entry.key));
            [entry, held].iter().flat_map(|entry| &entry.span).for_each(|span| _ = finding.label(span, ""));
            finding.note("GPT-NeoX merges its files, and lets none override another");
            reading.docs.findings.push(finding);
        }
    }
    if let Some(span) = documents.get(first).map(|document| document.span.clone()) {
        reading.docs.add(pipeplan_diagnostics::Document {
            span,
            ..pipeplan_diagnostics::Document::new(CONFIG, vec![])
        });
    }
    documents.into_iter().for_each(|document| reading.docs.add(document));
    Ok(&MAPPING)
}

/// The files of the command, which lie in the folder after `-d` if it has one.
fn named(reading: &mut Reading<'_>) -> Result<Vec<Text>, Refusal> {
    let folder = ["-d", "--conf_dir"]
        .iter()
        .find_map(|flag| reading.docs.entry(Role::Args, flag)?.value.items().first());
    let folder = folder.map_or(String::new(), |folder| format!("{folder}/"));
    let mut texts = vec![];
    for mut entry in reading.configuration_words(&["", "-d", "--conf_dir"]) {
        if entry.value.missing().is_none() {
            entry.value = format!("{folder}{}", entry.value).into();
        }
        match reading.named(&entry)? {
            Ok(text) => texts.push(text),
            Err(missing) => reading.docs.add(pipeplan_diagnostics::Document::unread(CONFIG, missing)),
        }
    }
    Ok(texts)
}

fn derive(translation: &mut Translation<'_>) {
    let settings = &translation.settings;
    let is_gated = settings.is("activation", "*glu");
    let wide = settings.count("intermediate_size").or_else(|_| {
        let hidden = settings.count("hidden_size")?;
        let factor = settings.get::<f64>("expansion_factor").or(4.0)?.value;
        Ok::<_, pipeplan_diagnostics::Missing>(Setting::derived(
            "the feed-forward size",
            (hidden.value as f64 * factor) as u64,
        ))
    });
    // A gated block takes two thirds of the size, for both of its branches.
    let ffn = wide.map(|wide| match (is_gated, settings.get::<u64>("mlp_multiple_of").or(1)) {
        (true, Ok(multiple)) => Setting::derived(
            "the feed-forward size",
            (product([wide.value, 2]) / 3).next_multiple_of(multiple.value.max(1)) / 2,
        ),
        _ => wide,
    });
    let gpus = times(settings.count("num_nodes"), settings.count("num_gpus"))
        .ok()
        .filter(|_| !settings.is_written("global_num_gpus"));
    let has_heads = settings
        .get::<Value>("attention_config")
        .optional()
        .map(|_| !settings.is("attention_config", "*mamba*"));
    translation.settings.define("has-heads", has_heads.map(|has| Setting::derived("attention", has)));
    translation.set(Key::Ffn, ffn);
    gpus.into_iter().for_each(|gpus| translation.set(Key::Gpus, Ok(gpus)));
    if let (Ok(layers), Ok(pp @ 2..=4096)) = (translation.count(Key::Layers), translation.degree(Key::Pp)) {
        let split: Vec<u64> =
            (0..pp).map(|stage| layers.value / pp + u64::from(stage < layers.value % pp)).collect();
        translation.set(Key::LayersPerStage, Ok(Setting::derived("the layers of each stage", split)));
    }
}
