//! Megatron Core as front ends drive it: through the fields of its configurations, which have the names of Megatron-LM's
//! flags but for a few.

use pipeplan_diagnostics::Value;
use pipeplan_job::{Key, Version};

use super::about::FRAMEWORK;
use super::release::series;
use super::{flags, options};
use crate::Freedom;
use crate::engine::Engine;
use crate::requirements::Requirements;
use crate::translate::{Backend, Table, Translation};

pub(super) const fn around(engine: &'static dyn Engine) -> Backend {
    Backend {
        engine,
        key_of: |key| {
            let degrees = [
                Key::Tp,
                Key::Pp,
                Key::Cp,
                Key::Ep,
                Key::ExpertTp,
                Key::MicroBatch,
                Key::GlobalBatch,
                Key::Seq,
            ];
            match key {
                Key::Chunks => Some(CHUNKS),
                Key::GroupSize => Some("--microbatch-group-size-per-virtual-pipeline-stage"),
                _ if degrees.contains(&key) => {
                    flags::ALL.iter().find(|flag| flag.own == Some(key)).map(|flag| flag.name)
                }
                _ => None,
            }
        },
        field,
        has_bare_switches: true,
        ..Backend::plain(&FRAMEWORK)
    }
}

/// The fields of the model's configuration, and any other that has a flag's name.
pub(crate) static MODEL: Table = Table::new(include_str!("model_fields.tsv"));
/// What goes before [`MODEL`] for a front end that builds that configuration from a Hugging Face model.
pub(crate) static CONVERTED: Table = Table::new(include_str!("converted_fields.tsv"));
pub(crate) static OPTIMIZER: Table = Table::new(include_str!("optimizer_fields.tsv"));
pub(crate) static DATA_PARALLEL: Table = Table::new(include_str!("ddp_fields.tsv"));

/// What holds of a front end whose own forward step returns no plan of its layers.
pub(crate) static PLAIN_FORWARD: Requirements = Requirements::new(include_str!("plain_forward.tsv"));

/// What a plan may change under such a front end.
pub(crate) fn with_plain_forward(freedom: Freedom) -> Freedom {
    Freedom { overlaps_passes: false, ..freedom }
}

const CHUNKS: &str = "--num-virtual-stages-per-pipeline-rank";

fn field(name: &str, value: &Value, release: Version) -> Option<(String, Value)> {
    let find =
        |start: &str| options::find(&format!("--{start}{}", name.replace('_', "-")), series(release), false);
    let negation = || find("no-").or_else(|| find("disable-")).filter(|option| option.is_switch());
    let (option, value) = match (find(""), value.truth()) {
        (Some(option), truth) if option.is_switch() => match (truth, negation()) {
            (Some(false), Some(negation)) => (negation, true.into()),
            _ => (option, truth.map_or(value.clone(), Value::from)),
        },
        (Some(option), _) => {
            let is_default = option.default().is_some_and(|default| default.to_string() == value.to_string());
            let is_none = value.items().is_empty()
                || value.is("")
                || (value.is("none") && !option.choices.contains("none"));
            (option, if is_default || is_none { Value::Null } else { option.joined(value) })
        }
        (None, truth) => (negation()?, truth.map_or(value.clone(), |truth| (!truth).into())),
    };
    Some((option.name.into(), value))
}

/// What front ends do before they hand their settings on: one virtual stage is none, and sequence parallelism is
/// dropped without tensor parallelism.
pub(crate) fn drop_unused_parallelism(translation: &mut Translation<'_>) {
    // A layout says itself how many virtual stages there are.
    let is_laid_out = translation.has_key("--pipeline-model-parallel-layout");
    if translation.degree(Key::Chunks) == Ok(1) || is_laid_out {
        translation.omit(CHUNKS);
    }
    if translation.degree(Key::Tp) == Ok(1) {
        translation.omit("--sequence-parallel");
    }
}
