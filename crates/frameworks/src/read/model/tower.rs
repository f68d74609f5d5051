//! The parameters of a model's towers for images and sound, with their projections into the language model.
//!
//! The defaults are those of Transformers' configuration classes. Biases and norms are counted roughly.

use pipeplan_diagnostics::{Refusal, Value};
use pipeplan_job::Key;
use serde::Deserialize;

use super::keys::Config;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Tower {
    Qwen2,
    #[serde(rename = "qwen2_5")]
    Qwen25,
    Qwen3,
    /// Qwen3's, with a further merger for each layer whose output enters the language model.
    Qwen3Deepstack,
    Siglip,
    Llama4,
    Gemma4,
}

const COLOURS: f64 = 3.0;

pub(super) fn read(config: &mut Config<'_>, tower: Tower) -> Result<(), Refusal> {
    let has = |section: &str| config.entry(section).is_some();
    let size = |name: &str, default: u64| Ok::<_, Refusal>(config.size(&[name])?.unwrap_or(default) as f64);
    let vision = |name: &str, default| size(&format!("vision_config.{name}"), default);
    let text = config.own::<f64>(Key::Hidden).unwrap_or(0.0);
    let (layers, width, ffn, patch) = match tower {
        Tower::Qwen2 => {
            let width = vision("embed_dim", 1280)?;
            (vision("depth", 32)?, width, width * vision("mlp_ratio", 4)?, 14)
        }
        Tower::Qwen25 => {
            (vision("depth", 32)?, vision("hidden_size", 3584)?, vision("intermediate_size", 3420)?, 14)
        }
        Tower::Qwen3 | Tower::Qwen3Deepstack => {
            (vision("depth", 27)?, vision("hidden_size", 1152)?, vision("intermediate_size", 4304)?, 16)
        }
        Tower::Siglip | Tower::Llama4 | Tower::Gemma4 => {
            let (layers, ffn, patch) = match tower {
                Tower::Siglip => (12, 3072, 16),
                Tower::Llama4 => (34, 5632, 14),
                _ => (16, 3072, 16),
            };
            (
                vision("num_hidden_layers", layers)?,
                vision("hidden_size", 768)?,
                vision("intermediate_size", ffn)?,
                patch,
            )
        }
    };
    let matrices = if matches!(tower, Tower::Qwen25 | Tower::Gemma4) { 3.0 } else { 2.0 };
    let layer = 4.0 * width * width + matrices * width * ffn + 9.0 * width + ffn;
    let patch = vision("patch_size", patch)?.max(1.0);
    let embedding = COLOURS * patch * patch * width;
    let grid = |pixels| Ok::<_, Refusal>((vision("image_size", pixels)? / patch).floor().powi(2) * width);
    let rest = match tower {
        Tower::Siglip => {
            let has_head = config.peek("vision_config.vision_use_head").unwrap_or(true);
            embedding + grid(224)? + width * text + if has_head { layer } else { 0.0 }
        }
        Tower::Llama4 => {
            let adapter =
                ffn * vision("projector_input_dim", 4096)? + vision("projector_output_dim", 4096)?.powi(2);
            embedding + grid(448)? + adapter + vision("vision_output_dim", 7680)? * text
        }
        Tower::Gemma4 => embedding + (2.0 * vision("position_embedding_size", 10240)? + text) * width,
        _ => {
            let merged = width * vision("spatial_merge_size", 2)?.powi(2);
            let listed = config.entry("vision_config.deepstack_visual_indexes").map(|entry| &entry.value);
            let further = listed
                .map_or(3, |indexes| if let Value::List(indexes) = indexes { indexes.len() } else { 1 });
            let mergers = 1 + if tower == Tower::Qwen3Deepstack { further } else { 0 };
            let has_positions = matches!(tower, Tower::Qwen3 | Tower::Qwen3Deepstack);
            let positions = if has_positions { vision("num_position_embeddings", 2304)? } else { 0.0 };
            let output = vision(if tower == Tower::Qwen2 { "hidden_size" } else { "out_hidden_size" }, 3584)?;
            vision("temporal_patch_size", 2)? * embedding
                + positions * width
                + mergers as f64 * merged * (merged + output)
        }
    };
    // Only Gemma 4 may be without either tower.
    let mut parameters =
        if tower != Tower::Gemma4 || has("vision_config") { layers * layer + rest } else { 0.0 };
    if tower == Tower::Gemma4 && has("audio_config") {
        // A Conformer layer has two MLPs of four widths, attention with relative keys, and a gated convolution.
        let (width, output) =
            (size("audio_config.hidden_size", 1024)?, size("audio_config.output_proj_dims", 1536)?);
        parameters += (24.0 * size("audio_config.num_hidden_layers", 12)? + 1.0) * width * width
            + output * (width + text);
    }
    config.set(Key::VisionParameters, parameters);
    config.set(Key::VisionLayers, layers as u64);
    config.set(Key::VisionHidden, width as u64);
    Ok(())
}
