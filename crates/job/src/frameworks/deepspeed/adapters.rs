//! A program's flags for LoRA and quantisation. Where the cost model cannot follow them, it predicts nothing.

use super::config::lax_bool;
use crate::{Entry, Gap, Key, Known, Namespace, Origin, Review, Setting, Value};

const RANKS: [&str; 2] = ["lora_r", "lora_rank"];
/// With one of these off, a rank beside it is idle.
const SWITCHES: [&str; 5] = ["use_peft", "use_lora", "use_peft_lora", "lora_enable", "lora"];
/// Flags whose value is the width of the frozen weights.
const WIDTHS: [&str; 3] = ["bits", "quantization_bit", "quant_bit"];

/// A flag without its leading dashes, and with underscores.
pub(crate) fn name(entry: &Entry) -> String {
    entry.key.trim_start_matches('-').replace('-', "_")
}

fn is_off(entry: &Entry) -> bool {
    lax_bool(&entry.value) == Some(false)
}

fn quantises(entry: &Entry) -> bool {
    let (name, is_unknown) = (name(entry), matches!(entry.value, Value::Unknown(_)));
    if WIDTHS.contains(&name.as_str()) {
        return is_unknown || entry.value.to::<u64>().is_some_and(|bits| (1..16).contains(&bits));
    }
    ["4bit", "8bit", "qlora", "q_lora"].iter().any(|part| name.contains(part))
        && !name.starts_with("bnb_")
        && (is_unknown || lax_bool(&entry.value) == Some(true))
}

fn adapts(entry: &Entry) -> bool {
    let method = if name(entry) == "finetuning_type" { entry.value.to_string() } else { name(entry) };
    method.split('_').any(|word| ["lora", "adalora", "dora", "peft"].contains(&word)) && !is_off(entry)
}

/// Whether the flag picks an optimizer with less state than Adam's two fp32 moments.
fn is_lean(entry: &Entry) -> bool {
    let optimizer = entry.value.to_string();
    name(entry) == "optim"
        && ["4bit", "8bit", "adafactor", "galore", "lomo", "lion", "sgd"]
            .iter()
            .any(|part| optimizer.contains(part))
}

/// The rank of the adapters, if the flags speak of anything but training all of a 16-bit model with Adam.
fn rank(flags: &[Entry]) -> Option<Known<u64>> {
    let own = Key::LoraRank.flag();
    if let Some(flag) = flags.iter().find(|flag| quantises(flag)) {
        let what = format!("the size of weights that {} quantises, which pipeplan does not model", flag.key);
        return Some(Err(Gap::new(what, format!("{own} for an upper bound with 16-bit weights"))));
    }
    let mut switches = flags.iter().filter(|flag| SWITCHES.contains(&name(flag).as_str())).peekable();
    let is_disabled = switches.peek().is_some() && switches.all(is_off);
    if let Some(shown) = flags.iter().find(|flag| !is_disabled && adapts(flag)) {
        let written = flags.iter().rfind(|flag| RANKS.contains(&name(flag).as_str()));
        let rank = written.and_then(|flag| {
            Some(Setting { value: flag.value.to()?, origin: Origin::given(Namespace::Args, flag) })
        });
        return Some(
            rank.ok_or_else(|| Gap::new(format!("the rank of the adapters that {} implies", shown.key), own)),
        );
    }
    let lean = flags.iter().find(|flag| is_lean(flag))?;
    let what = format!("the state of --optim {}, which pipeplan does not model", lean.value);
    Some(Err(Gap::new(what, format!("{own} 0 for an upper bound with Adam"))))
}

pub(crate) fn fill(review: &mut Review<'_>) {
    if let Some(rank) = review.job.document(Namespace::Args).and_then(|flags| rank(&flags.entries)) {
        review.facts.fill(Key::LoraRank, &rank);
    }
}
