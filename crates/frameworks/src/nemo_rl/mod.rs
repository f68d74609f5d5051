//! NeMo RL. It trains on FSDP2 or on Megatron Core, and its files inherit from one another.

use pipeplan_diagnostics::Refusal;
use pipeplan_job::numbers::product;
use pipeplan_job::{Key, Known, Setting, Version};
use pipeplan_syntax::Text;
use pipeplan_syntax::compose::Variables;

use crate::documents::{CONFIG, OVERRIDES};
use crate::megatron::MEGATRON;
use crate::megatron::backend::{
    CONVERTED, DATA_PARALLEL, MODEL, OPTIMIZER, PLAIN_FORWARD, drop_unused_parallelism, with_plain_forward,
};
use crate::pytorch::backend::{FSDP, fully_sharded};
use crate::read::command::imports;
use crate::read::reading::Reading;
use crate::requirements::Requirements;
use crate::translate::{
    Mapping, Settings, Spelling, Table, Translation, Translator, combined, note_generation, times,
};
use crate::{Framework, Freedom, Splits};

static FRAMEWORK: Framework = Framework {
    name: "nemo-rl",
    title: "NeMo RL",
    newest: Version(0, 6, 0),
    releases: &crate::framework::series::<3>(0, 4),
    packages: &["nemo-rl"],
    ..Framework::PLAIN
};

pub(crate) static NEMO_RL: Translator = Translator {
    framework: &FRAMEWORK,
    is_started_by: |command| command.has("--config") && imports(command.code, "nemo_rl.algorithms"),
    identifying_keys: &[
        "policy cluster",
        "policy defaults",
        "cluster defaults",
        "checkpointing defaults",
        "grpo defaults",
        "logger defaults",
    ],
    bases: Some("defaults"),
    config_flags: &["--config"],
    mappings: &[&ON_MEGATRON, &ON_DTENSOR],
    read,
};

static KEYS: Table = Table::new(include_str!("keys.tsv"));
static MEGATRON_KEYS: Table = Table::new(include_str!("megatron.tsv"));
static DTENSOR_KEYS: Table = Table::new(include_str!("dtensor.tsv"));
static RULES: Requirements = Requirements::new(include_str!("rules.tsv"));

static ON_MEGATRON: Mapping = Mapping {
    spelling: Spelling {
        tables: &[
            ("", &KEYS),
            ("policy.megatron_cfg.", &MEGATRON_KEYS),
            ("policy.megatron_cfg.", &CONVERTED),
            ("policy.megatron_cfg.", &MODEL),
            ("policy.megatron_cfg.model_overrides.", &MODEL),
            ("policy.megatron_cfg.optimizer.", &OPTIMIZER),
            ("policy.megatron_cfg.distributed_data_parallel_config.", &DATA_PARALLEL),
        ],
        destinations: &[CONFIG, OVERRIDES],
        separator: "_",
    },
    model: &["policy.model_name"],
    derive: |translation| {
        drop_unused_parallelism(translation);
        derive(translation);
    },
    requirements: &[&RULES, &PLAIN_FORWARD],
    check: |review, settings| {
        if generates(settings) {
            note_generation(review);
        }
    },
    // Its keys say how many layers the end stages have, and nothing of virtual stages.
    freedom: |freedom| Freedom { splits: Splits::Simple, ..with_plain_forward(freedom) },
    ..Mapping::on(&MEGATRON)
};

static ON_DTENSOR: Mapping = Mapping {
    spelling: Spelling {
        tables: &[("", &KEYS), ("policy.dtensor_cfg.", &DTENSOR_KEYS)],
        ..ON_MEGATRON.spelling
    },
    model: ON_MEGATRON.model,
    derive,
    requirements: &[&RULES],
    check: ON_MEGATRON.check,
    freedom: |freedom| Freedom {
        degrees: &[Key::Tp, Key::Cp],
        splits_layers: true,
        ..fully_sharded(freedom)
    },
    ..Mapping::on(&FSDP)
};

