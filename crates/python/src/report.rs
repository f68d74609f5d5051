//! The result of any verb, for the Python classes to wrap.

use std::any::Any;
use std::path::{Path, PathBuf};

use pipeplan_api::{self as api, Export, Optimization, OutputFile, Refusal, Simulation};
use pyo3::prelude::*;

use crate::errors::{plain, raise};
use crate::inputs::ViewRequest;
use crate::patch::Patch;

#[pyclass(frozen, module = "pipeplan._native")]
pub(crate) struct Report(Box<dyn api::Report>);

impl Report {
    pub(crate) fn new(report: impl api::Report) -> Self {
        Self(Box::new(report))
    }

    fn simulation(&self) -> Option<&Simulation> {
        let report: &dyn Any = &*self.0;
        report.downcast_ref().or_else(|| Some(&report.downcast_ref::<Optimization>()?.simulation))
    }
}

fn made(bytes: Result<Option<Vec<u8>>, Refusal>) -> PyResult<Vec<u8>> {
    bytes.map_err(raise)?.ok_or_else(|| raise(Refusal::new("the job has no schedule that runs")))
}

#[pymethods]
impl Report {
    fn json(&self) -> PyResult<String> {
        self.0.json().map_err(raise)
    }

    fn text(&self) -> String {
        plain(&self.0.text())
    }

    fn spans(&self) -> PyResult<String> {
        let spans = self.simulation().map_or(Ok(vec![]), Simulation::spans).map_err(raise)?;
        serde_json::to_string(&spans).map_err(|error| raise(Refusal::new(error.to_string())))
    }

    /// The edits of a fix, or of a plan's layout of this number.
    fn patch(&self, layout: usize) -> PyResult<Patch> {
        self.0.edits(layout).map(Patch).map_err(raise)
    }

    /// The bytes of a file with this name.
    fn render(&self, py: Python<'_>, name: &str, view: ViewRequest) -> PyResult<Vec<u8>> {
        let (export, view) = (Export::of_path(Path::new(name)).map_err(raise)?, view.convert()?);
        made(py.detach(|| self.0.file(export, &view)))
    }

    fn save(&self, py: Python<'_>, path: PathBuf, view: ViewRequest) -> PyResult<()> {
        let file = OutputFile::new(path).map_err(raise)?;
        let view = view.convert()?;
        file.write(&made(py.detach(|| self.0.content(&file, &view)))?).map_err(raise)
    }
}
