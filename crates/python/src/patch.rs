//! Edited files, for Python.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pipeplan_api as api;
use pyo3::prelude::*;

use crate::errors::raise;

/// Edited files that have passed their check. Nothing is written until `write`.
#[pyclass(frozen, module = "pipeplan")]
pub(crate) struct Patch(pub(crate) api::Patch);

#[pymethods]
impl Patch {
    /// The whole new text of each file that changes.
    #[getter]
    fn texts(&self) -> BTreeMap<PathBuf, &str> {
        self.0.files.iter().map(|file| (file.path.clone(), &*file.after)).collect()
    }

    /// A unified diff, as `--diff` prints it.
    fn diff(&self) -> PyResult<String> {
        self.0.diff().map_err(raise)
    }

    /// Replaces every file, or none.
    fn write(&self) -> PyResult<()> {
        self.0.write().map_err(raise)
    }

    fn __bool__(&self) -> bool {
        !self.0.files.is_empty()
    }
}
