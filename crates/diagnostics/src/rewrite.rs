//! A fix or a plan as edits of the user's own text.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Serialize, Serializer};

/// The edits of text that make a fix or a plan. The edited text has been read again, and is the job that was promised.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Rewrite {
    /// The edits, as they are shown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub text_edits: Vec<TextEdit>,
    /// Why pipeplan cannot make the whole change itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
    /// The files that change. None, if there is an obstacle.
    #[serde(skip)]
    pub files: Vec<EditedFile>,
    /// The files that change if the only obstacle is pipeplan's own command line, for a shell that can edit that too.
    #[serde(skip)]
    pub beside_flags: Vec<EditedFile>,
}

impl Rewrite {
    /// No edits, for this reason.
    pub fn blocked(obstacle: Obstacle) -> Self {
        Self { obstacle: Some(obstacle), ..Self::default() }
    }

    /// Leaves the change to the user, for this reason.
    pub fn block(&mut self, obstacle: Obstacle) {
        (self.obstacle, self.files, self.beside_flags) = (Some(obstacle), vec![], vec![]);
    }

    /// The same, where the reason is that some of the change is to pipeplan's own flags.
    pub fn need_flags(&mut self, obstacle: Obstacle) {
        (self.obstacle, self.beside_flags) = (Some(obstacle), std::mem::take(&mut self.files));
    }
}

/// One place that changes. Secrets are masked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TextEdit {
    /// The setting that it is made for.
    pub key: String,
    /// The file.
    pub file: String,
    /// The line before any edit, from 1.
    pub line: usize,
    /// How the place reads afterwards; none if it is removed.
    pub text: Option<String>,
    /// The text that goes; none if the edit only adds.
    pub was: Option<String>,
}

impl fmt::Display for TextEdit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: ", self.file, self.line)?;
        match (&self.text, &self.was) {
            (Some(text), Some(was)) => write!(f, "{text} (was {was})"),
            (Some(text), None) => write!(f, "add {text}"),
            (None, was) => write!(f, "remove {}", was.as_deref().unwrap_or_default()),
        }
    }
}

/// A whole file before and after its edits. It holds whatever secrets the file does.
#[derive(Clone, PartialEq, Eq)]
pub struct EditedFile {
    /// The path that the user or their script gave.
    pub name: String,
    /// The absolute path, without links.
    pub path: PathBuf,
    /// The text as it was read, with its byte order mark if it has one.
    pub before: Arc<str>,
    /// The text to write.
    pub after: Arc<str>,
}

impl fmt::Debug for EditedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Why a change is left to the user.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Obstacle {
    /// This setting is on pipeplan's own command line, or no file has a word for it.
    NotInAFile(String),
    /// A script is given this setting's value, or works it out when it runs.
    Input(String),
    /// No edit changes this setting and nothing else.
    NoPlace(String),
    /// The launcher cannot be told to start this many processes.
    Gpus(u64),
    /// This file is not one of the project's.
    Outside(String),
    /// This file would lose characters.
    Encoding(String),
    /// The edit would break the script's job of this number.
    OtherJob(usize),
    /// The edited text is not the job that was promised.
    AnotherJob,
    /// The files take too long to read again for each edit.
    TooLarge,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotInAFile(key) => write!(f, "{key} is not set in a file"),
            Self::Input(key) => {
                write!(f, "{key} comes from the script's arguments or its environment")
            }
            Self::NoPlace(key) => write!(f, "pipeplan found no edit that changes {key} and nothing else"),
            Self::Gpus(count) => write!(f, "pipeplan found no edit that starts the job on {count} GPUs"),
            Self::Outside(file) => write!(f, "{file} is outside the working directory, and was not named"),
            Self::Encoding(file) => write!(f, "{file} is not saved as UTF-8"),
            Self::OtherJob(number) => write!(f, "the edit would break the script's job {number}"),
            Self::AnotherJob => f.write_str("the edited files would run another job"),
            Self::TooLarge => f.write_str("the files are too large to check each edit"),
        }
    }
}

impl Serialize for Obstacle {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
