//! Output files: the format that a name asks for, and writing a file whole or not at all.

use std::io::Write;
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use pipeplan_job::Refusal;
use pipeplan_job::words::{did_you_mean, list};
use pipeplan_render::Format;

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
        file.draft().map_err(|error| file.refuse(&error))?;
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
        let own = self.path.canonicalize().ok();
        match own.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == own) {
            true => Err(Refusal::new(format!("writing {} would overwrite an input", self.path.display()))
                .help("give the output another name".to_owned())),
            false => Ok(()),
        }
    }

    /// Replaces the file in one step.
    pub fn write(&self, bytes: &[u8]) -> Result<(), Refusal> {
        let write = || {
            let mut draft = self.draft()?;
            draft.write_all(bytes)?;
            draft.commit()
        };
        write().map_err(|error| self.refuse(&error))
    }

    /// A file that replaces the real one, which a link may point to. On Linux it has no name until then, so that
    /// nothing is left behind however the process ends.
    fn draft(&self) -> std::io::Result<AtomicWriteFile> {
        let target = self.path.canonicalize().or_else(|_| std::path::absolute(&self.path))?;
        match target.metadata() {
            Ok(held) if held.is_dir() => Err(std::io::ErrorKind::IsADirectory.into()),
            Ok(held) if held.permissions().readonly() => Err(std::io::ErrorKind::PermissionDenied.into()),
            _ => AtomicWriteFile::open(target),
        }
    }

    fn refuse(&self, error: &std::io::Error) -> Refusal {
        let cause = match error.kind() {
            std::io::ErrorKind::NotFound => "its folder does not exist".to_owned(),
            kind => kind.to_string(),
        };
        Refusal::new(format!("cannot write {}: {cause}", self.path.display()))
    }
}
