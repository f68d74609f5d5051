//! torchtitan as front ends drive it.

use super::about::{FRAMEWORK, TITAN_TOML};
pub(crate) use super::read::imply_flavor;
use crate::engine::Engine;
use crate::translate::Backend;

pub(super) const fn around(engine: &'static dyn Engine) -> Backend {
    Backend {
        engine,
        file: TITAN_TOML,
        field: |name, value, _| name.contains('.').then(|| (name.into(), value.clone())),
        ..Backend::plain(&FRAMEWORK)
    }
}
