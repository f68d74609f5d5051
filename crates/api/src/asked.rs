//! What every verb does around its own work: it reads the inputs, and keeps what no output may touch or repeat.

use std::path::PathBuf;

use pipeplan_formats::{Inputs, Reader};
use pipeplan_job::{Job, Refusal, Secrets};

/// What a result was made from.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) secrets: Secrets,
}

/// Reads the job and hands it to `verb`. A refusal comes back without secrets.
pub(crate) fn answer<R>(
    inputs: &Inputs,
    verb: impl FnOnce(&Job, &Reader<'_>) -> Result<R, Refusal>,
) -> Result<(R, Sources), Refusal> {
    let reader = Reader::new(inputs);
    let job = reader.job(inputs.launch);
    let result = job.as_ref().map_err(Refusal::clone).and_then(|job| verb(job, &reader));
    let secrets = reader.secrets(job.as_ref().ok());
    match result {
        Ok(result) => Ok((result, Sources { paths: reader.files().inputs(), secrets })),
        Err(mut refusal) => {
            for text in refusal.help.iter_mut().chain([&mut refusal.message]) {
                *text = secrets.hide(std::mem::take(text));
            }
            Err(refusal)
        }
    }
}
