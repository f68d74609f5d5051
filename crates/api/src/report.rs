//! What every result document can do.

use pipeplan_job::{Finding, Refusal};
use serde::Serialize;

use crate::evaluate::refuse;
use crate::{Export, Verdict, View};

/// The result of a verb. It serialises to the document that `--format json` prints.
pub trait Report: Serialize {
    /// The answer, which is the exit status.
    fn verdict(&self) -> Verdict {
        Verdict::Runs
    }

    /// Whether the job is known to run: exit status 0.
    fn valid(&self) -> bool {
        self.verdict() == Verdict::Runs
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

/// The JSON document of a refusal. It has the fields that every verb's document has.
pub fn refusal_json(refusal: &Refusal) -> String {
    let Refusal { message, labels, help, .. } = refusal;
    let document = serde_json::json!({
        "format": pipeplan_formats::FORMAT,
        "valid": Verdict::CannotTell,
        "findings": [],
        "refusal": { "message": message, "labels": labels, "help": help },
    });
    format!("{document:#}\n")
}
