//! The way to the user's files.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// Opens files, from a disk or from anywhere else.
pub trait Files: Sync {
    /// A file's bytes from its start. A file may be opened several times.
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>>;

    /// What a folder holds. `None` if the path is not a folder.
    fn list(&self, path: &Path) -> Option<Vec<PathBuf>>;
}
