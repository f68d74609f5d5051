//! The one place where bytes become text.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use pipeplan_diagnostics::{Refusal, Source};

use crate::Files;

/// The size of the largest configuration, script or scenario that is read.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

/// How a file was saved. pipeplan reads them all alike, and some frameworks' loaders do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Plain UTF-8.
    Utf8,
    /// UTF-8 after a byte order mark.
    Utf8WithMark,
    /// UTF-16.
    Utf16,
    /// Something else, whose foreign bytes are replaced.
    Other,
}

pub(crate) fn decode(files: &Files, path: &Path, limit: u64) -> Result<(Arc<Source>, Encoding), Refusal> {
    let name = path.display();
    let bytes = files
        .read(path, limit)
        .map_err(|error| Refusal::new(format!("cannot read {name}: {error}")))?
        .ok_or_else(|| Refusal::new(format!("{name} is larger than the limit of {} MiB", limit >> 20)))?;
    let (text, found, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    let encoding = match found == encoding_rs::UTF_8 {
        false => Encoding::Utf16,
        true if is_malformed => Encoding::Other,
        true if text.len() < bytes.len() => Encoding::Utf8WithMark,
        true => Encoding::Utf8,
    };
    Ok((Source::new(name.to_string(), text), encoding))
}

/// The text of a plain or gzipped file that is too large to hold, as UTF-8. Foreign bytes pass through.
pub fn stream(files: &Files, path: &Path) -> io::Result<impl Read + use<>> {
    // Looking into a pipe would use it up, and such a file is read more than once.
    if !files.is_file(path) {
        return Err(io::Error::other("it is missing, or not a regular file"));
    }
    let mut file = BufReader::new(files.open(path)?);
    let is_zipped = file.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let bytes: Box<dyn Read> = if is_zipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}
