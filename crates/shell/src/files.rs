//! The files that a script sees: those that it has written, over those on disk.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use crate::limits::Result;
use crate::prepare;
use crate::shell::Shell;
use crate::text::Text;
use crate::unknown::{Cause, Unknown};

impl Shell<'_> {
    /// The path from the root, or from its unknown start, without `.` and `..`.
    pub(crate) fn absolute(&self, path: &Text) -> Text {
        let is_rooted = path.as_str().starts_with(['/', '‹']);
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
            Err(_) if !Path::new(path.as_str()).has_root() => {
                vec![absolute.to_owned(), self.script.path.with_file_name(path.as_str())]
            }
            Err(_) => vec![absolute.to_owned()],
        }
    }

    pub(crate) fn written(&self, path: &Text) -> Option<&Rc<Text>> {
        self.state.files.get(self.absolute(path).as_str()).filter(|_| !self.is_removed(path))
    }

    pub(crate) fn is_removed(&self, path: &Text) -> bool {
        let is_gone = |path: &Path| path.to_str().is_some_and(|path| self.state.removed.contains(path));
        !self.state.removed.is_empty() && Path::new(self.absolute(path).as_str()).ancestors().any(is_gone)
    }

    /// Notes that a file or directory is there again, and returns its key.
    pub(crate) fn restore(&mut self, path: &Text) -> Rc<str> {
        let absolute = self.absolute(path);
        for path in Path::new(absolute.as_str()).ancestors().filter_map(Path::to_str) {
            self.state.removed.remove(path);
        }
        absolute.as_str().into()
    }

    pub(crate) fn on_disk(&mut self, path: &Text) -> Option<PathBuf> {
        let is_removed = self.is_removed(path);
        self.candidates(path).into_iter().find(|path| !is_removed && self.disk.exists(path))
    }

    pub(crate) fn is_directory(&mut self, path: &Text) -> bool {
        let absolute = self.absolute(path);
        let is_above_start = absolute.known().is_some_and(|path| self.script.directory.starts_with(path));
        let is_made = |made: &Rc<str>| Path::new(&**made).starts_with(absolute.as_str());
        !self.is_removed(path)
            && (is_above_start
                || self.state.directories.iter().any(is_made)
                || self.candidates(path).iter().any(|path| self.disk.is_directory(path)))
    }

    pub(crate) fn exists(&mut self, path: &Text) -> bool {
        match self.written(path) {
            Some(text) => !text.is_hole(),
            None => self.on_disk(path).is_some(),
        }
    }

    pub(crate) fn read(&mut self, path: &Text) -> Result<Option<Text>> {
        self.budget.spend(4 * (path.weight() + self.state.directory.weight()))?;
        let text = match self.written(path) {
            Some(text) => Text::clone(text),
            None if path.as_str() == "/dev/null" => Text::default(),
            None if path.as_str() == "/dev/stdin" => match &self.state.input {
                Some(input) => Text::clone(input),
                None => Text::hole(self.unsupported("standard input")),
            },
            None => {
                let Some(file) = self.on_disk(path).and_then(|path| self.disk.read(&path)) else {
                    return Ok(None);
                };
                self.budget.fits(file.text.len())?;
                prepare::clean(&file)
            }
        };
        self.budget.spend(text.weight())?;
        Ok(Some(text))
    }

    /// Why something that depends on a file is unknown.
    pub(crate) fn missing(&self, path: &Text) -> Arc<Unknown> {
        Unknown::new(Cause::File(path.as_str().to_owned()), self.place(path))
    }

    /// The file's text, or a hole.
    pub(crate) fn content(&mut self, path: &Text) -> Result<Text> {
        Ok(self.read(path)?.unwrap_or_else(|| Text::hole(self.missing(path))))
    }

    pub(crate) fn write(&mut self, path: &Text, text: Text, append: bool) -> Result<()> {
        self.budget.spend(4 * (path.weight() + self.state.directory.weight()))?;
        match path.as_str() {
            "/dev/null" | "/dev/stderr" | "/dev/tty" => return Ok(()),
            "/dev/stdout" => return self.print(&text),
            _ => {}
        }
        let mut content = if append { self.read(path)?.unwrap_or_default() } else { Text::default() };
        self.budget.append(&mut content, &text)?;
        let path = self.restore(path);
        self.state.files.insert(path, Rc::new(content));
        Ok(())
    }

    /// Makes a file's content unknown, and whether it is there.
    pub(crate) fn spoil(&mut self, path: &Text, cause: Arc<Unknown>) -> Result<()> {
        self.write(path, Text::hole(cause), false)
    }

    /// A removed file keeps its text in [`crate::Evaluation::written`], since a job may have read it before.
    pub(crate) fn remove_file(&mut self, path: &Text) -> Result<()> {
        self.budget.spend(self.state.weight() + 4 * path.weight())?;
        let absolute = self.absolute(path);
        let is_within = |inner: &&Rc<str>| Path::new(&***inner).starts_with(absolute.as_str());
        let gone: Vec<_> = self.state.files.keys().filter(is_within).cloned().collect();
        self.state.directories.retain(|directory| !is_within(&directory));
        if self.on_disk(path).is_some() || self.is_directory(path) {
            self.state.removed.insert(absolute.as_str().into());
        }
        self.state.removed.extend(gone);
        Ok(())
    }
}
