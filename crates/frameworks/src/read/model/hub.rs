//! The configuration of a model that is named by its hub id: from the local cache, or else from the presets.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pipeplan_diagnostics::Source;
use pipeplan_syntax::Files;

const PRESETS: &str = include_str!("hub.txt");

/// Owners who publish other makers' models unchanged, under the same names.
const MIRRORS: [&str; 9] = [
    "nousresearch",
    "unsloth",
    "llm-research",
    "ai-modelscope",
    "modelscope",
    "zhipuai",
    "thudm",
    "mistral-community",
    "openai-mirror",
];

/// Each id of the presets with its configuration.
fn presets() -> impl Iterator<Item = (String, &'static str)> {
    let rows = PRESETS.lines().filter_map(|line| Some((line.split_once('\t')?.0, line.rsplit_once('\t')?.1)));
    let rows = rows.filter(|(_, config)| config.starts_with('{'));
    rows.flat_map(|(ids, config)| ids.split(' ').flat_map(alternatives).map(move |id| (id, config)))
}

fn alternatives(pattern: &str) -> Vec<String> {
    let parts = pattern.split_once('{').and_then(|(start, rest)| Some((start, rest.split_once('}')?)));
    let Some((start, (inside, end))) = parts else { return vec![pattern.into()] };
    inside.split(',').flat_map(|middle| alternatives(&format!("{start}{middle}{end}"))).collect()
}

pub(super) fn preset(id: &str) -> Option<Arc<Source>> {
    let (owner, name) = id.split_once('/')?;
    let is_mirror = MIRRORS.contains(&owner.to_lowercase().as_str());
    let is_meant = |known: &str| known.eq_ignore_ascii_case(id) || (is_mirror && has_name(known, name));
    presets()
        .find(|(known, _)| is_meant(known))
        .map(|(known, config)| Source::new(format!("the preset {known}"), config))
}

/// The preset whose name a path ends with. That is a hint for the user, and never taken for the model.
pub(super) fn namesake(path: &str) -> Option<String> {
    let name = path.trim_end_matches(['/', '"', '\'']).rsplit('/').next()?;
    presets().map(|(id, _)| id).find(|known| has_name(known, name))
}

fn has_name(id: &str, name: &str) -> bool {
    id.split_once('/').is_some_and(|(_, own)| own.eq_ignore_ascii_case(name))
}

/// The `config.json` that Hugging Face's or ModelScope's client has downloaded. `variable` reads the environment.
pub(super) fn cached(files: &Files, id: &str, variable: &dyn Fn(&str) -> Option<String>) -> Option<PathBuf> {
    let is_plain = |part: &str| {
        !part.starts_with('.') && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    if id.split('/').count() > 2 || !id.split('/').all(|part| !part.is_empty() && is_plain(part)) {
        return None;
    }
    let under = |name: &str, rest: &str| Some(Path::new(&variable(name)?).join(rest));
    let roots = [
        ("HF_HUB_CACHE", ""),
        ("HF_HOME", "hub"),
        ("XDG_CACHE_HOME", "huggingface/hub"),
        ("HOME", ".cache/huggingface/hub"),
    ];
    let of_hub = roots.iter().find_map(|(name, rest)| under(name, rest)).and_then(|root| {
        let folder = root.join(format!("models--{}", id.replace('/', "--")));
        let main = files.read(&folder.join("refs/main"), 64).ok()??;
        Some(folder.join("snapshots").join(std::str::from_utf8(&main).ok()?.trim()))
    });
    let of_modelscope =
        under("MODELSCOPE_CACHE", "models").or_else(|| under("HOME", ".cache/modelscope/hub/models"));
    let folders = of_hub.into_iter().chain(of_modelscope.map(|root| root.join(id)));
    folders.map(|folder| folder.join("config.json")).find(|path| files.is_file(path))
}

#[cfg(test)]
mod tests {
    use pipeplan_job::Key;

    use super::*;

    #[test]
    fn every_preset_has_one_row_and_gives_its_shape() {
        let mut seen = std::collections::HashSet::new();
        for (id, config) in presets() {
            assert!(seen.insert(id.to_lowercase()), "{id} is listed twice");
            let (document, _) = crate::read::model::config::document(&Source::new(&id, config)).unwrap();
            assert!(document.get(Key::Layers.name()).unwrap().value.to::<u64>().is_some(), "{id}");
            // An architecture that is not modelled leaves `gated_mlp` unknown.
            let is_modelled = document.get(Key::GatedMlp.name()).unwrap().value.missing().is_none();
            let unknown = document.entries.iter().find(|entry| entry.value.missing().is_some());
            assert!(!is_modelled || unknown.is_none(), "{id}: {unknown:?}");
        }
    }
}
