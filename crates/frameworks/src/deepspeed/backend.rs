//! DeepSpeed as front ends drive it.

use super::about::{DEEPSPEED_JSON, FRAMEWORK};
use crate::translate::Backend;

pub(crate) static DEEPSPEED: Backend = Backend {
    engine: &super::DeepSpeed,
    file: DEEPSPEED_JSON,
    field: |name, value, _| Some((name.into(), value.clone())),
    ..Backend::plain(&FRAMEWORK)
};
