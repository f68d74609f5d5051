//! From a user's timelines to the order and the costs of a job.

use std::path::PathBuf;
use std::sync::Arc;

use pipeplan_job::{GivenOrder, Job, Key, Refusal};

use crate::files::{Format, format};
use crate::recover::recover;
use crate::{Files, costs, spans, trace};

/// Gives a job the order and the costs of the run that wrote these timelines, if there are any.
pub fn add(job: &mut Job, files: &dyn Files, paths: &[PathBuf]) -> Result<(), Refusal> {
    let (mut tables, mut traces) = (Vec::new(), Vec::new());
    for path in paths {
        match format(files, path) {
            Some(Format::Spans(separator)) => tables.push((path.as_path(), separator)),
            _ => traces.push(path.as_path()),
        }
    }
    let pp = job.stated(Key::Pp).and_then(|(_, entry)| entry.value.to::<u64>()?.try_into().ok());
    let recording = match (tables.first(), traces.first()) {
        (None, None) => return Ok(()),
        (Some(_), None) => spans::read(files, &tables)?,
        (None, Some(_)) => trace::read(files, &traces, pp)?,
        (Some((table, _)), Some(trace)) => {
            let message =
                format!("{} and {} are two timelines of different kinds", table.display(), trace.display());
            return Err(Refusal::new(message).help("give either the traces or the span tables".to_owned()));
        }
    };
    let (run, findings) = recover(recording)?;
    let mut given = GivenOrder::new("traced", Some(run.timeline.schedule().clone()));
    (given.findings, given.is_traced) = (findings, true);
    job.add_order(given);
    costs::imply(job, &run);
    job.measured = Some(Arc::new(run));
    Ok(())
}
