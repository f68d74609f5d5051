//! Output files: the format that a name asks for, and writing a file whole or not at all.

use std::path::{Path, PathBuf};

use pipeplan_diagnostics::Refusal;
use pipeplan_diagnostics::words::{did_you_mean, list};
use pipeplan_render::Format;
use pipeplan_syntax::Files;

/// The format of an output file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Export {
    /// A timeline or a chart.
    Picture(Format),
    /// The dependency graph, for Graphviz.
    Dot,
    /// A table.
    Markdown,
    /// A schedule for PyTorch, or a table.
    Csv,
    /// A scenario.
    Toml,
    /// The result document.
    Json,
}

impl Export {
    /// Pictures come first, so that `.trace.json` is tried before `.json`.
    fn all() -> impl Iterator<Item = (Self, &'static str)> {
        let others = [
            (Self::Dot, ".dot"),
            (Self::Markdown, ".md"),
            (Self::Csv, ".csv"),
            (Self::Toml, ".toml"),
            (Self::Json, ".json"),
        ];
        Format::ALL.iter().map(|&(format, ending)| (Self::Picture(format), ending)).chain(others)
    }

    /// The format that a file's name asks for.
    pub fn of_path(path: &Path) -> Result<Self, Refusal> {
        let name = path.to_string_lossy().to_lowercase();
        Self::all().find(|(_, ending)| name.ends_with(ending)).map(|(export, _)| export).ok_or_else(|| {
            let endings = || Self::all().map(|(_, ending)| ending);
            let typed = name.rfind('.').map_or("", |dot| &name[dot..]);
            Refusal::new(format!("the name {} picks no output format", path.display()))
                .help(did_you_mean(typed, endings()))
                .help(format!("end it with {}", list(endings(), "or")))
        })
    }

    pub(crate) fn refuse(self, what: &str) -> Refusal {
        let ending = Self::all().find(|&(export, _)| export == self).map_or("", |(_, ending)| ending);
        Refusal::new(format!("{what} cannot be written as a {ending} file"))
    }
}

/// A file that is known to be writable, and is untouched until it is written.
#[derive(Debug)]
pub struct OutputFile {
    path: PathBuf,
    export: Export,
}

impl OutputFile {
    /// Fails now, before any long work, if the file could not be written.
    pub fn new(path: impl Into<PathBuf>) -> Result<Self, Refusal> {
        let path = path.into();
        let file = Self { export: Export::of_path(&path)?, path };
        pipeplan_syntax::try_writing(&file.path)?;
        Ok(file)
    }

    /// Its path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its format.
    pub fn export(&self) -> Export {
        self.export
    }

    /// Refuses if this file is one of these.
    pub fn refuse_if_among(&self, inputs: &[PathBuf]) -> Result<(), Refusal> {
        let disk = Files::default();
        match disk.is_file(&self.path)
            && inputs.iter().any(|input| disk.identity(input) == disk.identity(&self.path))
        {
            true => Err(Refusal::new(format!("writing {} would overwrite an input", self.path.display()))
                .help("give the output another name".to_owned())),
            false => Ok(()),
        }
    }

    /// Replaces the file in one step.
    pub fn write(&self, bytes: &[u8]) -> Result<(), Refusal> {
        pipeplan_syntax::write_whole(&self.path, bytes)
    }
}
