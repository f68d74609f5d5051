//! The files that a script writes or finds for its job.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pipeplan_shell::{Evaluation, Launch, flags};
use pipeplan_syntax::ScriptFiles;

/// What a script tells of the files that its job will find.
pub(crate) struct Written {
    pub(super) script: PathBuf,
    /// The word that follows each flag, since an entry does not keep a path with an unknown part.
    pub(super) words: BTreeMap<String, String>,
    texts: BTreeMap<String, pipeplan_shell::Text>,
    pub(super) paths: BTreeMap<String, PathBuf>,
    pub(super) files: ScriptFiles,
}

impl Written {
    pub(super) fn new(script: &Path, launch: &Launch, evaluation: &Evaluation, files: ScriptFiles) -> Self {
        let flags = [crate::launchers::options(launch), flags(&launch.arguments)].concat();
        let certain = flags.iter().filter(|flag| flag.name.known().is_some());
        let values = certain.filter_map(|flag| Some((flag.name.as_str(), flag.values.first()?)));
        let exported = launch.environment.iter().map(|(name, value)| (name.as_str(), value));
        let words = values.chain(exported).map(|(name, word)| (name.to_owned(), word.as_str().to_owned()));
        let mut texts = evaluation.written.clone();
        texts.extend(launch.written.clone());
        Self { script: script.to_owned(), words: words.collect(), texts, paths: launch.found.clone(), files }
    }

    pub(super) fn text(&self, word: &str) -> Option<&pipeplan_shell::Text> {
        let end = format!("/{}", word.trim_start_matches("./"));
        self.texts
            .get(word)
            .or_else(|| self.texts.iter().find(|(path, _)| path.ends_with(&end)).map(|(_, text)| text))
    }
}
