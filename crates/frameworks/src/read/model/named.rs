//! The model that a front end's own setting names: a folder, or a hub id.

use std::path::Path;
use std::sync::Arc;

use pipeplan_diagnostics::{Document, Entry, Missing, Refusal, Role, Source, Value};
use pipeplan_job::{Key, Known, Setting};
use pipeplan_syntax::{MAX_FILE_BYTES, load};

use super::{config, hub};
use crate::read::reading::Reading;

/// What rules read of a model. Left out, each would be taken for a default, and the model for a dense one.
const SHAPE: [Key; 10] = [
    Key::Layers,
    Key::Hidden,
    Key::Ffn,
    Key::Heads,
    Key::KvHeads,
    Key::Vocab,
    Key::Experts,
    Key::Topk,
    Key::GatedMlp,
    Key::TiedEmbeddings,
];

impl Reading<'_> {
    /// The configuration of a hub id: the one that is downloaded, or else a preset.
    pub(super) fn of_hub(&self, id: &str) -> Result<Option<Arc<Source>>, Refusal> {
        let variable = |name: &str| {
            self.variable(name).and_then(|entry| entry.value.to()).or_else(|| self.files.variable(name))
        };
        match hub::cached(self.files, id, &variable) {
            Some(path) => load(self.files, &path, MAX_FILE_BYTES).map(|text| Some(text.source)),
            None => Ok(hub::preset(id)),
        }
    }

    /// Implies the model, unless `--model` gives another. One that is not found leaves its shape unknown.
    pub(crate) fn named_model(&mut self, name: Known<String>) -> Result<(), Refusal> {
        if [Key::Model, Key::ModelConfig].into_iter().any(|key| self.docs.stated(key).is_some()) {
            return Ok(());
        }
        if let Ok(name) = &name
            && let Some(source) = self.configuration_of(&name.value)?
        {
            let (mut document, unmodelled) =
                config::document(&source).map_err(|refusal| refusal.at(&name.origin.span))?;
            // A preset is in no file of the user's, so findings point at its name.
            if !self.files.is_file(Path::new(source.name())) {
                document
                    .entries
                    .iter_mut()
                    .for_each(|entry| (entry.span, entry.assigned) = (name.origin.span.clone(), None));
            }
            // A file that is not understood may have experts under a key that was not read.
            let doubt = document.entries.iter().find(|entry| entry.value.missing().is_some()).cloned();
            if let (Some(doubt), None) = (doubt, document.get(Key::Experts.name())) {
                document.entries.push(Entry::new(Key::Experts.name(), doubt.value));
            }
            self.add_model(document, unmodelled);
            return Ok(());
        }
        let written = name.map_or_else(|missing| missing.written.unwrap_or_default(), |name| name.value);
        let what = match (written.as_str(), hub::namesake(&written)) {
            ("", _) => Key::Model.missing().what,
            (_, None) => format!("the model, and `{written}` is neither here nor a preset"),
            (_, Some(id)) => {
                format!("the model, and `{written}` is not here (if it is a copy of {id}, that is a preset)")
            }
        };
        let unknown = Value::Unknown(Missing::new(what, Key::Model.flag()));
        self.docs.add(Document::new(
            Role::Implied,
            SHAPE.map(|key| Entry::new(key.name(), unknown.clone())).into(),
        ));
        Ok(())
    }

    /// Implies the size of the vocabulary of a model whose tokenizer the job uses.
    pub(crate) fn named_vocabulary(&mut self, name: &Setting<String>) {
        let found = self
            .configuration_of(&name.value)
            .ok()
            .flatten()
            .and_then(|source| config::document(&source).ok());
        let size = found.and_then(|(document, _)| Some(document.get(Key::Vocab.name())?.value.clone()));
        let mut entries = Vec::from_iter(size.map(|size| Entry::new(Key::Vocab.name(), size)));
        entries.iter_mut().for_each(|entry| entry.span.clone_from(&name.origin.span));
        self.docs.add(Document::new(Role::Implied, entries));
    }

    fn configuration_of(&self, name: &str) -> Result<Option<Arc<Source>>, Refusal> {
        let file = if name.ends_with(".json") { name.into() } else { Path::new(name).join("config.json") };
        match self.in_project(file).filter(|path| !name.is_empty() && self.files.is_file(path)) {
            Some(path) => load(self.files, &path, MAX_FILE_BYTES).map(|text| Some(text.source)),
            None => self.of_hub(name),
        }
    }
}
