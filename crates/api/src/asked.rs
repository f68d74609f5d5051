//! What every verb does around its own work: it reads the inputs, and keeps what no output may touch or repeat.

use pipeplan_diagnostics::Refusal;
use pipeplan_frameworks::{Documents, Inputs, Reader};
use pipeplan_report::Sources;

/// Reads the job and hands it to `verb`. A refusal comes back without secrets.
pub(crate) fn answer<R>(
    inputs: &Inputs,
    verb: impl FnOnce(&Documents, &Reader<'_>) -> Result<R, Refusal>,
) -> Result<(R, Sources), Refusal> {
    let reader = Reader::new(inputs);
    let docs = reader.job(inputs.launch);
    let result = docs.as_ref().map_err(Refusal::clone).and_then(|docs| verb(docs, &reader));
    let secrets = reader.secrets(docs.as_ref().ok());
    match result {
        Ok(result) => {
            Ok((result, Sources { paths: reader.files().inputs(), secrets, files: reader.files().clone() }))
        }
        Err(mut refusal) => {
            for text in refusal.help.iter_mut().chain([&mut refusal.message]) {
                *text = secrets.hide(std::mem::take(text));
            }
            Err(refusal)
        }
    }
}
