//! Accelerate.

use super::{Dialect, Offer};
use crate::Version;
use crate::rules::limit::Limit;

pub(crate) struct Accelerate;

/// Its pipelines are those of its Megatron-LM backend.
static SCHEDULES: [Offer; 2] = [Offer::new("1f1b", "1f1b"), Offer::new("interleaved", "interleaved")];

impl Dialect for Accelerate {
    fn title(&self) -> &'static str {
        "Accelerate"
    }

    fn newest(&self) -> Version {
        Version(1, 16, 0)
    }

    fn schedules(&self) -> &'static [Offer] {
        &SCHEDULES
    }

    fn limits(&self) -> &'static [Limit] {
        &super::megatron::limits::LIMITS
    }
}
