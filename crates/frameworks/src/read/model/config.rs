//! Translates a Hugging Face `config.json` into pipeplan's settings.

use std::cell::RefCell;
use std::sync::Arc;

use pipeplan_diagnostics::{Document, Entry, Missing, Refusal, Role, Source, Value};
use pipeplan_job::{Activation, Dtype, Key, Mixer, Unmodelled};
use pipeplan_syntax::nested;

use super::architecture::Architecture;
use super::keys::{Config, TEXT};
use super::{layers, tower};
use crate::Effects;

static EFFECTS: Effects = Effects::new(include_str!("effects.tsv"));

const DROPOUTS: &[&str] = &["resid_pdrop", "hidden_dropout", "residual_dropout", "dropout", "dropout_rate"];
const ATTENTION_DROPOUTS: &[&str] = &["attention_dropout", "attn_pdrop", "dropout_rate"];

/// A size that the file lacks, or that belongs to an unknown architecture, is missing: it stops a prediction and
/// skips the rules that need it. The keys that it is not read from may be settings that a prediction leaves out.
pub(super) fn document(source: &Arc<Source>) -> Result<(Document, Vec<Unmodelled>), Refusal> {
    let name = source.name();
    let keys = nested::well_formed(nested::json(source, Role::Implied)?)?;
    if keys.entries.is_empty() {
        return Err(Refusal::new(format!("{name} is empty, or not a JSON object")));
    }
    let mut config = Config { name, keys: &keys, entries: vec![], asked: RefCell::default() };
    let kind = keys.get("model_type").and_then(|entry| entry.value.to::<String>());
    let known = kind.as_deref().and_then(Architecture::of);
    let is_known = known.is_some();
    let architecture = known.unwrap_or_else(Architecture::unknown);
    architecture.settings.iter().for_each(|(&key, value)| config.set(key, value.clone()));
    for (&key, names) in &architecture.reads {
        config.copy(key, names)?;
    }
    if is_known {
        layers::read(&mut config, architecture.recurrent)?;
        derive(&mut config, &architecture)?;
        derive_for_varied_layers(&mut config, &architecture)?;
        architecture.tower.map_or(Ok(()), |tower| tower::read(&mut config, tower))?;
    } else {
        let what = match kind {
            Some(kind) => {
                format!("an architecture that pipeplan can model, and `{kind}` in {name} is not one")
            }
            None => format!("the architecture, and {name} has no `model_type`"),
        };
        let supply =
            "--layers, --hidden, --ffn, --heads, --vocab and --gated-mlp for a plain transformer like it";
        config.set(Key::GatedMlp, Value::Unknown(Missing::new(what, supply)));
    }
    for &key in &architecture.needs {
        if !config.has(key) {
            config.lacks(key, architecture.reads[&key][0]);
        }
    }
    let mut unmodelled = unread(&config);
    if config.has(Key::VisionParameters) {
        let tower = unmodelled.iter_mut().filter(|listed| listed.setting == "vision_config");
        tower.for_each(|listed| listed.settled_by = Some(Key::VisionTokens));
    }
    Ok((Document::new(Role::Implied, config.entries), unmodelled))
}

