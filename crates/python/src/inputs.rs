//! Python's arguments as the verbs' inputs.

use std::path::PathBuf;

use pipeplan_api::{Domain, Inputs, Options, Refusal, Value, View};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyList};

use crate::errors::raise;

/// The attributes of `pipeplan._request.Request`.
#[derive(FromPyObject)]
pub(crate) struct Request<'py> {
    files: Vec<PathBuf>,
    settings: Vec<(String, Bound<'py, PyAny>)>,
    schedules: Vec<(String, Vec<Vec<String>>)>,
    args: Vec<String>,
    env: Vec<(String, String)>,
    launch: Option<usize>,
    allow: Vec<String>,
    deny: Vec<String>,
    actions: bool,
}

impl Request<'_> {
    pub(crate) fn convert(self) -> PyResult<(Inputs, Options)> {
        let mut inputs = Inputs::default();
        (inputs.files, inputs.args, inputs.env, inputs.launch) =
            (self.files, self.args, self.env, self.launch);
        (inputs.levels.allow, inputs.levels.deny) = (self.allow, self.deny);
        for (name, ranks) in self.schedules {
            inputs = inputs.schedule(name, ranks);
        }
        for (name, given) in &self.settings {
            let value = match given.cast::<PyList>() {
                Ok(items) => Value::List(items.iter().map(|item| scalar(&item)).collect::<PyResult<_>>()?),
                Err(_) => scalar(given)?,
            };
            inputs = inputs.set_named(name, value).map_err(raise)?;
        }
        let mut options = Options::default();
        options.actions = self.actions;
        Ok((inputs, options))
    }
}

/// The Python type of a setting's values.
pub(crate) fn annotation(domain: Domain) -> String {
    let item = match domain {
        Domain::Count | Domain::Whole | Domain::Wholes | Domain::Level(_) => "int",
        Domain::Switch => "bool",
        Domain::Choice(_) | Domain::Choices(_) | Domain::Name | Domain::Names => "str",
        Domain::Magnitude => "float | str",
        Domain::Word => "str | PathLike[str]",
        _ => "float",
    };
    if domain.is_list() || domain.is_sweepable() { format!("{item} | Iterable[{item}]") } else { item.into() }
}

/// Numbers go as text, as on the command line, which suits NumPy's and paths too.
fn scalar(given: &Bound<'_, PyAny>) -> PyResult<Value> {
    Ok(match given.cast::<PyBool>() {
        Ok(switch) => switch.is_true().into(),
        Err(_) => given.str()?.extract::<String>()?.into(),
    })
}

/// The attributes of `pipeplan._request.ViewRequest`.
#[derive(FromPyObject)]
pub(crate) struct ViewRequest {
    title: Option<String>,
    window: Option<String>,
    ranks: Option<String>,
    critical_path: bool,
    follow: Option<u32>,
    memory: bool,
    width: Option<u32>,
}

impl ViewRequest {
    pub(crate) fn convert(self) -> PyResult<View> {
        let refuse = |cause: String| raise(Refusal::new(cause));
        let mut view = View::default();
        view.window = self.window.map(|text| text.parse()).transpose().map_err(refuse)?;
        view.ranks = self.ranks.map(|text| text.parse()).transpose().map_err(refuse)?;
        (view.title, view.follow, view.width) = (self.title, self.follow, self.width);
        (view.critical_path, view.memory) = (self.critical_path, self.memory);
        Ok(view)
    }
}
