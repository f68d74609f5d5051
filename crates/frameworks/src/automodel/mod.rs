//! NeMo Automodel. It runs PyTorch's pipeline schedules over FSDP2.

use pipeplan_diagnostics::{Missing, Refusal, Role};
use pipeplan_job::numbers::product;
use pipeplan_job::{Key, Known, Setting, Version};
use pipeplan_syntax::compose::Variables;

use crate::documents::CONFIG;
use crate::engine::Engine;
use crate::pytorch::about as pytorch;
use crate::read::command::imports;
use crate::requirements::Requirements;
use crate::rules::{layout, shape};
use crate::translate::{Backend, Mapping, Spelling, Table, Translation, Translator, combined};
use crate::{Framework, Freedom, Review, Splits};

static FRAMEWORK: Framework = Framework {
    name: "nemo-automodel",
    aliases: &["automodel"],
    title: "NeMo Automodel",
    commands: &["automodel"],
    newest: Version(0, 5, 0),
    schedules: pytorch::SCHEDULES.split_at(pytorch::SCHEDULES.len() - 1).0,
    limits: &pytorch::LIMITS,
    group_size: pytorch::round_size,
    checks_expert_groups: true,
    packages: &["nemo-automodel"],
    ..Framework::PLAIN
};

pub(crate) static AUTOMODEL: Translator = Translator {
    framework: &FRAMEWORK,
    is_started_by: |command| {
        ["automodel", "am"].contains(&command.name)
            || command.program.contains("nemo_automodel")
            || imports(command.code, "nemo_automodel.recipes")
    },
    identifying_keys: &["step_scheduler", "recipe distributed", "recipe dist_env"],
    bases: None,
    config_flags: &["", "-c", "--config"],
    mappings: &[&MAPPING],
    read: |reading, texts| reading.add_configuration(texts, None, Some(Variables::Comma)).map(|()| &MAPPING),
};

static KEYS: Table = Table::new(include_str!("keys.tsv"));
static RULES: Requirements = Requirements::new(include_str!("rules.tsv"));
static BACKEND: Backend = Backend { engine: &Repeated, ..Backend::plain(&FRAMEWORK) };

static MAPPING: Mapping = Mapping {
    spelling: Spelling { tables: &[("", &KEYS)], destinations: &[CONFIG, Role::Args], separator: "_" },
    model: &["model.pretrained_model_name_or_path", "model.config.pretrained_model_name_or_path"],
    derive,
    requirements: &[&RULES],
    ..Mapping::on(&BACKEND)
};

const LOCAL: &str = "step_scheduler.local_batch_size";
const MICRO: &str = "distributed.pipeline.pp_microbatch_size";
const LAYERS: &str = "distributed.pipeline.layers_per_stage";

/// An engine whose accumulation repeats the whole schedule.
struct Repeated;

impl Engine for Repeated {
    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        layout::check_world(review);
        layout::check_batch(review, review.job.pp.get() > Some(1));
        shape::check(review);
        Ok(())
    }

    fn account(&self, _review: &mut Review<'_>) {}

    fn freedom(&self, _review: &Review<'_>) -> Freedom {
        Freedom {
            zero_stages: &[3],
            splits: Splits::Fixed,
            recomputes_attention: false,
            sets_overlaps: false,
            repeats_schedule: true,
            ..Freedom::ALL
        }
    }
}

fn derive(translation: &mut Translation<'_>) {
    translation.replicate_shards("distributed.dp_replicate_size");
    let (pp, settings) = (translation.degree(Key::Pp), &translation.settings);
    let (local, micro) = (settings.count(LOCAL), settings.count(MICRO));
    if pp == Ok(1) {
        translation.unset(Key::Schedule);
        return translation.set_with(Key::MicroBatch, local, |samples| Some((LOCAL, samples)));
    }
    let count = local.and_then(|local| {
        let micro = micro.clone()?;
        // A remainder is for the rules to report.
        let is_whole = local.value > 0 && local.value.is_multiple_of(micro.value);
        is_whole
            .then(|| combined(&local, "/", &micro, local.value / micro.value))
            .ok_or_else(Missing::after_error)
    });
    let each = micro.as_ref().map_or(1, |micro| micro.value);
    translation.set_with(Key::MicroBatch, micro, |samples| Some((MICRO, samples)));
    translation.set_with(Key::Microbatches, count, move |count| Some((LOCAL, product([count, each]))));
    let Ok(pp) = pp else { return };
    let (stages, layers) =
        (stages(translation, pp), translation.count(Key::Layers).map(|layers| layers.value));
    let chunks = stages.clone().and_then(|stages| {
        (stages.value > 0 && stages.value.is_multiple_of(pp))
            .then(|| stages.with(stages.value / pp))
            .ok_or_else(Missing::after_error)
    });
    let held = layers.clone().unwrap_or(0);
    translation.set_with(Key::Chunks, chunks, move |chunks| {
        (held > 0).then(|| (LAYERS, held.div_ceil(product([chunks, pp]))))
    });
    if let (Ok(layers), Ok(Setting { value: stages @ 1..=4096, .. })) = (layers, &stages) {
        // The first stages take what an even split leaves over.
        let split: Vec<u64> =
            (0..*stages).map(|stage| layers / stages + u64::from(stage < layers % stages)).collect();
        translation.set(Key::LayersPerStage, Ok(Setting::derived("the layers of each stage", split)));
    }
    translation.settings.define("stages", stages);
}

fn stages(translation: &Translation<'_>, pp: u64) -> Known<u64> {
    let settings = &translation.settings;
    if !settings.is(LAYERS, "on") {
        let each = if settings.is("distributed.pipeline.pp_schedule", "1f1b|gpipe") { 1 } else { 2 };
        return Ok(Setting::derived("the number of stages", product([pp, each])));
    }
    let (layers, each) = (translation.count(Key::Layers)?, settings.count(LAYERS)?);
    let count = layers.value.div_ceil(each.value);
    let rounds = |way| settings.is("distributed.pipeline.round_virtual_stages_to_pp_multiple", way);
    let count = if rounds("up") {
        count.div_ceil(pp) * pp
    } else if rounds("down") {
        count / pp * pp
    } else {
        count
    };
    let mut stages = Setting::derived("the number of stages", count);
    stages.origin.span = each.origin.span;
    Ok(stages)
}
