//! Which layer is of which kind, from the lists and patterns of a `config.json`.

use pipeplan_diagnostics::{Missing, Refusal, Value};
use pipeplan_job::{FeedForward, Key, Mixer};

use super::keys::Config;

/// No list is spelled out for more layers than this. A prediction refuses them anyway.
const MOST_LAYERS: u64 = 1 << 16;

/// A letter of the pattern that Nemotron-H and Megatron's hybrids have, where each layer is one block.
pub(crate) fn hybrid_layer(letter: char) -> Option<(Mixer, FeedForward)> {
    match letter {
        'M' => Some((Mixer::Mamba, FeedForward::None)),
        'G' => Some((Mixer::DeltaNet, FeedForward::None)),
        '*' => Some((Mixer::Attention, FeedForward::None)),
        '-' => Some((Mixer::None, FeedForward::Dense)),
        'E' => Some((Mixer::None, FeedForward::Experts)),
        _ => None,
    }
}

/// `recurrent` is what this type of model means by linear attention.
pub(super) fn read(config: &mut Config<'_>, recurrent: Option<Mixer>) -> Result<(), Refusal> {
    let letter = |kind: &String| match kind.as_str() {
        "mamba" | "linear_attention" => 'M',
        "attention" | "full_attention" => '*',
        "mlp" => '-',
        "moe" => 'E',
        _ => '?',
    };
    let blocks =
        config.peek::<Vec<String>>("layers_block_type").map(|kinds| kinds.iter().map(letter).collect());
    if let Some(pattern) = blocks.or_else(|| config.peek::<String>("hybrid_override_pattern")) {
        let layers: Option<(Vec<_>, Vec<_>)> = pattern.chars().map(hybrid_layer).collect();
        let Some((mixers, mlps)) = layers.filter(|_| !pattern.is_empty()) else {
            unknown_kind(config);
            return Ok(());
        };
        config.set(Key::Layers, mixers.len() as u64);
        config.set(Key::LayerMixers, mixers);
        config.set(Key::LayerMlps, mlps);
        return Ok(());
    }
    read_mixers(config, recurrent)?;
    read_mlps(config);
    Ok(())
}

fn read_mixers(config: &mut Config<'_>, recurrent: Option<Mixer>) -> Result<(), Refusal> {
    let mixer = |kind: &String| match kind.as_str() {
        "sliding_attention" | "chunked_attention" => Some(Mixer::Window),
        "mamba" | "linear_attention" => recurrent,
        "attention" | "full_attention" | "indexed_attention" | "deepseek_sparse_attention" => {
            Some(Mixer::Attention)
        }
        _ => None,
    };
    let period = config.size(&["full_attention_interval"])?.unwrap_or(4).clamp(1, MOST_LAYERS);
    if let Some(kinds) = config.peek::<Vec<String>>("layer_types").filter(|kinds| !kinds.is_empty()) {
        let Some(mixers) = kinds.iter().map(mixer).collect::<Option<Vec<_>>>() else {
            unknown_kind(config);
            return Ok(());
        };
        if mixers.contains(&Mixer::Window) && !config.has(Key::Window) {
            config.copy(Key::Window, &["sliding_window"])?;
        }
        // Where all are plain attention, the flags for a window still apply.
        if recurrent.is_some() || config.has(Key::Window) {
            config.set(Key::LayerMixers, mixers);
        }
    } else if recurrent == Some(Mixer::DeltaNet) {
        let mixers =
            (1..=period).map(|place| if place == period { Mixer::Attention } else { Mixer::DeltaNet });
        config.set(Key::LayerMixers, mixers.collect::<Vec<_>>());
    } else if recurrent.is_some() && !config.has(Key::LayerMixers) {
        config.lacks(Key::LayerMixers, "hybrid_override_pattern");
    }
    Ok(())
}

fn read_mlps(config: &mut Config<'_>) {
    let (layers, every) =
        (config.own(Key::Layers).unwrap_or(0_u64), config.own(Key::MoeEvery).unwrap_or(1_u64));
    let each =
        |has_experts: &dyn Fn(u64) -> bool| (0..layers.min(MOST_LAYERS)).map(has_experts).collect::<Vec<_>>();
    let indexes = |name| config.peek::<Vec<u64>>(name).filter(|indexes| !indexes.is_empty());
    let listed = [
        config
            .peek::<Vec<String>>("mlp_layer_types")
            .map(|kinds| kinds.iter().map(|kind| kind != "dense").collect()),
        indexes("moe_layers").map(|sparse| each(&|layer| sparse.contains(&layer))),
        indexes("mlp_only_layers")
            .map(|dense| each(&|layer| !dense.contains(&layer) && (layer + 1).is_multiple_of(every))),
    ];
    if let Some(layers) = listed.into_iter().flatten().find(|layers| !layers.is_empty()) {
        let mlp = |has_experts| if has_experts { FeedForward::Experts } else { FeedForward::Dense };
        config.set(Key::LayerMlps, layers.into_iter().map(mlp).collect::<Vec<_>>());
    }
}

fn unknown_kind(config: &mut Config<'_>) {
    let what = format!("kinds of layer that pipeplan can model, and {} lists another", config.name);
    config.set(Key::LayerMixers, Value::Unknown(Missing::new(what, Key::LayerMixers.flag())));
}
