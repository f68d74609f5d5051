//! The files that a script sees: those that it has written, over those on disk.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::limits::Result;
use crate::parse;
use crate::shell::Shell;
use crate::text::Text;
use crate::unknown::{Cause, Unknown};

/// The content of a file.
#[derive(Clone, Debug)]
pub struct File {
    /// The caller's number for it, which spans carry.
    pub id: usize,
    /// The text. A byte order mark and carriage returns are skipped.
    pub text: String,
}

/// Read-only access to the disk. A path is absolute, or relative to the script's starting directory.
pub trait Files {
    /// The file, if it is a readable text file.
    fn read(&mut self, path: &Path) -> Option<File>;
    /// Whether there is a plain file.
    fn exists(&mut self, path: &Path) -> bool;
}

/// An empty disk.
#[derive(Clone, Copy, Debug)]
pub struct NoFiles;

impl Files for NoFiles {
    fn read(&mut self, _: &Path) -> Option<File> {
        None
    }

    fn exists(&mut self, _: &Path) -> bool {
        false
    }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

impl Shell<'_> {
    /// The path from the root, or from its unknown start, without `.` and `..`.
    pub(crate) fn absolute(&self, path: &Text) -> Text {
        let is_rooted = path.as_str().starts_with(['/', '‹', '~']);
        let whole = if is_rooted {
            path.clone()
        } else {
            Text::join(&[Text::clone(&self.state.directory), path.clone()], "/")
        };
        let mut names: Vec<Text> = vec![];
        for name in whole.as_str().split('/') {
            match name {
                "" | "." => {}
                ".." if names.last().is_some_and(|last| last.known().is_some_and(|last| last != "..")) => {
                    drop(names.pop())
                }
                _ => names.push(whole.part(name)),
            }
        }
        let mut absolute = Text::plain(if whole.as_str().starts_with('/') { "/" } else { "" });
        absolute.push(&Text::join(&names, "/"));
        absolute
    }

    /// Where to look on disk: where bash would, then as if the script were started in its own folder.
    fn candidates(&self, path: &Text) -> Vec<PathBuf> {
        let absolute = self.absolute(path);
        let Some(absolute) = absolute.known().map(Path::new) else { return vec![] };
        match absolute.strip_prefix(&self.script.directory) {
            Ok(relative) => vec![relative.to_owned(), self.script.path.with_file_name(relative)],
            Err(_) if Path::new(path.as_str()).is_relative() => {
                vec![absolute.to_owned(), self.script.path.with_file_name(path.as_str())]
            }
            Err(_) => vec![absolute.to_owned()],
        }
    }

    pub(crate) fn written(&self, path: &Text) -> Option<&Rc<Text>> {
        self.state.files.get(self.absolute(path).as_str())
    }

    pub(crate) fn on_disk(&mut self, path: &Text) -> Option<PathBuf> {
        self.candidates(path).into_iter().find(|path| self.disk.exists(path))
    }

    pub(crate) fn exists(&mut self, path: &Text) -> bool {
        self.written(path).is_some_and(|text| !text.is_hole()) || self.on_disk(path).is_some()
    }

    pub(crate) fn read(&mut self, path: &Text) -> Result<Option<Text>> {
        self.budget.spend(4 * (path.weight() + self.state.directory.weight()))?;
        let text = match self.written(path) {
            Some(text) => Text::clone(text),
            None => {
                let Some(file) = self.on_disk(path).and_then(|path| self.disk.read(&path)) else {
                    return Ok(None);
                };
                self.budget.fits(file.text.len())?;
                parse::clean(&file)
            }
        };
        self.budget.spend(text.weight())?;
        Ok(Some(text))
    }

    /// The file's text, or a hole.
    pub(crate) fn content(&mut self, path: &Text) -> Result<Text> {
        let missing = Unknown::new(Cause::File(path.as_str().to_owned()), self.place(path));
        Ok(self.read(path)?.unwrap_or_else(|| Text::hole(missing)))
    }

    pub(crate) fn write(&mut self, path: &Text, text: Text, append: bool) -> Result<()> {
        self.budget.spend(4 * (path.weight() + self.state.directory.weight()))?;
        if path.as_str() == "/dev/null" {
            return Ok(());
        }
        let mut content = if append { self.read(path)?.unwrap_or_default() } else { Text::default() };
        self.budget.append(&mut content, &text)?;
        self.state.files.insert(self.absolute(path).as_str().into(), Rc::new(content));
        Ok(())
    }
}
