//! What every verb does around its own work: it reads the inputs, and keeps what no output may touch or repeat.

use std::cell::LazyCell;

use pipeplan_diagnostics::Refusal;
use pipeplan_frameworks::{Documents, Inputs, Reader};
use pipeplan_report::Sources;

use crate::rules::rules;

/// A misspelt `--deny` would let through what it was meant to stop.
fn refuse_unknown_rules(docs: &Documents) -> Result<(), Refusal> {
    let book = LazyCell::new(rules);
    let mut ids = docs.inputs.iter().flat_map(|inputs| inputs.levels.rules());
    ids.try_for_each(|id| book.explain(id).map(drop))
}

/// Reads the job and hands it to `verb`. A refusal comes back without secrets.
pub(crate) fn answer<R>(
    inputs: &Inputs,
    verb: impl FnOnce(&Documents, &Reader<'_>) -> Result<R, Refusal>,
) -> Result<(R, Sources), Refusal> {
    let reader = Reader::new(inputs);
    let docs = reader.job(inputs.launch);
    let result = docs.as_ref().map_err(Refusal::clone).and_then(|docs| {
        refuse_unknown_rules(docs)?;
        verb(docs, &reader)
    });
    let secrets = reader.secrets(docs.as_ref().ok());
    match result {
        Ok(result) => {
            let (first, files) = (inputs.files.first().cloned(), reader.files().clone());
            Ok((result, Sources { first, paths: files.inputs(), secrets, files }))
        }
        Err(mut refusal) => {
            for text in refusal.help.iter_mut().chain([&mut refusal.message]) {
                *text = secrets.hide(std::mem::take(text));
            }
            Err(refusal)
        }
    }
}
