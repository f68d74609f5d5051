//! Writes a file whole or not at all.

use std::io::{self, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use pipeplan_diagnostics::Refusal;

/// Fails if the file could not be written, and leaves it as it is.
pub fn try_writing(path: &Path) -> Result<(), Refusal> {
    draft(path).map(drop).map_err(|error| refusal(path, &error))
}

/// Replaces the file in one step.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<(), Refusal> {
    let write = || {
        let mut draft = draft(path)?;
        draft.write_all(bytes)?;
        draft.commit()
    };
    write().map_err(|error| refusal(path, &error))
}

/// A file that replaces the real one, which a link may point to. On Linux it has no name until then, so that nothing is
/// left behind however the process ends.
fn draft(path: &Path) -> io::Result<AtomicWriteFile> {
    let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    match target.metadata() {
        Ok(held) if held.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(held) if held.permissions().readonly() => Err(io::ErrorKind::PermissionDenied.into()),
        _ => AtomicWriteFile::open(target),
    }
}

fn refusal(path: &Path, error: &io::Error) -> Refusal {
    let cause = match error.kind() {
        io::ErrorKind::NotFound => "its folder does not exist".to_owned(),
        kind => kind.to_string(),
    };
    Refusal::new(format!("cannot write {}: {cause}", path.display()))
}
