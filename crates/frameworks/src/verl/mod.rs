//! verl and the projects that are built on it. It trains on FSDP or on Megatron Core.

mod read;

use pipeplan_diagnostics::{Refusal, Role};
use pipeplan_job::{Key, Lookup, Setting, Version};
use pipeplan_syntax::Text;

use crate::documents::{CONFIG, OVERRIDES};
use crate::megatron::MEGATRON;
use crate::megatron::backend::{
    CONVERTED, DATA_PARALLEL, MODEL, OPTIMIZER, PLAIN_FORWARD, drop_unused_parallelism, with_plain_forward,
};
use crate::pytorch::backend::{FSDP, fully_sharded};
use crate::read::reading::Reading;
use crate::requirements::Requirements;
use crate::translate::{
    Mapping, Settings, Spelling, Table, Translation, Translator, combined, note_generation, times,
};
use crate::{Framework, Freedom, Splits};

static FRAMEWORK: Framework = Framework {
    name: "verl",
    title: "verl",
    newest: Version(0, 10, 0),
    releases: &crate::framework::series::<10>(0, 1),
    packages: &["verl"],
    version_file: Some("verl/version/version"),
    ..Framework::PLAIN
};

pub(crate) static VERL: Translator = Translator {
    framework: &FRAMEWORK,
    is_started_by: |command| {
        let has_actor =
            command.keys.iter().any(|key| key.trim_start_matches('+').starts_with("actor_rollout_ref."));
        let only_generates = ["main_generation", "main_eval"].iter().any(|name| command.name.contains(name));
        let is_trainer = command.program.starts_with("verl.trainer.")
            && ["sft_trainer", "main_ppo"].iter().any(|name| command.name.contains(name));
        (has_actor && !only_generates) || is_trainer
    },
    identifying_keys: &["actor_rollout_ref"],
    bases: None,
    config_flags: &[],
    mappings: &[&RL_ON_MEGATRON, &RL_ON_FSDP, &SFT_ON_MEGATRON, &SFT_ON_FSDP],
    read,
};

static RL: Table = Table::new(include_str!("ppo.tsv"));
static SFT: Table = Table::new(include_str!("sft.tsv"));
static OF_MODEL: Table = Table::new(include_str!("model.tsv"));
static OF_MEGATRON: Table = Table::new(include_str!("megatron.tsv"));
static OF_FSDP: Table = Table::new(include_str!("fsdp.tsv"));
static OF_FSDP_MODEL: Table = Table::new(include_str!("fsdp_model.tsv"));
static OF_FSDP_ACTOR: Table = Table::new(include_str!("fsdp_actor.tsv"));
static RULES: Requirements = Requirements::new(include_str!("rules.tsv"));
static MEGATRON_RULES: Requirements = Requirements::new(include_str!("megatron_rules.tsv"));
static FSDP_RULES: Requirements = Requirements::new(include_str!("fsdp_rules.tsv"));

const fn hydra(tables: &'static [(&'static str, &'static Table)]) -> Spelling {
    Spelling { tables, destinations: &[OVERRIDES, CONFIG], separator: "_" }
}

static RL_ON_MEGATRON: Mapping = Mapping {
    spelling: hydra(&[
        ("", &RL),
        ("actor_rollout_ref.model.", &OF_MODEL),
        ("actor_rollout_ref.actor.megatron.", &OF_MEGATRON),
        ("++actor_rollout_ref.actor.megatron.override_transformer_config.", &CONVERTED),
        ("++actor_rollout_ref.actor.megatron.override_transformer_config.", &MODEL),
        ("++actor_rollout_ref.actor.megatron.override_ddp_config.", &DATA_PARALLEL),
        ("++actor_rollout_ref.actor.optim.override_optimizer_config.", &OPTIMIZER),
    ]),
    model: &["actor_rollout_ref.model.path"],
    derive: |translation| {
        drop_unused_parallelism(translation);
        derive_rl(translation, true);
    },
    requirements: &[&RULES, &MEGATRON_RULES, &PLAIN_FORWARD],
    check: |review, _| note_generation(review),
    // It makes its process groups before it looks at a layout.
    freedom: |freedom| Freedom { splits: Splits::Simple, ..with_plain_forward(freedom) },
    ..Mapping::on(&MEGATRON)
};

