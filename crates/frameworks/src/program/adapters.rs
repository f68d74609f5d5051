//! A program's flags for LoRA.

use pipeplan_diagnostics::{Entry, Missing, Role, Value};
use pipeplan_job::{Key, Known, LoraTarget, Origin, Setting};

use crate::Review;
use crate::adopted::words;

const RANKS: [&str; 2] = ["lora_r", "lora_rank"];
/// With one of these off, a rank beside it is idle.
const SWITCHES: [&str; 5] = ["use_peft", "use_lora", "use_peft_lora", "lora_enable", "lora"];

/// PEFT's names of modules, and what they project.
const MODULES: [(&str, &[LoraTarget]); 7] = [
    ("q_proj q query wq", &[LoraTarget::Q]),
    ("k_proj k key wk", &[LoraTarget::K]),
    ("v_proj v value wv", &[LoraTarget::V]),
    ("o_proj o out_proj wo dense", &[LoraTarget::O]),
    ("qkv_proj query_key_value c_attn w_pack wqkv", &[LoraTarget::Q, LoraTarget::K, LoraTarget::V]),
    (
        "gate_proj up_proj down_proj gate_up_proj fc1 fc2 c_fc dense_h_to_4h dense_4h_to_h w1 w2 w3",
        &[LoraTarget::Mlp],
    ),
    ("all-linear all", LoraTarget::ALL),
];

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
    if review.job.lora_rank.is_mentioned() {
        fill_shape(review);
    }
}

/// Which matrices have adapters, and how the frozen ones are stored.
fn fill_shape(review: &mut Review<'_>) {
    let docs = review.docs;
    let targets = |names: &Value| {
        let of =
            |name: &String| MODULES.iter().find(|(known, _)| known.split(' ').any(|known| known == name));
        let each: Option<Vec<_>> = words(names).iter().map(|name| Some(of(name)?.1)).collect();
        each.map(|each| each.concat())
    };
    let named = docs.first_argument("lora_target_modules lora_target target_modules");
    review.adopt_as(Key::LoraTargets, Role::Args, named, targets);
    review.adopt_as(Key::LoraDropout, Role::Args, docs.first_argument("lora_dropout"), |rate| {
        Some(rate.to::<f64>()? > 0.0)
    });
    let bits = docs.first_argument("bits quantization_bit quant_bit quant_bits");
    review.adopt_as(Key::WeightBits, Role::Args, bits, |bits| {
        bits.to::<u64>().filter(|bits| (2..=8).contains(bits))
    });
    for (names, bits) in [
        ("load_in_8bit use_8bit_quantization", 8_u64),
        ("load_in_4bit use_4bit_quantization q_lora use_qlora", 4),
    ] {
        let when_on = |value: &Value| (value.truth() == Some(true)).then_some(bits);
        review.adopt_as(Key::WeightBits, Role::Args, docs.first_argument(names), when_on);
    }
}
