//! Refusals as Python's exceptions.

use pipeplan_api::{self as api, Refusal};
use pyo3::prelude::*;

pyo3::import_exception!(pipeplan._errors, InputError);

pub(crate) fn raise(refusal: Refusal) -> PyErr {
    InputError::new_err(plain(&api::refusal_text(&refusal)).trim_start_matches("error: ").to_owned())
}

pub(crate) fn plain(styled: &str) -> String {
    anstream::adapter::strip_str(styled).to_string().trim_end().to_owned()
}
