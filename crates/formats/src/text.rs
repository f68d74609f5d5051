//! Loads a file as text.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use pipeplan_job::{Flaw, FlawKind, Refusal, Source};

use crate::Files;

/// The size of the largest configuration, script or scenario that is read.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

/// A file's text, with what a framework's own loader might stumble on.
pub(crate) struct Text {
    pub(crate) source: Arc<Source>,
    /// Whether it starts with a byte order mark, which `source` no longer has.
    pub(crate) has_bom: bool,
    pub(crate) is_utf16: bool,
    /// Whether some of its bytes are no UTF-8.
    pub(crate) is_malformed: bool,
    /// Where its parts come from, if a script wrote it.
    pub(crate) expanded: Option<crate::script::Expanded>,
}

pub(crate) fn load(files: &Files, path: &Path, limit: u64) -> Result<Text, Refusal> {
    let name = path.display();
    let bytes = files
        .read(path, limit)
        .map_err(|error| Refusal::new(format!("cannot read {name}: {error}")))?
        .ok_or_else(|| Refusal::new(format!("{name} is larger than the limit of {} MiB", limit >> 20)))?;
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    let has_bom = encoding_rs::Encoding::for_bom(&bytes).is_some();
    Ok(Text {
        source: Source::new(name.to_string(), text),
        has_bom,
        is_utf16: encoding != encoding_rs::UTF_8,
        is_malformed,
        expanded: None,
    })
}

impl Text {
    /// What stops a program that opens the file as UTF-8.
    pub(crate) fn encoding_flaw(&self) -> Option<Flaw> {
        let (what, at) = match self.source.text().find(char::REPLACEMENT_CHARACTER) {
            _ if self.is_utf16 => ("it is saved as UTF-16", 0..0),
            Some(at) if self.is_malformed => {
                ("it is not UTF-8", at..at + char::REPLACEMENT_CHARACTER.len_utf8())
            }
            _ => return None,
        };
        Some(Flaw::new(FlawKind::Mended, what, self.source.span(at), "save the file as UTF-8"))
    }
}

/// The first of each thing that copying from a web page leaves behind, with its name.
pub(crate) fn pasted(text: &str) -> impl Iterator<Item = (Range<usize>, &'static str)> {
    let leftovers =
        [("```", "a Markdown fence"), ("\u{a0}", "a no-break space"), ("\u{201c}", "a typographic quote")];
    leftovers
        .into_iter()
        .filter_map(|(leftover, name)| text.find(leftover).map(|at| (at..at + leftover.len(), name)))
}
