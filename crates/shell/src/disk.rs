//! The files that a script may read, as the caller supplies them.

use std::path::Path;

/// The content of a file.
#[derive(Clone, Debug)]
pub struct File {
    /// The caller's number for it, which spans carry.
    pub id: usize,
    /// The text. Carriage returns are skipped.
    pub text: String,
}

/// Read-only access to the disk. A path is absolute, or relative to the script's starting directory.
pub trait Files {
    /// The file, if it is a readable text file.
    fn read(&mut self, path: &Path) -> Option<File>;
    /// Whether there is a plain file.
    fn exists(&mut self, path: &Path) -> bool;
    /// Whether there is a directory.
    fn is_directory(&mut self, _path: &Path) -> bool {
        false
    }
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
