//! nanotron, which is its own engine.

use pipeplan_diagnostics::{Missing, Rule};
use pipeplan_job::numbers::product;
use pipeplan_job::{Key, Setting, Version};

use crate::documents::CONFIG;
use crate::read::command::imports;
use crate::requirements::Requirements;
use crate::rules::limit::{ALWAYS, Limit};
use crate::translate::{Backend, Mapping, Spelling, Table, Translation, Translator};
use crate::{Framework, Freedom, NamedSchedule, Splits};

static FRAMEWORK: Framework = Framework {
    name: "nanotron",
    title: "nanotron",
    newest: Version(0, 4, 0),
    schedules: &[NamedSchedule::new("gpipe", "afab"), NamedSchedule::new("1f1b", "1f1b")],
    limits: &[Limit {
        rule: &WARMUP,
        schedules: &["1f1b"],
        releases: ALWAYS,
        short: "m >= pp - 1",
        unmet: |size| {
            (size.microbatches + 1 < size.pp)
                .then(|| format!("at least {} micro-batches to fill its {} stages", size.pp - 1, size.pp))
        },
    }],
    // Its loss holds two fp32 copies of the logits, as a compiled one does.
    defaults: &[(Key::CompiledLoss, true)],
    rules: include_str!("rules.toml"),
    ..Framework::PLAIN
};

pub(crate) static NANOTRON: Translator = Translator {
    framework: &FRAMEWORK,
    is_started_by: |command| {
        command.has("--config-file")
            && (command.name == "run_train.py" || imports(command.code, "nanotron.trainer"))
    },
    identifying_keys: &["tokens.batch_accumulation_per_replica", "parallelism.pp_engine"],
    bases: None,
    config_flags: &["--config-file"],
    mappings: &[&MAPPING],
    read: |reading, texts| reading.add_configuration(texts, None, None).map(|()| &MAPPING),
};

static WARMUP: Rule = Rule::new("nanotron-warmup");
static KEYS: Table = Table::new(include_str!("keys.tsv"));
static RULES: Requirements = Requirements::new(include_str!("rules.tsv"));
static BACKEND: Backend = Backend::plain(&FRAMEWORK);

static MAPPING: Mapping = Mapping {
    spelling: Spelling { tables: &[("", &KEYS)], destinations: &[CONFIG], separator: "_" },
    derive: |translation| {
        if let Some(split) = split(translation).ok().filter(|split| split.len() > 1) {
            translation.set(Key::LayersPerStage, Ok(Setting::derived("the layers of each stage", split)));
        }
    },
    requirements: &[&RULES],
    freedom: |freedom| Freedom {
        degrees: &[Key::Tp, Key::Pp],
        zero_stages: &[0, 1],
        splits: Splits::Fixed,
        recomputes_attention: false,
        ..freedom
    },
    ..Mapping::on(&BACKEND)
};

/// A stage ends with the layer that takes the running cost past its share of the whole, which includes the head's.
fn split(translation: &Translation<'_>) -> Result<Vec<u64>, Missing> {
    const MOST: u64 = 1 << 16;
    let size = |key| translation.count(key).map(|count| count.value);
    let (layers, pp, hidden) = (size(Key::Layers)?.min(MOST), size(Key::Pp)?.min(MOST), size(Key::Hidden)?);
    let layer = u128::from(product([4, hidden, hidden])) + u128::from(product([3, hidden, size(Key::Ffn)?]));
    let whole = layer * u128::from(layers) + u128::from(product([size(Key::Vocab)?, hidden]));
    let mut split = vec![0; pp as usize];
    let mut stage = 0;
    for done in 1..=u128::from(layers) {
        split[stage] += 1;
        stage += usize::from(done * layer * u128::from(pp) > whole * (stage as u128 + 1));
    }
    Ok(split)
}
