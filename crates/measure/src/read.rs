//! From a user's timelines to the run that they show.

use std::path::PathBuf;

use pipeplan_core::MeasuredRun;
use pipeplan_diagnostics::Refusal;
use pipeplan_job::Finding;
use pipeplan_syntax::Files;

use crate::files::{Format, format};
use crate::recover::recover;
use crate::{spans, trace};

/// The run that wrote these timelines, if there are any, with what was found on the way. `pp` is the job's, if it is stated.
pub fn read(
    files: &Files,
    paths: &[PathBuf],
    pp: Option<u32>,
) -> Result<Option<(MeasuredRun, Vec<Finding>)>, Refusal> {
    let (mut tables, mut traces) = (Vec::new(), Vec::new());
    for path in paths {
        match format(files, path) {
            Some(Format::Spans(separator)) => tables.push((path.as_path(), separator)),
            _ => traces.push(path.as_path()),
        }
    }
    let recording = match (tables.first(), traces.first()) {
        (None, None) => return Ok(None),
        (Some(_), None) => spans::read(files, &tables)?,
        (None, Some(_)) => trace::read(files, &traces, pp)?,
        (Some((table, _)), Some(trace)) => {
            let message =
                format!("{} and {} are two timelines of different kinds", table.display(), trace.display());
            return Err(Refusal::new(message).help("give either the traces or the span tables".to_owned()));
        }
    };
    recover(recording).map(Some)
}
