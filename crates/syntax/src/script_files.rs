//! The files that the shell evaluator reads, kept so that its spans can be shown.

use std::path::Path;
use std::sync::Arc;

use pipeplan_diagnostics::{Source, Span};
use pipeplan_shell::{File, Files};

use crate::MAX_FILE_BYTES;
use crate::decode::decode;

/// A script and the files that it has read. A file's id is its index.
#[derive(Clone)]
pub struct ScriptFiles {
    files: crate::Files,
    sources: Vec<Arc<Source>>,
}

impl ScriptFiles {
    /// None has been read yet.
    pub fn new(files: &crate::Files) -> Self {
        Self { files: files.clone(), sources: vec![] }
    }

    /// Every file so far.
    pub fn sources(&self) -> &[Arc<Source>] {
        &self.sources
    }

    /// Adds a file that has been read already.
    pub fn add(&mut self, source: Arc<Source>) -> File {
        let file = File { id: self.sources.len(), text: source.text().to_owned() };
        self.sources.push(source);
        file
    }

    /// The id and the text of a regular file, which is read the first time.
    pub fn source(&mut self, path: &Path) -> Option<(usize, &Arc<Source>)> {
        let name = path.display().to_string();
        let known = self.sources.iter().position(|source| source.name() == name);
        // A device or a pipe could block for ever.
        if known.is_none() && self.files.is_file(path) {
            self.sources.push(decode(&self.files, path, MAX_FILE_BYTES).ok()?.0);
        }
        self.sources.iter().enumerate().rfind(|(_, source)| source.name() == name)
    }

    /// One of the evaluator's spans, as a place that a finding can show.
    pub fn span(&self, span: Option<pipeplan_shell::Span>) -> Option<Span> {
        let span = span?;
        Some(self.sources.get(span.file)?.span(span.start..span.end))
    }
}

impl Files for ScriptFiles {
    fn read(&mut self, path: &Path) -> Option<File> {
        self.source(path).map(|(id, source)| File { id, text: source.text().to_owned() })
    }

    fn exists(&mut self, path: &Path) -> bool {
        self.files.is_file(path)
    }

    fn is_directory(&mut self, path: &Path) -> bool {
        self.files.is_folder(path)
    }
}
