//! TRL, and the recipes that are written for its parser. It drives the Trainer.

use pipeplan_diagnostics::{Entry, Refusal, Role};
use pipeplan_job::{Affects, Direction, Key, Known, Setting, Version};
use pipeplan_syntax::Text;

use crate::accelerate::about::ACCELERATE_YAML;
use crate::accelerate::{TRAINER, backend};
use crate::documents::{CONFIG, Invocation};
use crate::read::command::imports;
use crate::read::reading::Reading;
use crate::requirements::Requirements;
use crate::translate::{
    Mapping, Settings, Spelling, Table, Translation, Translator, combined, note_generation, times,
};
use crate::{Framework, Review};

static FRAMEWORK: Framework = Framework {
    name: "trl",
    title: "TRL",
    commands: &["trl"],
    newest: Version(1, 10, 0),
    packages: &["trl"],
    ..Framework::PLAIN
};

pub(crate) static TRL: Translator = Translator {
    framework: &FRAMEWORK,
    is_started_by: |command| {
        (command.name == "trl" && command.keys.first().is_some_and(|verb| VERBS.contains(verb)))
            || command.program.replace('.', "/").contains("trl/scripts/")
            || (imports(command.code, "trl") && command.code.contains("TrlParser"))
    },
    identifying_keys: &[
        "model_name_or_path dataset_name",
        "model_name_or_path dataset_mixer",
        "model_name_or_path dataset_mixture",
        "model_name_or_path datasets",
    ],
    bases: None,
    config_flags: &["--config", ""],
    mappings: &[&MAPPING],
    read,
};

const VERBS: [&str; 6] = ["sft", "dpo", "grpo", "rloo", "kto", "reward"];

static KEYS: Table = Table::new(include_str!("keys.tsv"));
pub(crate) static GENERATION: Table = Table::new(include_str!("generation.tsv"));
pub(crate) static GENERATION_RULES: Requirements = Requirements::new(include_str!("generation_rules.tsv"));
static RULES: Requirements = Requirements::new(include_str!("rules.tsv"));

static MAPPING: Mapping = Mapping {
    spelling: Spelling {
        tables: &[("", &GENERATION), ("", &KEYS)],
        destinations: &[CONFIG, Role::Args],
        separator: "_",
    },
    invocation: Invocation::AsProgram,
    model: &["model_name_or_path"],
    derive,
    requirements: &[&GENERATION_RULES, &RULES],
    check,
    ..Mapping::on(&TRAINER)
};

fn read(reading: &mut Reading<'_>, texts: &[Text]) -> Result<&'static Mapping, Refusal> {
    reading.add_configuration(texts, None, None)?;
    reading.export("env.");
    // The trainer is told by the command alone, and the rules have to know it.
    let program = reading.program_name();
    let verb = reading.verb(&VERBS).or_else(|| {
        VERBS.into_iter().find(|verb| program.rsplit('/').next().is_some_and(|name| name.contains(verb)))
    });
    reading.note_verb(verb);
    let settings = Settings::of(&reading.docs, &MAPPING.spelling)?;
    let (launcher, deepspeed) =
        (settings.get::<String>("accelerate_config").optional(), settings.get("deepspeed"));
    if let Ok(Some(named)) = launcher {
        let mut entry = Entry::new(&named.origin.key, named.value.as_str());
        entry.span.clone_from(&named.origin.span);
        match packaged(&entry) {
            Some(document) => reading.docs.add(document),
            None => crate::read::configuration::follow(
                reading,
                Some(entry),
                crate::front_end::FileKind::Yaml,
                ACCELERATE_YAML,
            )?,
        }
    }
    backend::follow(reading, deepspeed)?;
    Ok(&MAPPING)
}

/// What one of the launcher's configurations that come with TRL says.
fn packaged(name: &Entry) -> Option<pipeplan_diagnostics::Document> {
    let text = name.value.to_string();
    let (kind, detail) = match (text.as_str(), text.strip_prefix("zero"), text.strip_prefix("fsdp")) {
        ("single_gpu", ..) => ("NO", None),
        ("multi_gpu", ..) => ("MULTI_GPU", None),
        (_, Some(stage @ ("1" | "2" | "3")), _) => {
            ("DEEPSPEED", Some(("deepspeed_config.zero_stage", stage)))
        }
        (_, _, Some(version @ ("1" | "2"))) => ("FSDP", Some(("fsdp_config.fsdp_version", version))),
        _ => return None,
    };
    let processes = if kind == "NO" { "1" } else { "8" };
    let keys = [("distributed_type", kind), ("mixed_precision", "bf16"), ("num_processes", processes)]
        .into_iter()
        .chain(detail);
    let entry = |(key, text): (&str, &str)| Entry {
        key: key.into(),
        value: pipeplan_syntax::compose::literal(text),
        ..name.clone()
    };
    Some(pipeplan_diagnostics::Document::new(ACCELERATE_YAML, keys.map(entry).collect()))
}

/// A file alone shows its trainer by its keys.
fn generates(settings: &Settings<'_>) -> bool {
    let by_keys = || {
        ["num_generations", "reward_funcs", "max_completion_length"]
            .iter()
            .any(|key| settings.is_written(key))
    };
    settings.verb().map_or_else(by_keys, |verb| ["grpo", "rloo"].contains(&verb))
}

fn has_pairs(settings: &Settings<'_>) -> bool {
    settings.verb().map_or(settings.is_written("beta") && !generates(settings), |verb| {
        ["dpo", "reward", "kto"].contains(&verb)
    })
}

fn derive(translation: &mut Translation<'_>) {
    let settings = &translation.settings;
    let (generates, pairs) = (generates(settings), has_pairs(settings));
    if generates {
        let (prompt, completion) =
            (settings.count("max_prompt_length"), settings.count("max_completion_length"));
        let length = prompt.and_then(|prompt| Ok((prompt, completion?))).map_err(|_| Key::Seq.missing());
        translation.set(
            Key::Seq,
            length.map(|(prompt, completion)| {
                combined(&prompt, "+", &completion, prompt.value.saturating_add(completion.value))
            }),
        );
    }
    translation.settings.define("pairs", Ok(Setting::derived("a trainer of preferences", pairs)));
    define_generation(translation, generates);
}

/// Defines the figures that [`GENERATION_RULES`] name.
pub(crate) fn define_generation(translation: &mut Translation<'_>, generates: bool) {
    let settings = &translation.settings;
    let steps =
        || settings.get("steps_per_generation").optional()?.map_or_else(|| translation.count(Key::Accum), Ok);
    let product = || times(times(translation.count(Key::MicroBatch), translation.dp()), steps());
    let generated: Known<u64> =
        settings.get("generation_batch_size").optional().and_then(|given| given.map_or_else(product, Ok));
    translation.settings.define("generated", generated);
    translation.settings.define("generates", Ok(Setting::derived("generation", generates)));
}

fn check(review: &mut Review<'_>, settings: &Settings<'_>) {
    if generates(settings) {
        note_generation(review);
    } else if has_pairs(settings) {
        let affects = Affects { time: Some(Direction::Raises), memory: Some(Direction::Raises) };
        review.not_modelled(&pipeplan_job::Origin::derived("the pairs of preference training"), affects);
    }
}
