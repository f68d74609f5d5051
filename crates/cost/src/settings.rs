//! Reads a job's facts, and says why no prediction can be made from them.

use std::fmt;

use pipeplan_diagnostics::{Missing, Refusal};
use pipeplan_job::{Field, MAX_COUNT};

/// Why there is no prediction.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// A value is not known.
    Unknown(Missing),
    /// A value makes no sense.
    Refused(Refusal),
}

impl From<Missing> for Error {
    fn from(missing: Missing) -> Self {
        Self::Unknown(missing)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Unknown(missing) => Refusal::new(format!("a prediction needs {}", missing.what))
                .help((!missing.is_after_error()).then(|| format!("give {}", missing.supply))),
            Error::Refused(refusal) => refusal,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Refusal::from(self.clone()).fmt(f)
    }
}

impl std::error::Error for Error {}

/// A size that the job must have.
pub(crate) fn size(field: &Field<u64>) -> Result<u32, Error> {
    u32::try_from(field.need()?.value)
        .map_err(|_| refuse(field, &format!("is above the limit of {MAX_COUNT}")))
}

/// A size with a default, which it takes only if nothing speaks of it.
pub(crate) fn size_or(field: &Field<u64>, default: u32) -> Result<u32, Error> {
    if field.is_mentioned() { size(field) } else { Ok(default) }
}

/// A refusal that starts with the key and its value.
pub(crate) fn refuse(field: &Field<u64>, problem: &str) -> Error {
    match field.need() {
        Ok(setting) => Refusal::new(format!("{setting} {problem}")).at(&setting.origin.span).into(),
        Err(_) => Refusal::new(format!("{} {problem}", field.key().name())).into(),
    }
}