static RL_ON_FSDP: Mapping = Mapping {
    spelling: hydra(&[
        ("", &RL),
        ("actor_rollout_ref.model.", &OF_MODEL),
        ("actor_rollout_ref.model.", &OF_FSDP_MODEL),
        ("actor_rollout_ref.actor.", &OF_FSDP_ACTOR),
        ("actor_rollout_ref.actor.fsdp_config.", &OF_FSDP),
        ("actor_rollout_ref.actor.veomni.", &OF_FSDP),
    ]),
    model: RL_ON_MEGATRON.model,
    derive: |translation| {
        group_shards(translation, "actor_rollout_ref.actor.fsdp_config.fsdp_size");
        derive_rl(translation, false);
    },
    requirements: &[&RULES, &FSDP_RULES],
    check: |review, _| note_generation(review),
    freedom: fully_sharded,
    ..Mapping::on(&FSDP)
};

static SFT_ON_MEGATRON: Mapping = Mapping {
    spelling: hydra(&[
        ("", &SFT),
        ("model.", &OF_MODEL),
        ("engine.", &OF_MEGATRON),
        ("++engine.override_transformer_config.", &CONVERTED),
        ("++engine.override_transformer_config.", &MODEL),
        ("++engine.override_ddp_config.", &DATA_PARALLEL),
        ("++optim.override_optimizer_config.", &OPTIMIZER),
    ]),
    model: &["model.path", "model.partial_pretrain"],
    derive: |translation| {
        drop_unused_parallelism(translation);
        derive_sft(translation);
    },
    requirements: &[&MEGATRON_RULES, &PLAIN_FORWARD],
    freedom: RL_ON_MEGATRON.freedom,
    ..Mapping::on(&MEGATRON)
};

static SFT_ON_FSDP: Mapping = Mapping {
    spelling: hydra(&[
        ("", &SFT),
        ("model.", &OF_MODEL),
        ("model.", &OF_FSDP_MODEL),
        ("engine.", &OF_FSDP),
        ("model.fsdp_config.", &OF_FSDP),
    ]),
    model: SFT_ON_MEGATRON.model,
    derive: |translation| {
        group_shards(translation, "engine.fsdp_size");
        derive_sft(translation);
    },
    freedom: fully_sharded,
    ..Mapping::on(&FSDP)
};

