//! DeepSpeed as front ends drive it.

use super::about::{DEEPSPEED_JSON, FRAMEWORK};
use crate::engine::Engine;
use crate::translate::Backend;

pub(super) const fn around(engine: &'static dyn Engine) -> Backend {
    Backend {
        engine,
        file: DEEPSPEED_JSON,
        field: |name, value, _| Some((name.into(), value.clone())),
        ..Backend::plain(&FRAMEWORK)
    }
}
