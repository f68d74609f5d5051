//! ms-swift. Its `swift` command drives the Trainer, and its `megatron` command Megatron Core.

use pipeplan_diagnostics::{Refusal, Role};
use pipeplan_job::numbers::product;
use pipeplan_job::{Affects, Direction, Key, Lookup, Origin, Setting, Version};
use pipeplan_syntax::Text;

use crate::accelerate::{TRAINER, backend};
use crate::documents::CONFIG;
use crate::megatron::MEGATRON;
use crate::megatron::backend::{
    CONVERTED, MODEL, PLAIN_FORWARD, drop_unused_parallelism, with_plain_forward,
};
use crate::read::command::Command;
use crate::read::reading::Reading;
use crate::requirements::Requirements;
use crate::translate::{
    Mapping, Settings, Spelling, Table, Translation, Translator, combined, note_generation, times,
};
use crate::trl::{GENERATION, GENERATION_RULES, define_generation};
use crate::{Framework, Review};

static FRAMEWORK: Framework = Framework {
    name: "ms-swift",
    aliases: &["swift"],
    title: "ms-swift",
    commands: &["swift", "megatron"],
    newest: Version(4, 6, 0),
    releases: &[Version(3, 5, 0), Version(3, 12, 0), Version(4, 6, 0)],
    packages: &["ms-swift"],
    variables: &["NNODES", "NPROC_PER_NODE"],
    ..Framework::PLAIN
};

pub(crate) static SWIFT: Translator = Translator {
    framework: &FRAMEWORK,
    is_started_by,
    identifying_keys: &[
        "model dataset tuner_type",
        "model dataset train_type",
        "model dataset ENV",
        "model dataset rlhf_type",
        "model dataset micro_batch_size max_length",
    ],
    bases: None,
    config_flags: &["", "--config"],
    mappings: &[&ON_MEGATRON, &ON_TRAINER],
    read,
};

const VERBS: [&str; 3] = ["sft", "pt", "rlhf"];

static KEYS: Table = Table::new(include_str!("keys.tsv"));
static TRAINER_KEYS: Table = Table::new(include_str!("trainer.tsv"));
static MEGATRON_KEYS: Table = Table::new(include_str!("megatron.tsv"));
static TRAINER_RULES: Requirements = Requirements::new(include_str!("trainer_rules.tsv"));
static MEGATRON_RULES: Requirements = Requirements::new(include_str!("megatron_rules.tsv"));

static ON_TRAINER: Mapping = Mapping {
    spelling: Spelling {
        tables: &[("", &KEYS), ("", &GENERATION), ("", &TRAINER_KEYS)],
        destinations: &[CONFIG, Role::Args],
        separator: "_",
    },
    model: &["model"],
    derive: derive_for_trainer,
    requirements: &[&TRAINER_RULES, &GENERATION_RULES],
    check,
    ..Mapping::on(&TRAINER)
};

static ON_MEGATRON: Mapping = Mapping {
    spelling: Spelling {
        tables: &[("", &KEYS), ("", &GENERATION), ("", &MEGATRON_KEYS), ("", &CONVERTED), ("", &MODEL)],
        ..ON_TRAINER.spelling
    },
    model: &["model", "mcore_model", "load"],
    derive: derive_for_megatron,
    requirements: &[&MEGATRON_RULES, &PLAIN_FORWARD],
    check,
    freedom: with_plain_forward,
    ..Mapping::on(&MEGATRON)
};

fn is_started_by(command: &Command<'_>) -> bool {
    let path = command.program.trim_end_matches(".py").replace('.', "/");
    let is_module = |verb: &&str| {
        ["swift/cli/", "swift/cli/_megatron/"].iter().any(|folder| path.ends_with(&format!("{folder}{verb}")))
    };
    let is_command = ["swift", "megatron", "swift.cli.main"].contains(&command.name);
    (is_command && command.keys.first().is_some_and(|verb| VERBS.contains(verb)))
        || VERBS.iter().any(is_module)
        || (!is_command
            && command.has("--dataset")
            && (command.has("--tuner_type") || command.has("--train_type")))
}

