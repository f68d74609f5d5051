//! PyTorch's FSDP as front ends drive it.

use super::about::FRAMEWORK;
use crate::Freedom;
use crate::translate::Backend;

pub(crate) static FSDP: Backend = Backend::plain(&FRAMEWORK);

/// That of a front end which shards everything, and has no pipeline.
pub(crate) fn fully_sharded(_: Freedom) -> Freedom {
    Freedom { zero_stages: &[3], ..Freedom::DATA_PARALLEL }
}
