//! The native half of the Python package: it converts arguments and calls the verbs.

mod errors;
mod inputs;
mod patch;
mod report;
mod waiting;

use std::ffi::OsString;

use pipeplan_api::{self as api, Key, Refusal};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use errors::raise;
use inputs::Request;
use patch::Patch;
use report::Report;

/// Calls a verb.
#[pyfunction]
fn call(py: Python<'_>, verb: &str, request: Request<'_>) -> PyResult<Report> {
    let (inputs, options) = request.convert()?;
    let verb: fn(&api::Inputs, &api::Options) -> Result<Report, Refusal> = match verb {
        "check" => |inputs, _| api::check(inputs).map(Report::new),
        "fix" => |inputs, _| api::fix(inputs).map(Report::new),
        "simulate" => |inputs, options| api::simulate(inputs, options).map(Report::new),
        "compare" => |inputs, options| api::compare(inputs, options).map(Report::new),
        "optimize" => |inputs, options| api::optimize(inputs, options).map(Report::new),
        "plan" => |inputs, options| api::plan(inputs, options).map(Report::new),
        "calibrate" => |inputs, _| api::calibrate(inputs).map(Report::new),
        _ => return Err(PyValueError::new_err(format!("there is no verb `{verb}`"))),
    };
    waiting::interruptible(py, options, |options| verb(&inputs, options))?.map_err(raise)
}

/// Runs the command line and returns its exit status.
#[pyfunction]
#[pyo3(name = "main")]
fn command_line(py: Python<'_>, args: Vec<OsString>) -> u8 {
    py.detach(|| pipeplan_cli::run(args))
}

/// Each setting's name, the type of its keyword argument and its meaning, from which the stub is made.
#[pyfunction]
fn settings() -> Vec<(&'static str, String, &'static str)> {
    Key::flags().map(|key| (key.name(), inputs::annotation(key.domain()), key.help())).collect()
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<Report>()?;
    module.add_class::<Patch>()?;
    module.add_function(wrap_pyfunction!(settings, module)?)?;
    module.add_function(wrap_pyfunction!(call, module)?)?;
    module.add_function(wrap_pyfunction!(command_line, module)?)
}
