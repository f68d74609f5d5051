//! The result of `check --fix`.

use pipeplan_job::Finding;
use serde::Serialize;

use crate::{Check, Patch};

/// A job whose errors have all been fixed in a copy of its files, or else the job as it is.
#[derive(Clone, Debug, Serialize)]
pub struct Fixed {
    /// The verdict on the edited files.
    #[serde(flatten)]
    pub check: Check,
    /// The errors that were fixed, in turn, each with the one fix that was made.
    pub fixed: Vec<Finding>,
    /// Why nothing is changed though the job has an error.
    pub unfixed: Option<String>,
    /// The edited files.
    #[serde(skip)]
    pub patch: Patch,
}
