//! What every result document can do.

use pipeplan_job::{Finding, Refusal};
use serde::Serialize;

use crate::evaluate::refuse;
use crate::{Export, View};

/// The result of a verb. It serialises to the document that `--format json` prints.
pub trait Report: Serialize {
    /// Whether the job runs: exit status 0 rather than 1.
    fn valid(&self) -> bool {
        true
    }

    /// Its findings.
    fn findings(&self) -> Vec<&Finding> {
        vec![]
    }

    /// The report for a terminal, with ANSI styles.
    fn text(&self) -> String;

    /// A file in a format other than JSON; none if the job's errors leave nothing to put in it.
    #[doc(hidden)]
    fn export(&self, export: Export, _view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        Err(export.refuse("this list"))
    }

    /// The JSON document.
    fn json(&self) -> Result<String, Refusal> {
        Ok(serde_json::to_string_pretty(self).map_err(refuse)? + "\n")
    }

    /// The bytes of a file; none if the job's errors leave nothing to put in it.
    fn file(&self, export: Export, view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        match export {
            Export::Json => Ok(Some(self.json()?.into_bytes())),
            _ => self.export(export, view),
        }
    }
}
