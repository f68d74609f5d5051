//! A program's flags for activation checkpointing, as the Trainer and the programs modelled on it spell them.

use pipeplan_diagnostics::{Entry, Missing, Role, Value};
use pipeplan_job::{Edit, Key, Known, Origin, Recompute, Setting};

use crate::{Documents, Review};

/// The Trainer's name, and the older one that it overrides.
const NAMES: [&str; 2] = ["activation_checkpointing", "gradient_checkpointing"];

fn written<'j>(docs: &'j Documents, suffix: &str) -> Option<&'j Entry> {
    let flags = &docs.document(Role::Args)?.entries;
    NAMES
        .iter()
        .find_map(|wanted| flags.iter().rfind(|flag| flag.snake_name().strip_suffix(suffix) == Some(wanted)))
}

fn setting<T>(flag: &Entry, value: Option<T>, own: Key) -> Known<T> {
    let missing = || Missing::new(format!("the value of {}", flag.key), own.flag());
    value.map(|value| Setting { value, origin: Origin::given(Role::Args, flag) }).ok_or_else(missing)
}

pub(super) fn fill(review: &mut Review<'_>) {
    let Some(switch) = written(review.docs, "") else { return };
    let is_on = switch.value.truth();
    let kind = is_on.map(|is_on| if is_on { Recompute::Full } else { Recompute::None });
    review.job.recompute.fill(&setting(switch, kind, Key::Recompute));
    if let (Some(true), Some(options)) = (is_on, written(review.docs, "_kwargs")) {
        let every = every_n_layers(&options.value);
        if every != Some(1) {
            // One value would taper by stage, as in Merak; the last of a list is repeated.
            let shares = every.map(|every| vec![1.0 / every as f64; 2]);
            review.job.recompute_ratio.fill(&setting(options, shares, Key::RecomputeRatio));
        }
    }
}

/// The period of the checkpointed layers, from the JSON of the options.
fn every_n_layers(options: &Value) -> Option<u64> {
    const KEY: &str = "every_n_layers";
    let text = options.to::<String>()?;
    if !text.contains(KEY) {
        return Some(1);
    }
    serde_json::from_str::<serde_json::Value>(&text).ok()?[KEY].as_u64().filter(|&every| every > 0)
}

/// Sets the flag that the command has, or else the one that every release of the Trainer takes.
pub(crate) fn spell(docs: &Documents, is_on: bool) -> Edit {
    let key = written(docs, "").map_or("--gradient_checkpointing", |flag| &flag.key);
    Edit::set(Role::Args, key, is_on)
}

pub(crate) fn is_written(docs: &Documents) -> bool {
    written(docs, "").is_some()
}
