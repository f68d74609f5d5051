//! Loads a file as text.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use pipeplan_job::{Refusal, Source};

/// The size of the largest configuration, script or scenario that is read.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

/// A file's text, with what a framework's own loader might stumble on.
pub(crate) struct Text {
    pub(crate) source: Arc<Source>,
    /// Whether it starts with a byte order mark, which `source` no longer has.
    pub(crate) has_bom: bool,
    pub(crate) is_utf16: bool,
    /// Where its parts come from, if a script wrote it.
    pub(crate) expanded: Option<crate::script::Expanded>,
}

pub(crate) fn load(path: &Path, limit: u64) -> Result<Text, Refusal> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| Refusal::new(format!("cannot read {}: {error}", path.display())))?;
    if bytes.len() as u64 > limit {
        return Err(Refusal::new(format!(
            "{} is larger than the limit of {} MiB",
            path.display(),
            limit >> 20
        )));
    }
    let (text, encoding, _) = encoding_rs::UTF_8.decode(&bytes);
    let has_bom = encoding_rs::Encoding::for_bom(&bytes).is_some();
    Ok(Text {
        source: Source::new(path.display().to_string(), text),
        has_bom,
        is_utf16: encoding != encoding_rs::UTF_8,
        expanded: None,
    })
}

/// The first of each thing that copying from a web page leaves behind, with its name.
pub(crate) fn pasted(text: &str) -> impl Iterator<Item = (Range<usize>, &'static str)> {
    let leftovers =
        [("```", "a Markdown fence"), ("\u{a0}", "a no-break space"), ("\u{201c}", "a typographic quote")];
    leftovers
        .into_iter()
        .filter_map(|(leftover, name)| text.find(leftover).map(|at| (at..at + leftover.len(), name)))
}
