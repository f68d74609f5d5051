//! Writes a file whole or not at all.

use std::io;
use std::path::Path;

use pipeplan_diagnostics::{EditedFile, Refusal};

/// Fails if the file could not be written, and leaves it as it is.
pub fn try_writing(path: &Path) -> Result<(), Refusal> {
    replace(path, None).map_err(|error| refusal(path, &error))
}

/// Replaces the file in one step.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<(), Refusal> {
    replace(path, Some(bytes)).map_err(|error| refusal(path, &error))
}

/// Gives files their edited texts: all of them, or none. Each must still be as it was read.
pub fn replace_all(files: &[EditedFile]) -> Result<(), Refusal> {
    for EditedFile { name, path, before, .. } in files {
        let refuse = |cause| Err(Refusal::new(format!("cannot write {name}: {cause}")));
        if !path.is_file() {
            return refuse("it is not a regular file");
        }
        if std::fs::read(path).map_err(|error| refusal(path, &error))? != before.as_bytes() {
            return refuse("it has changed since pipeplan read it");
        }
        try_writing(path)?;
    }
    for (index, file) in files.iter().enumerate() {
        if let Err(refusal) = write_whole(&file.path, file.after.as_bytes()) {
            files[..index].iter().try_for_each(|done| write_whole(&done.path, done.before.as_bytes()))?;
            return Err(refusal);
        }
    }
    Ok(())
}

/// Opens a draft, and with `bytes` puts it in the place of the real file, which a link may point to. On Linux the draft
/// has no name until then, so that nothing is left behind however the process ends.
#[cfg(not(target_arch = "wasm32"))]
fn replace(path: &Path, bytes: Option<&[u8]>) -> io::Result<()> {
    let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut draft = match target.metadata() {
        Ok(held) if held.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(held) if held.permissions().readonly() => Err(io::ErrorKind::PermissionDenied.into()),
        _ => atomic_write_file::AtomicWriteFile::open(target),
    }?;
    bytes.map_or(Ok(()), |bytes| io::Write::write_all(&mut draft, bytes).and_then(|()| draft.commit()))
}

/// A browser has no disk.
#[cfg(target_arch = "wasm32")]
fn replace(_: &Path, _: Option<&[u8]>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

fn refusal(path: &Path, error: &io::Error) -> Refusal {
    let cause = match error.kind() {
        io::ErrorKind::NotFound => "its folder does not exist".to_owned(),
        kind => kind.to_string(),
    };
    Refusal::new(format!("cannot write {}: {cause}", path.display()))
}