fn read(reading: &mut Reading<'_>, texts: &[Text]) -> Result<&'static Mapping, Refusal> {
    reading.add_configuration(texts, Some("defaults"), Some(Variables::OmegaConf))?;
    reading.add_overrides();
    let is_megatron =
        Settings::of(&reading.docs, &ON_DTENSOR.spelling)?.is("policy.megatron_cfg.enabled", "on");
    Ok(if is_megatron { &ON_MEGATRON } else { &ON_DTENSOR })
}

/// The section of the algorithm, if that generates.
fn algorithm(settings: &Settings<'_>) -> Option<&'static str> {
    ["grpo.", "ppo.", "distillation."].into_iter().find(|section| settings.has_section(section))
}

fn generates(settings: &Settings<'_>) -> bool {
    algorithm(settings).is_some()
}

fn derive(translation: &mut Translation<'_>) {
    let is_apart = generates(&translation.settings)
        && translation.settings.is("policy.generation.colocated.enabled", "false");
    let generating = count_gpus(translation, is_apart);
    if translation.settings.is("policy.megatron_cfg.enabled", "off") {
        translation.replicate_shards("policy.dtensor_cfg.dp_replicate_size");
    }
    let budgets = [
        ("policy.sequence_packing.enabled", "policy.sequence_packing.train_mb_tokens"),
        ("policy.dynamic_batching.enabled", "policy.dynamic_batching.train_mb_tokens"),
    ];
    if let Some((_, budget)) = budgets.into_iter().find(|(switch, _)| translation.settings.is(switch, "on")) {
        translation.pack(budget, false);
    }
    translation.pad_sequence();
    let padding = translation.degree(Key::Cp).and_then(|cp| {
        let tp = if translation.settings.is("policy.megatron_cfg.sequence_parallel", "on") {
            translation.degree(Key::Tp)?
        } else {
            1
        };
        Ok(Setting::derived(
            "the pieces of a sequence",
            product([tp, if cp > 1 { product([2, cp]) } else { 1 }]),
        ))
    });
    let settings = &mut translation.settings;
    if let Some(section) = algorithm(settings) {
        let factors = ["num_prompts_per_step", "num_generations_per_prompt"]
            .map(|name| settings.count(&format!("{section}{name}")));
        factors.into_iter().reduce(times).into_iter().for_each(|samples| settings.define("samples", samples));
        settings.define("generating", generating);
    }
    settings.define("apart", Ok(Setting::derived("generation on GPUs of its own", is_apart)));
    settings.define("padding", padding);
}

/// Gives the policy the cluster's GPUs but those that generation has to itself. Returns those that generate.
fn count_gpus(translation: &mut Translation<'_>, is_apart: bool) -> Known<u64> {
    const NODES: &str = "cluster.num_nodes";
    const EACH: &str = "cluster.gpus_per_node";
    translation.set_gpus(NODES, EACH);
    let settings = &translation.settings;
    let has_others = settings.is("on_policy_distillation.non_colocated_teachers.enabled", "on")
        || ["data.default.env_name", "data.env_name"].iter().any(|key| settings.is(key, "reward_model"));
    let section = if has_others { "env.reward_model" } else { "policy.generation.colocated" };
    let (nodes, each) = (settings.count(NODES), settings.count(EACH));
    let taken_nodes = settings.get(&format!("{section}.resources.num_nodes")).or(1);
    let taken = times(taken_nodes, settings.count(&format!("{section}.resources.gpus_per_node")));
    if has_others && (is_apart || taken.is_err()) {
        translation.set::<u64>(
            Key::Gpus,
            Err(pipeplan_diagnostics::Missing::new(
                "the GPUs that the other models leave for the policy",
                Key::Gpus.flag(),
            )),
        );
    } else if is_apart || has_others {
        let left = times(nodes.clone(), each.clone()).and_then(|all| {
            let taken = taken.clone()?;
            let left = all
                .value
                .checked_sub(taken.value)
                .filter(|&left| left > 0)
                .ok_or_else(pipeplan_diagnostics::Missing::after_error)?;
            Ok(combined(&all, "less", &taken, left))
        });
        let (each, extra) =
            (each.map_or(0, |each| each.value), taken.as_ref().map_or(0, |taken| taken.value));
        translation.set_with(Key::Gpus, left, move |wanted| {
            (each > 0 && (wanted + extra).is_multiple_of(each)).then(|| (NODES, (wanted + extra) / each))
        });
    }
    if is_apart && !has_others { taken } else { translation.count(Key::Gpus) }
}
