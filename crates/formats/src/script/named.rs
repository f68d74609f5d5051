//! Opens the files that a command or a configuration names: what the script wrote, or else what is on disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pipeplan_job::{Document, Entry, Gap, Refusal, Source, Value};
use pipeplan_shell::{Evaluation, Launch, flags};

use super::command::gap;
use super::disk::Disk;
use crate::reading::Reading;
use crate::text::{MAX_FILE_BYTES, Text, load};

/// What a script tells of the files that its job will find.
pub(crate) struct Written {
    script: PathBuf,
    /// The word that follows each flag, since an entry does not keep a path with an unknown part.
    words: BTreeMap<String, String>,
    texts: BTreeMap<String, pipeplan_shell::Text>,
    paths: BTreeMap<String, PathBuf>,
    disk: Disk,
}

impl Written {
    pub(super) fn new(script: &Path, launch: &Launch, evaluation: &Evaluation, disk: Disk) -> Self {
        let flags = [crate::launchers::options(launch), flags(&launch.arguments)].concat();
        let certain = flags.iter().filter(|flag| flag.name.known().is_some());
        let values = certain.filter_map(|flag| Some((flag.name.as_str(), flag.values.first()?)));
        let exported = launch.environment.iter().map(|(name, value)| (name.as_str(), value));
        let words = values.chain(exported).map(|(name, word)| (name.to_owned(), word.as_str().to_owned()));
        let mut texts = evaluation.written.clone();
        texts.extend(launch.written.clone());
        Self { script: script.to_owned(), words: words.collect(), texts, paths: launch.found.clone(), disk }
    }

    fn text(&self, word: &str) -> Option<&pipeplan_shell::Text> {
        let end = format!("/{}", word.trim_start_matches("./"));
        self.texts
            .get(word)
            .or_else(|| self.texts.iter().find(|(path, _)| path.ends_with(&end)).map(|(_, text)| text))
    }
}

impl Reading<'_> {
    /// The file whose path is the entry's value, or the gap if it is not here.
    pub(crate) fn named(&self, entry: &Entry) -> Result<Result<Text, Gap>, Refusal> {
        let written = self.written.as_ref();
        let word = match &entry.value {
            Value::Unknown(_) => written.and_then(|written| written.words.get(&entry.key)).cloned(),
            value => Some(value.to_string()),
        };
        let word = word.unwrap_or_default();
        if let Some((written, text)) = written.and_then(|written| Some((written, written.text(&word)?))) {
            return Ok(Expanded::text(&word, text, &written.disk));
        }
        if let Value::Unknown(gap) = &entry.value {
            return Ok(Err(gap.clone()));
        }
        let naming = entry.span.as_ref().map(|span| Path::new(span.source().name()));
        let beside = naming.into_iter().chain(written.map(|written| written.script.as_path()));
        let found = written.and_then(|written| written.paths.get(&word)).cloned();
        let mut candidates = found
            .into_iter()
            .chain([PathBuf::from(&word)])
            .chain(beside.map(|file| file.with_file_name(&word)));
        match candidates.find(|path| self.files.is_file(path)) {
            Some(path) => load(self.files, &path, MAX_FILE_BYTES).map(Ok),
            None => Ok(Err(Gap::new(
                format!("`{word}`, which {} names, is not here", entry.key),
                "that file as an argument",
            ))),
        }
    }
}

/// The origins of a file that a script wrote.
pub(crate) struct Expanded {
    text: pipeplan_shell::Text,
    disk: Disk,
}

impl Expanded {
    fn text(name: &str, text: &pipeplan_shell::Text, disk: &Disk) -> Result<Text, Gap> {
        let mut content = text.as_str().to_owned();
        // A digit is a value in every format, inside a string or outside, and blanks keep the offsets.
        for (range, unknown) in text.holes() {
            if content.trim().len() == range.len() {
                return Err(gap(name, unknown));
            }
            content.replace_range(range.clone(), &format!("1{}", " ".repeat(range.len() - 1)));
        }
        let expanded = Some(Self { text: text.clone(), disk: disk.clone() });
        Ok(Text {
            source: Source::new(name, content),
            has_bom: false,
            is_utf16: false,
            is_malformed: false,
            expanded,
        })
    }
}

impl Text {
    /// Why a file that a script wrote may differ from this text, so that a syntax error in it proves nothing.
    pub(crate) fn gap(&self) -> Option<Gap> {
        Some(gap(self.source.name(), self.expanded.as_ref()?.text.unknown()?))
    }

    /// For a file that a script wrote: points the entries at the script, and marks the values that are unknown.
    pub(crate) fn place(&self, document: &mut Document) {
        let Some(Expanded { text, disk }) = &self.expanded else { return };
        for entry in &mut document.entries {
            let Some(span) = &entry.span else { continue };
            // The digit that stands for an unknown part ends inside that part's first character.
            let end = (span.bytes().end..=text.as_str().len()).find(|&at| text.as_str().is_char_boundary(at));
            let part = text.slice(span.bytes().start..end.unwrap_or(0));
            if let Some(unknown) = part.unknown().filter(|_| entry.value != Value::Table) {
                entry.value = Value::Unknown(gap(&entry.key, unknown));
            }
            entry.assigned = disk.span(part.assigned());
            entry.span = disk.span(part.span()).or(entry.span.take());
        }
        document.span = disk.span(text.slice(0..1).span()).or(document.span.take());
    }
}