fn read(reading: &mut Reading<'_>, texts: &[Text]) -> Result<&'static Mapping, Refusal> {
    reading.add_configuration(texts, None, None)?;
    reading.export("ENV.");
    let settings = Settings::of(&reading.docs, &ON_TRAINER.spelling)?;
    let program = reading.program_name();
    let has_own_keys = ["micro_batch_size", "global_batch_size", "tensor_model_parallel_size"]
        .iter()
        .any(|key| settings.is_written(key));
    if program.ends_with("megatron")
        || program.contains("_megatron")
        || (has_own_keys && !program.ends_with("swift"))
    {
        return Ok(&ON_MEGATRON);
    }
    let is_packaged = settings.is("deepspeed", "zero0|zero1|zero2|zero3|zero2_offload|zero3_offload");
    let deepspeed = if is_packaged { settings.get("") } else { settings.get("deepspeed") };
    backend::follow(reading, deepspeed)?;
    Ok(&ON_TRAINER)
}

/// What both commands work out. Says whether the job generates.
fn derive(translation: &mut Translation<'_>) -> bool {
    let settings = &translation.settings;
    let generates = settings.is("rlhf_type", "grpo");
    let is_counted =
        ["NNODES", "NPROC_PER_NODE"].iter().any(|name| settings.docs.entry(Role::Env, name).is_some());
    let is_bare = settings.docs.document(Role::Launcher).is_some()
        && settings.docs.entry(Role::Implied, Key::Gpus.name()).is_none();
    if settings.is("use_ray", "on") {
        translation.set::<u64>(Key::Gpus, Err(Key::Gpus.missing()));
    } else if is_counted || is_bare {
        translation.set_gpus("$NNODES", "$NPROC_PER_NODE");
    }
    if let (true, Ok(prompt), Ok(completion)) = (
        generates,
        translation.settings.count("max_length"),
        translation.settings.count("max_completion_length"),
    ) {
        translation.set(
            Key::Seq,
            Ok(combined(&prompt, "+", &completion, prompt.value.saturating_add(completion.value))),
        );
    }
    generates
}

fn derive_for_trainer(translation: &mut Translation<'_>) {
    let generates = derive(translation);
    if let Lookup::Absent(origin) = translation.settings.get::<u64>("gradient_accumulation_steps") {
        let step = translation
            .count(Key::MicroBatch)
            .and_then(|micro| Ok(product([micro.value, translation.count(Key::Gpus)?.value])));
        translation.set(Key::Accum, step.map(|step| Setting { value: 16_u64.div_ceil(step), origin }));
    }
    define_generation(translation, generates);
    let settings = &translation.settings;
    let is_own_launch = settings.docs.entry(Role::Implied, Key::Gpus.name()).is_none()
        && settings.docs.stated(Key::Gpus).is_none();
    let visible = translation
        .visible_gpus()
        .filter(|_| is_own_launch)
        .unwrap_or(Ok(Setting::derived("the visible GPUs", 1)));
    let each = visible.clone().and_then(|visible| {
        let processes = settings.count("$NPROC_PER_NODE")?;
        Ok(combined(&visible, "/", &processes, visible.value / processes.value.max(1)))
    });
    translation.settings.define("visible", visible);
    translation.settings.define("gpus-per-process", each);
}

fn derive_for_megatron(translation: &mut Translation<'_>) {
    let generates = derive(translation);
    drop_unused_parallelism(translation);
    translation.pad_sequence();
    let settings = &translation.settings;
    let steps = || times(translation.count(Key::GlobalBatch), settings.get("steps_per_generation").or(1));
    let generated = settings.count("generation_batch_size").or_else(|_| steps());
    translation.settings.define("generated", generated);
    translation.settings.define("generates", Ok(Setting::derived("generation", generates)));
}

fn check(review: &mut Review<'_>, settings: &Settings<'_>) {
    if settings.is("rlhf_type", "grpo|gkd|ppo") {
        note_generation(review);
    }
    // A device map spreads one replica's layers over several GPUs.
    if let Some(each) = settings.count("gpus-per-process").ok().filter(|each| each.value > 1) {
        review.not_modelled(
            &Origin { span: each.origin.span, ..Origin::derived("device_map") },
            Affects { time: Some(Direction::Either), memory: Some(Direction::Lowers) },
        );
    }
}
