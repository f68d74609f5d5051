//! What every result document can do.

use std::any::Any;

use pipeplan_diagnostics::{Refusal, refuse};
use pipeplan_evaluate::{Undecided, Verdict};
use pipeplan_job::Finding;
use serde::Serialize;

use crate::{Annotations, Answer, Export, OutputFile, Patch, Sources, View, answers};

/// [`Serialize`], in a form that a trait object can have.
pub trait AsJson {
    /// The JSON before its secrets are hidden.
    fn full_json(&self) -> serde_json::Result<String>;
}

impl<T: Serialize> AsJson for T {
    fn full_json(&self) -> serde_json::Result<String> {
        serde_json::to_string_pretty(self)
    }
}

/// The result of a verb. It serialises to the document that `--format json` prints.
pub trait Report: AsJson + Any + Send + Sync {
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

    /// What it was made from, if it was made from inputs.
    #[doc(hidden)]
    fn sources(&self) -> Option<&Sources> {
        None
    }

    /// The report before its secrets are hidden.
    #[doc(hidden)]
    fn full_text(&self) -> String;

    /// The report for a terminal, with ANSI styles.
    fn text(&self) -> String {
        hidden(self, self.full_text())
    }

    /// The questions that it leaves open.
    fn open_questions(&self) -> &[Undecided] {
        &[]
    }

    /// Its findings, and why pipeplan cannot tell if it cannot, each with its places.
    fn annotated(&self) -> Annotations {
        let open = (self.verdict() == Verdict::CannotTell).then(|| self.open_questions());
        Annotations::of(&self.findings(), open, self.sources().unwrap_or(&Sources::default()))
    }

    /// The same for a pull request on GitHub.
    fn annotations(&self) -> String {
        self.annotated().github()
    }

    /// The edited files that it holds: those of its fixes, or of a plan's layout of this number.
    #[doc(hidden)]
    fn edits(&self, _layout: usize) -> Result<Patch, Refusal> {
        Ok(Patch::default())
    }

    /// The answer before its secrets are hidden.
    #[doc(hidden)]
    fn full_answer(&self) -> Answer {
        answers::of_findings(self.findings())
    }

    /// The report as an interactive page shows it.
    fn answer(&self) -> Answer {
        let mut answer = self.full_answer();
        answer.texts().for_each(|text| *text = hidden(self, std::mem::take(text)));
        answer
    }

    /// A file in a format other than JSON; none if the job's errors leave nothing to put in it.
    #[doc(hidden)]
    fn export(&self, export: Export, _view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        Err(export.refuse("this list"))
    }

    /// The JSON document.
    fn json(&self) -> Result<String, Refusal> {
        Ok(hidden(self, self.full_json().map_err(refuse)? + "\n"))
    }

    /// The bytes of a file; none if the job's errors leave nothing to put in it.
    fn file(&self, export: Export, view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        match export {
            Export::Json => Ok(Some(self.json()?.into_bytes())),
            _ => Ok(self.export(export, view)?.map(|bytes| match String::from_utf8(bytes) {
                Ok(text) => hidden(self, text).into_bytes(),
                Err(picture) => picture.into_bytes(),
            })),
        }
    }

    /// The bytes for this file, as [`file`](Report::file) gives them. Refuses a file that the result was read from.
    fn content(&self, file: &OutputFile, view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        file.refuse_if_among(self.sources().map(|sources| sources.paths.as_slice()).unwrap_or_default())?;
        self.file(file.export(), view)
    }
}

fn hidden(report: &(impl Report + ?Sized), text: String) -> String {
    match report.sources() {
        Some(sources) => sources.secrets.hide(text),
        None => text,
    }
}

/// The JSON document of a refusal. It has the fields that every verb's document has.
pub fn refusal_json(refusal: &Refusal) -> String {
    let Refusal { message, labels, help, .. } = refusal;
    let document = serde_json::json!({
        "format": pipeplan_job::FORMAT,
        "valid": Verdict::CannotTell,
        "findings": [],
        "refusal": { "message": message, "labels": labels, "help": help },
    });
    format!("{document:#}\n")
}
