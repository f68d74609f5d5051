//! `torch.distributed.pipelining`. It has no files of its own, so its jobs are given as flags.

pub(crate) mod about;
pub(crate) mod backend;

use pipeplan_job::Key;

use crate::engine::Engine;
use crate::front_end::FrontEnd;
use crate::{Framework, Freedom, Review};

pub(crate) struct PyTorch;

impl FrontEnd for PyTorch {
    fn framework(&self) -> &'static Framework {
        &about::FRAMEWORK
    }

    fn engine(&self) -> &'static dyn Engine {
        &Self
    }
}

impl Engine for PyTorch {
    fn freedom(&self, _review: &Review<'_>) -> Freedom {
        Freedom { recomputes_attention: false, levers: &[Key::ShardSize, Key::OffloadParams], ..Freedom::ALL }
    }
}
