//! Loads a file as text.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use pipeplan_diagnostics::{Document, Flaw, FlawKind, Missing, Refusal, Source, Value};

use crate::decode::decode;
use crate::script_words::missing;
use crate::{Encoding, Files, ScriptFiles};

/// A file's text, with what a framework's own loader might stumble on.
#[derive(Clone)]
pub struct Text {
    /// The text, under its path.
    pub source: Arc<Source>,
    /// How it was saved.
    pub encoding: Encoding,
    /// Where its parts come from, if a script wrote it.
    pub expanded: Option<Expanded>,
}

/// Reads a file of at most `limit` bytes.
pub fn load(files: &Files, path: &Path, limit: u64) -> Result<Text, Refusal> {
    decode(files, path, limit).map(|(source, encoding)| Text { source, encoding, expanded: None })
}

impl Text {
    /// What stops a program that opens the file as UTF-8.
    pub fn encoding_flaw(&self) -> Option<Flaw> {
        let (what, at) = match self.source.text().find(char::REPLACEMENT_CHARACTER) {
            _ if self.encoding == Encoding::Utf16 => ("it is saved as UTF-16", 0..0),
            Some(at) if self.encoding == Encoding::Other => {
                ("it is not UTF-8", at..at + char::REPLACEMENT_CHARACTER.len_utf8())
            }
            _ => return None,
        };
        Some(Flaw::new(FlawKind::Mended, what, self.source.span(at), "save the file as UTF-8"))
    }
}

/// The origins of a file that a script wrote.
#[derive(Clone)]
pub struct Expanded {
    text: pipeplan_shell::Text,
    files: ScriptFiles,
}

impl Expanded {
    /// The file that a script wrote under this name, unless nothing of it is known.
    pub fn text(name: &str, text: &pipeplan_shell::Text, files: &ScriptFiles) -> Result<Text, Missing> {
        let mut content = text.as_str().to_owned();
        // A digit is a value in every format, inside a string or outside, and blanks keep the offsets.
        for (range, unknown) in text.holes() {
            if content.trim().len() == range.len() {
                return Err(missing(name, unknown));
            }
            content.replace_range(range.clone(), &format!("1{}", " ".repeat(range.len() - 1)));
        }
        let expanded = Some(Self { text: text.clone(), files: files.clone() });
        Ok(Text { source: Source::new(name, content), encoding: Encoding::Utf8, expanded })
    }
}

impl Text {
    /// Why a file that a script wrote may differ from this text, so that a syntax error in it proves nothing.
    pub fn missing(&self) -> Option<Missing> {
        Some(missing(self.source.name(), self.expanded.as_ref()?.text.unknown()?))
    }

    /// For a file that a script wrote: points the entries at the script, and marks the values that are unknown.
    pub fn place(&self, document: &mut Document) {
        let Some(Expanded { text, files }) = &self.expanded else { return };
        for entry in &mut document.entries {
            let Some(span) = &entry.span else { continue };
            // The digit that stands for an unknown part ends inside that part's first character.
            let end = (span.bytes().end..=text.as_str().len()).find(|&at| text.as_str().is_char_boundary(at));
            let part = text.slice(span.bytes().start..end.unwrap_or(0));
            if let Some(unknown) = part.unknown().filter(|_| entry.value != Value::Table) {
                entry.value = Value::Unknown(missing(&entry.key, unknown));
            }
            entry.assigned = files.span(part.assigned());
            entry.span = files.span(part.span()).or(entry.span.take());
        }
        document.span = files.span(text.slice(0..1).span()).or(document.span.take());
    }
}

/// The first of each thing that copying from a web page leaves behind, with its name.
pub fn pasted(text: &str) -> impl Iterator<Item = (Range<usize>, &'static str)> {
    let leftovers =
        [("```", "a Markdown fence"), ("\u{a0}", "a no-break space"), ("\u{201c}", "a typographic quote")];
    leftovers
        .into_iter()
        .filter_map(|(leftover, name)| text.find(leftover).map(|at| (at..at + leftover.len(), name)))
}
