//! `--model`: a preset or a Hugging Face `config.json`, as settings that anything stated overrides.

mod architecture;
mod config;
mod hub;
mod keys;
pub(crate) mod layers;
mod named;
mod tower;

use std::path::{Path, PathBuf};

use pipeplan_diagnostics::{Document, Entry, Refusal, Role};
use pipeplan_job::{Key, Preset, Unmodelled};
use pipeplan_syntax::{MAX_FILE_BYTES, load};

use crate::read::reading::Reading;

impl Reading<'_> {
    /// Implies the model that a flag or a scenario names, and checks the GPU's name.
    pub(crate) fn stated_model(&mut self) -> Result<(), Refusal> {
        if let Some((_, entry)) = self.docs.stated(Key::Gpu) {
            for name in entry.value.items().iter().flat_map(pipeplan_diagnostics::Value::items) {
                Preset::gpu(&name.to_string()).map_err(|refusal| refusal.at(&entry.span))?;
            }
        }
        let stated = [Key::ModelConfig, Key::Model].map(|key| self.docs.stated(key));
        let Some((_, entry)) = stated.into_iter().flatten().min_by_key(|(held, _)| *held != Role::Flags)
        else {
            return Ok(());
        };
        let (name, path) = (entry.value.to_string(), path_of(entry));
        let preset = Preset::model(&name);
        let is_file = entry.key == Key::ModelConfig.name()
            || (preset.is_err()
                && (self.files.is_file(&path) || self.files.is_folder(&path) || name.ends_with(".json")));
        let document = if is_file {
            let file = if self.files.is_folder(&path) { path.join("config.json") } else { path };
            load(self.files, &file, MAX_FILE_BYTES).and_then(|text| config::document(&text.source))
        } else if let Some(source) = self.of_hub(&name)?.filter(|_| preset.is_err()) {
            config::document(&source)
        } else {
            let advice = "or give the path of the model's config.json; pipeplan downloads nothing";
            preset.map(|preset| (preset.implied(), vec![])).map_err(|refusal| refusal.help(advice.to_owned()))
        };
        let blame =
            |refusal: Refusal| if refusal.labels.is_empty() { refusal.at(&entry.span) } else { refusal };
        let (document, unmodelled) = document.map_err(blame)?;
        self.add_model(document, unmodelled);
        Ok(())
    }

    fn add_model(&mut self, mut document: Document, mut unmodelled: Vec<Unmodelled>) {
        // Transformers builds no multi-token layers, and the other frameworks have a setting of their own for them.
        if self.docs.has_native() {
            document.remove(Key::MtpLayers.name());
        }
        if self.docs.stated(Key::VisionTokens).is_some() {
            unmodelled.retain(|key| !["vision_config", "audio_config"].contains(&key.setting.as_str()));
        }
        self.docs.unmodelled.extend(unmodelled);
        self.docs.add(document);
    }
}

/// A path in a scenario is relative to the scenario.
pub(super) fn path_of(entry: &Entry) -> PathBuf {
    let folder = entry.span.as_ref().and_then(|span| Path::new(span.source().name()).parent());
    folder.unwrap_or(Path::new("")).join(entry.value.to_string())
}