fn read(reading: &mut Reading<'_>, texts: &[Text]) -> Result<&'static Mapping, Refusal> {
    read::read(reading, texts)?;
    let settings = Settings::of(&reading.docs, &RL_ON_FSDP.spelling)?;
    let choosing = ["actor_rollout_ref.actor.strategy", "model_engine", "engine"];
    if let Some(key) = choosing.iter().find(|key| settings.is(key, "torchtitan|automodel")) {
        return Err(settings.refuse(key, "verl on FSDP and on Megatron"));
    }
    let is_megatron = choosing.iter().any(|key| settings.is(key, "megatron|mindspeed*"));
    let is_supervised =
        !settings.has_section("actor_rollout_ref.") && !reading.program_name().contains("main_ppo");
    Ok(VERL.mappings[2 * usize::from(is_supervised) + usize::from(!is_megatron)])
}

/// A size of -1 shards over all GPUs.
fn group_shards(translation: &mut Translation<'_>, key: &str) {
    if !translation.settings.is(key, "-1|off") {
        let size = translation.settings.count(key);
        translation.set(Key::ShardSize, size);
    }
}

fn derive_rl(translation: &mut Translation<'_>, is_megatron: bool) {
    const MICRO: &str = "actor_rollout_ref.actor.ppo_micro_batch_size";
    translation.set_gpus("trainer.nnodes", "trainer.n_gpus_per_node");
    let samples = translation.settings.count("actor_rollout_ref.rollout.n");
    translation.set_multiple(Key::GlobalBatch, "actor_rollout_ref.actor.ppo_mini_batch_size", samples);
    let settings = &translation.settings;
    let longest = settings.count("data.max_prompt_length").and_then(|prompt| {
        let response = settings.count("data.max_response_length")?;
        Ok(combined(&prompt, "+", &response, prompt.value.saturating_add(response.value)))
    });
    let dynamic = settings.get("actor_rollout_ref.actor.use_dynamic_bsz").or(false);
    let of_all_replicas =
        settings.count(MICRO).ok().filter(|_| !settings.is(&format!("{MICRO}_per_gpu"), "on"));
    translation.set(Key::Seq, longest.clone());
    if dynamic.as_ref().is_ok_and(|dynamic| dynamic.value) {
        translation.pack("actor_rollout_ref.actor.ppo_max_token_len_per_gpu", true);
    } else if let (Some(all), Ok(dp)) = (of_all_replicas, translation.dp()) {
        let each = Ok(combined(&all, "/", &dp, (all.value / dp.value).max(1)));
        translation.set_with(Key::MicroBatch, each, move |each| Some((MICRO, each.saturating_mul(dp.value))));
    }
    translation.pad_sequence();
    let program =
        translation.settings.docs.entry(Role::Launcher, "program").map(|program| program.value.to_string());
    // A file alone may leave it to the command.
    if let (None, Err(missing)) = (&program, translation.count(Key::MicroBatch)) {
        translation.set::<u64>(Key::MicroBatch, Err(missing));
    }

    let least = if is_megatron {
        times(translation.dp(), translation.count(Key::MicroBatch))
    } else {
        translation.count(Key::Gpus)
    };
    // These releases split a replica's share for Megatron without asking that the parts be equal.
    if is_megatron && (Version(0, 4, 0)..Version(0, 8, 0)).contains(&translation.settings.release) {
        translation.allow_short_micro_batch();
    }
    let settings = &mut translation.settings;
    let degrees = ["tensor_model_parallel_size", "data_parallel_size", "pipeline_model_parallel_size"];
    let engine = degrees
        .map(|name| settings.count(&format!("actor_rollout_ref.rollout.{name}")))
        .into_iter()
        .reduce(times);
    engine.into_iter().for_each(|engine| settings.define("engine", engine));
    if let Lookup::Found(_) = settings.get::<u64>("rollout.n_gpus_per_node") {
        settings.define(
            "apart",
            times(settings.get("rollout.nnodes").or(1), settings.count("rollout.n_gpus_per_node")),
        );
    }
    // A program of another project's makes checks of its own, or none.
    let is_stock = program.is_some_and(|name| name.replace('/', ".").contains("verl.trainer.main_ppo"));
    settings.define("stock", Ok(Setting::derived("verl's own trainer", is_stock)));
    settings
        .define("fixed", dynamic.map(|dynamic| Setting::derived("a fixed micro-batch size", !dynamic.value)));
    settings.define("unpadded", settings.get("actor_rollout_ref.model.use_remove_padding").or(true));
    settings.define("least-batch", least);
    settings.define("longest", longest);
}

fn derive_sft(translation: &mut Translation<'_>) {
    let settings = &translation.settings;
    // The older trainer, which has another key for the model, has no dynamic batches.
    let is_dynamic =
        settings.is("data.use_dynamic_bsz", "on") && !settings.is_written("model.partial_pretrain");
    if settings.docs.entry(Role::Implied, Key::Gpus.name()).is_none()
        && settings.is_written("trainer.n_gpus_per_node")
    {
        translation.set_gpus("trainer.nnodes", "trainer.n_gpus_per_node");
    }
    if is_dynamic {
        translation.pack("data.max_token_len_per_gpu", true);
    }
    translation.pad_sequence();
}
