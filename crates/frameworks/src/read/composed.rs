//! A front end's configuration: the files that are given or named, what they inherit, and the command's overrides.

use std::path::{Path, PathBuf};

use pipeplan_diagnostics::{Document, Entry, Missing, Refusal, Role, Value};
use pipeplan_syntax::Text;
use pipeplan_syntax::compose::{self, Layer, Variables};

use crate::documents::{CONFIG, OVERRIDES};
use crate::read::reading::Reading;

impl Reading<'_> {
    /// The command's word for each configuration that follows one of these flags.
    pub(crate) fn configuration_words(&self, flags: &[&str]) -> Vec<Entry> {
        let (mut found, mut flag) = (vec![], "");
        for word in &self.words {
            let written =
                word.text.as_deref().unwrap_or_else(|missing| missing.written.as_deref().unwrap_or_default());
            let mut path = written;
            if written.starts_with('-') {
                (flag, path) = written.split_once('=').unwrap_or((written, ""));
            }
            let is_file =
                [".yaml", ".yml", ".json"].iter().any(|end| path.ends_with(end)) && !path.contains('=');
            // What follows such a flag is the file, whatever its name.
            let is_expected = !flag.is_empty() && !path.is_empty() && word.text.is_err() && found.is_empty();
            if flags.contains(&flag) && (is_file || is_expected) {
                let value = word.text.clone().map_or_else(Value::Unknown, |_| path.into());
                let mut entry = Entry::new(if flag.is_empty() { "the command" } else { flag }, value);
                entry.span.clone_from(&word.span);
                found.push(entry);
            }
        }
        found
    }

    /// Each configuration that the command names, or why it is not here.
    pub(crate) fn named_configurations(&self, flags: &[&str]) -> Vec<Result<Result<Text, Missing>, Refusal>> {
        self.configuration_words(flags).iter().map(|entry| self.named(entry)).collect()
    }

    /// The configurations that the user gave, or else those that the command names.
    pub(crate) fn take_configurations(&mut self, flags: &[&str]) -> Result<Vec<Text>, Refusal> {
        let mut texts = std::mem::take(&mut self.configurations);
        if texts.is_empty() {
            for named in self.named_configurations(flags) {
                match named? {
                    Ok(text) => texts.push(text),
                    Err(missing) => self.docs.add(Document::unread(CONFIG, missing)),
                }
            }
        }
        Ok(texts)
    }

    /// A file with its bases, which `key` lists if it has any, and with its variables filled in.
    pub(crate) fn composed(
        &self,
        text: &Text,
        key: Option<&str>,
        style: Option<Variables>,
    ) -> Result<Document, Refusal> {
        compose::inherit(self.files, text, CONFIG, &|document, path| {
            style.into_iter().for_each(|style| self.fill_variables(document, style));
            Ok(key.map_or(vec![Layer::Own], |key| compose::listed_bases(document, path, key)))
        })
    }

    /// Adds the job's one configuration, if it has any.
    pub(crate) fn add_configuration(
        &mut self,
        texts: &[Text],
        key: Option<&str>,
        style: Option<Variables>,
    ) -> Result<(), Refusal> {
        if let [_, second, ..] = texts {
            let refusal =
                Refusal::new(format!("{} is a second configuration of its kind", second.source.name()));
            return Err(refusal.help("give one job at a time".to_owned()));
        }
        texts
            .iter()
            .try_for_each(|text| self.composed(text, key, style).map(|document| self.docs.add(document)))
    }

    pub(crate) fn fill_variables(&self, document: &mut Document, style: Variables) {
        compose::fill_variables(document, style, &|name| self.variable(name));
    }

    /// A variable that the script exports or `--env` gives.
    pub(crate) fn variable(&self, name: &str) -> Option<Entry> {
        let given = || {
            self.inputs
                .env
                .iter()
                .rfind(|(given, _)| given == name)
                .map(|(_, value)| Entry::new(name, value.as_str()))
        };
        self.docs.entry(Role::Env, name).cloned().or_else(given)
    }

    /// Adds the variables of a section of the configuration to the environment, and those of `--env` that it lacks.
    pub(crate) fn export(&mut self, section: &str) {
        let of_file = self.docs.settings(CONFIG).filter_map(|entry| {
            Some(Entry { key: entry.key.strip_prefix(section)?.into(), ..entry.clone() })
        });
        let given = self.inputs.env.iter().map(|(name, value)| Entry::new(name, value.as_str()));
        let new: Vec<_> =
            of_file.chain(given).filter(|entry| self.docs.entry(Role::Env, &entry.key).is_none()).collect();
        if !new.is_empty() {
            self.docs.add(Document::new(Role::Env, new));
        }
    }

    /// Adds the command's `key=value` words, if there is a command.
    pub(crate) fn add_overrides(&mut self) {
        let Some(command) = self.docs.document(Role::Args) else { return };
        let mut document = Document::new(OVERRIDES, compose::overrides(&self.words));
        document.span.clone_from(&command.span);
        self.fill_variables(&mut document, Variables::OmegaConf);
        // They were taken for values of the flag before them.
        let mut command = command.clone();
        let is_value = |word: &&Value| {
            let text = word.missing().and_then(|missing| missing.written.clone()).unwrap_or(word.to_string());
            !text.contains('=') && !text.starts_with('~')
        };
        for entry in &mut command.entries {
            let mut values: Vec<_> = entry.value.items().iter().filter(is_value).cloned().collect();
            entry.value =
                if values.len() > 1 { Value::List(values) } else { values.pop().unwrap_or(true.into()) };
        }
        self.docs = self.docs.without(&[Role::Args]);
        self.docs.add(command);
        self.docs.add(document);
    }

    /// The first word of the command that is one of these.
    pub(crate) fn verb(&self, verbs: &[&'static str]) -> Option<&'static str> {
        let words = self
            .words
            .iter()
            .filter_map(|word| word.text.as_deref().ok())
            .take_while(|word| !word.starts_with("--"));
        words.filter_map(|word| verbs.iter().copied().find(|&verb| verb == word)).next()
    }

    pub(crate) fn note_verb(&mut self, verb: Option<&'static str>) {
        self.docs.front_end.iter_mut().for_each(|front_end| front_end.verb = verb);
    }

    /// Has the tables read only this section of the configuration.
    pub(crate) fn keep_to_section(&mut self, section: &str) {
        self.docs.front_end.iter_mut().for_each(|front_end| front_end.section = format!("{section}."));
    }

    /// The program that a script starts, as it is written; empty without a script.
    pub(crate) fn program_name(&self) -> String {
        self.program.as_ref().map(|program| program.value.to_string()).unwrap_or_default()
    }

    /// A file or folder of the project, whose root is the working directory or a folder above one of the user's files.
    pub(crate) fn in_project(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        let above = |file: &PathBuf| {
            let depth = self.files.identity(file).components().count();
            let start = file.parent().unwrap_or(Path::new("")).to_owned();
            std::iter::successors(Some(start), |folder| {
                Some(if folder.file_name().is_some() { folder.with_file_name("") } else { folder.join("..") })
            })
            .take(depth - 1)
        };
        let mut places = [PathBuf::new()]
            .into_iter()
            .chain(self.inputs.files.iter().flat_map(above))
            .map(|root| root.join(&path));
        places.find(|place| self.files.is_file(place) || self.files.is_folder(place))
    }
}
