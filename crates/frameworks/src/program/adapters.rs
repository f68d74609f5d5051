//! A program's flags for LoRA.

use pipeplan_diagnostics::{Entry, Missing, Role};
use pipeplan_job::{Key, Known, Origin, Setting};

use crate::Review;

const RANKS: [&str; 2] = ["lora_r", "lora_rank"];
/// With one of these off, a rank beside it is idle.
const SWITCHES: [&str; 5] = ["use_peft", "use_lora", "use_peft_lora", "lora_enable", "lora"];

fn is_off(entry: &Entry) -> bool {
    entry.value.truth() == Some(false)
}

fn adapts(entry: &Entry) -> bool {
    let method =
        if entry.snake_name() == "finetuning_type" { entry.value.to_string() } else { entry.snake_name() };
    method.split('_').any(|word| ["lora", "adalora", "dora", "peft"].contains(&word)) && !is_off(entry)
}

/// The rank of the adapters, if the flags speak of any.
fn rank(flags: &[Entry]) -> Option<Known<u64>> {
    let mut switches = flags.iter().filter(|flag| SWITCHES.contains(&flag.snake_name().as_str())).peekable();
    let is_disabled = switches.peek().is_some() && switches.all(is_off);
    let shown = flags.iter().find(|flag| !is_disabled && adapts(flag))?;
    let written = flags.iter().rfind(|flag| RANKS.contains(&flag.snake_name().as_str()));
    let rank = written
        .and_then(|flag| Some(Setting { value: flag.value.to()?, origin: Origin::given(Role::Args, flag) }));
    let missing =
        || Missing::new(format!("the rank of the adapters that {} implies", shown.key), Key::LoraRank.flag());
    Some(rank.ok_or_else(missing))
}

pub(super) fn fill(review: &mut Review<'_>) {
    if let Some(rank) = review.docs.document(Role::Args).and_then(|flags| rank(&flags.entries)) {
        review.job.lora_rank.fill(&rank);
    }
}
