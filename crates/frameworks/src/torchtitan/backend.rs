//! torchtitan as front ends drive it.

use super::about::{FRAMEWORK, TITAN_TOML};
pub(crate) use super::read::imply_flavor;
use crate::translate::Backend;

pub(crate) static TORCHTITAN: Backend = Backend {
    engine: &super::Torchtitan,
    file: TITAN_TOML,
    field: |name, value, _| name.contains('.').then(|| (name.into(), value.clone())),
    ..Backend::plain(&FRAMEWORK)
};