/// The settings that follow from several keys.
fn derive(config: &mut Config<'_>, architecture: &Architecture) -> Result<(), Refusal> {
    for (key, names) in [(Key::Dropout, DROPOUTS), (Key::AttentionDropout, ATTENTION_DROPOUTS)] {
        let rate = names.iter().filter_map(|name| config.peek::<f64>(name)).reduce(f64::max);
        config.set(key, rate.map_or(config.own(key).unwrap_or(false), |rate| rate > 0.0));
    }
    config.set(Key::LogitSoftcap, config.peek::<f64>("final_logit_softcapping").is_some());
    let stored = ["dtype", "torch_dtype"].iter().find_map(|name| config.peek::<String>(name));
    if let Some(dtype) =
        stored.and_then(|name| Dtype::named(&name.replace("bfloat", "bf").replace("float", "fp")))
    {
        config.set(Key::CheckpointDtype, dtype);
    }
    if let Some(projection) = config.peek::<String>("feed_forward_proj") {
        config.set(Key::GatedMlp, projection.starts_with("gated"));
        config.set(
            Key::Activation,
            if projection == "gated-gelu" { Activation::GeluNew } else { Activation::Relu },
        );
    }
    // Falcon's later layout has grouped heads whatever `multi_query` says.
    let is_later = config.peek("new_decoder_architecture") == Some(true);
    if config.peek("multi_query").unwrap_or(architecture.multi_query) && !is_later {
        config.set(Key::KvHeads, 1_u64);
    }
    if let Some(rows) = config.own::<u64>(Key::Positions) {
        config.set(Key::Positions, rows + architecture.unused_positions);
    }
    let shared = config.size(&["n_shared_experts"])?.filter(|_| !config.has(Key::SharedExpertFfn));
    if let (Some(shared), Some(width)) = (shared, config.own::<u64>(Key::ExpertFfn)) {
        config.set(Key::SharedExpertFfn, shared.saturating_mul(width));
    }
    // Latent attention's heads are read without their rotary part.
    if let (Some(plain), Some(rope)) = (config.own::<u64>(Key::HeadDim), config.own::<u64>(Key::RopeHeadDim))
    {
        config.set(Key::HeadDim, plain + rope);
        config.entry("head_dim");
    }
    // pipeplan counts the encoder's and the decoder's layers together.
    if let Some(encoder) = config.own::<u64>(Key::Layers).filter(|_| config.has(Key::RelativeBuckets)) {
        let decoder = config.size(&["num_decoder_layers"])?.unwrap_or(encoder);
        config.set(Key::Layers, encoder + decoder);
        config.set(Key::DecoderLayers, decoder);
    }
    Ok(())
}

/// The same for hybrids, and for Gemma 4, whose layers differ in their sizes.
fn derive_for_varied_layers(config: &mut Config<'_>, architecture: &Architecture) -> Result<(), Refusal> {
    if architecture.recurrent == Some(Mixer::Mamba) && !config.has(Key::StateHeadDim) {
        let inner = config.size(&["mamba_expand"])?.unwrap_or(2) * config.own(Key::Hidden).unwrap_or(0_u64);
        config.set(Key::StateHeadDim, (inner / config.own(Key::StateHeads).unwrap_or(1_u64)).max(1));
    }
    if !config.has(Key::FullHeadDim) {
        return Ok(());
    }
    if config.peek("enable_moe_block") != Some(true) {
        config.unset(Key::Experts);
    }
    if config.own(Key::KeysAsValues) != Some(true) {
        config.unset(Key::FullKvHeads);
    }
    if let (Some(true), Some(ffn)) = (config.peek("use_double_wide_mlp"), config.own::<u64>(Key::Ffn)) {
        config.set(Key::KvSharedFfn, 2 * ffn);
    }
    // Later files list the sizes of each layer without a window.
    for (key, name) in [(Key::FullHeadDim, ".head_dim"), (Key::FullKvHeads, ".num_key_value_heads")] {
        let is_listed = |entry: &&Entry| entry.key.contains("per_layer_config.") && entry.key.ends_with(name);
        if let Some(entry) = config.keys.entries.iter().find(is_listed) {
            config.copy(key, &[&entry.key])?;
        }
    }
    Ok(())
}

fn unread(config: &Config<'_>) -> Vec<Unmodelled> {
    let asked = config.asked.borrow();
    let own = |entry: &Entry| {
        let mut own = entry.clone();
        own.key =
            TEXT.iter().find_map(|section| entry.key.strip_prefix(section)).unwrap_or(&entry.key).to_owned();
        Some(own).filter(|own| !own.key.contains('.'))
    };
    let keys = Document::new(Role::Implied, config.keys.entries.iter().filter_map(own).collect());
    // A tower's weights are read, but its work depends on the images.
    let is_open = |entry: &&Entry| !asked.contains(&entry.key) || entry.key.ends_with("_config");
    EFFECTS.unmodelled(&keys, keys.entries.iter().filter(is_open))
}
