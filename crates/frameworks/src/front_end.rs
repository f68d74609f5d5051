//! A front end is what users launch. It knows its own commands and files, and which engine judges them.

use pipeplan_diagnostics::Refusal;
use pipeplan_syntax::Text;

use crate::engine::Engine;
use crate::read::command::Command;
use crate::read::reading::Reading;
use crate::{Documents, Framework};

pub(crate) trait FrontEnd: Sync {
    fn framework(&self) -> &'static Framework;

    fn engine(&'static self) -> &'static dyn Engine;

    /// Whether these documents are for it to judge.
    fn judges(&self, docs: &Documents) -> bool {
        docs.is_for(self.framework())
    }

    /// Whether a script's command starts it.
    fn is_started_by(&self, _command: &Command<'_>) -> bool {
        false
    }

    /// Reads a file that the user gave, and says whether it was its own.
    fn read(&self, _reading: &mut Reading<'_>, _text: &Text, _kind: FileKind) -> Result<bool, Refusal> {
        Ok(false)
    }

    /// Claims the job, if its documents together show that it is this front end's.
    fn claim(&self, _reading: &mut Reading<'_>) {}

    /// Reads the files that its job's arguments and configurations name.
    fn follow(&self, _reading: &mut Reading<'_>) -> Result<(), Refusal> {
        Ok(())
    }
}

/// What a file's name or its start says about its syntax.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    Json,
    Yaml,
    Toml,
    Python,
    Other,
}
