//! The state of reading one job, and the way to the files that it names.

use std::path::{Path, PathBuf};

use pipeplan_diagnostics::{Entry, Missing, Refusal, Value};
use pipeplan_job::Key;
use pipeplan_syntax::args::Word;
use pipeplan_syntax::{Expanded, Files, MAX_FILE_BYTES, Text, load};

use super::written::Written;
use crate::launchers::Start;
use crate::{Documents, Framework, Inputs};

/// A job in the making.
pub(crate) struct Reading<'i> {
    pub(crate) inputs: &'i Inputs,
    pub(crate) files: &'i Files,
    /// Which of a script's jobs is meant, if one was picked.
    pub(crate) launch: Option<usize>,
    /// Holds the flags from the start, and the target that they name.
    pub(crate) docs: Documents,
    /// The Python file, module or executable that a script starts.
    pub(crate) program: Option<Entry>,
    pub(crate) written: Option<Written>,
    /// How the script starts it.
    pub(crate) start: Option<Start>,
    /// A Python file that was given, which is followed once the environment is known.
    pub(crate) python: Option<Text>,
    /// The words after `--` that no script has taken.
    pub(crate) args: &'i [String],
    /// The words of the training command, and those after `--`.
    pub(crate) words: Vec<Word>,
    /// A front end's files, which are composed once the environment is known.
    pub(crate) configurations: Vec<Text>,
}

impl Reading<'_> {
    /// Notes the framework that a file is for, unless one is named or detected already.
    pub(crate) fn detect(&mut self, framework: &'static Framework) {
        self.docs.target.get_or_insert(framework.into());
    }

    /// Whether nothing but a launcher or a guess from flags speaks for any framework so far.
    pub(crate) fn is_undecided(&self) -> bool {
        self.docs.stated(Key::Framework).is_none()
            && self.docs.target.is_none_or(|target| target.framework.runs_any_program)
    }

    /// Makes the job a front end's, whatever was guessed before.
    pub(crate) fn decide(&mut self, framework: &'static Framework) {
        if !self.docs.is_for(framework) {
            self.docs.target = Some(framework.into());
        }
    }

    /// Whether a flag or a scenario names this framework.
    pub(crate) fn names(&self, framework: &Framework) -> bool {
        self.docs.stated(Key::Framework).is_some() && self.docs.is_for(framework)
    }

    /// Keeps a Python file for [`FrontEnd::follow`](crate::front_end::FrontEnd::follow), if the job is this
    /// framework's and has none yet. Says whether it did.
    pub(crate) fn keep_python(&mut self, framework: &Framework, text: &Text) -> bool {
        let is_wanted = self.docs.is_for(framework) && self.python.is_none();
        self.python = self.python.take().or_else(|| is_wanted.then(|| text.clone()));
        is_wanted
    }

    /// The file whose path is the entry's value, or the gap if it is not here.
    pub(crate) fn named(&self, entry: &Entry) -> Result<Result<Text, Missing>, Refusal> {
        let written = self.written.as_ref();
        let word = match &entry.value {
            Value::Unknown(_) => written.and_then(|written| written.words.get(&entry.key)).cloned(),
            value => Some(value.to_string()),
        };
        let word = word.unwrap_or_default();
        if let Some((written, text)) = written.and_then(|written| Some((written, written.text(&word)?))) {
            return Ok(Expanded::text(&word, text, &written.files));
        }
        if let Value::Unknown(missing) = &entry.value {
            return Ok(Err(missing.clone()));
        }
        let naming = entry.span.as_ref().map(|span| Path::new(span.source().name()));
        let beside = naming.into_iter().chain(written.map(|written| written.script.as_path()));
        let found = written.and_then(|written| written.paths.get(&word)).cloned();
        let mut candidates = found
            .into_iter()
            .chain([PathBuf::from(&word)])
            .chain(beside.map(|file| file.with_file_name(&word)))
            .chain(std::iter::once_with(|| self.in_project(&word)).flatten());
        match candidates.find(|path| self.files.is_file(path)) {
            Some(path) => load(self.files, &path, MAX_FILE_BYTES).map(Ok),
            None => Ok(Err(Missing::new(
                format!("`{word}`, which {} names and which is not here", entry.key),
                "that file as an argument",
            ))),
        }
    }
}
