//! Megatron.

pub(crate) mod limits;

use super::{Dialect, Offer};
use crate::Version;
use crate::rules::limit::Limit;

pub(crate) struct Megatron;

static SCHEDULES: [Offer; 4] = [
    Offer::new("1f1b", "1f1b"),
    Offer::new("interleaved", "interleaved"),
    Offer::new("interleaved-overlap", "interleaved-overlap").from_release(Version(0, 14, 0)),
    Offer::new("forward-only", "forward-only"),
];

impl Dialect for Megatron {
    fn title(&self) -> &'static str {
        "Megatron"
    }

    fn newest(&self) -> Version {
        Version(0, 20, 0)
    }

    fn schedules(&self) -> &'static [Offer] {
        &SCHEDULES
    }

    fn limits(&self) -> &'static [Limit] {
        &limits::LIMITS
    }
    fn takes_group_size(&self, release: Version) -> bool {
        release >= Version(0, 10, 0)
    }

    fn unchunked(&self, ours: &str) -> Option<&'static str> {
        (ours == "interleaved").then_some("1f1b")
    }
}
