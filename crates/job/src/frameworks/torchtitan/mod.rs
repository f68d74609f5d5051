//! torchtitan.

use super::{Dialect, Offer, pytorch};
use crate::Version;
use crate::rules::limit::{Limit, Size};
use crate::rules::{layout, shape};
use crate::{Refusal, Review};

pub(crate) struct Torchtitan;

impl Dialect for Torchtitan {
    fn title(&self) -> &'static str {
        "torchtitan"
    }

    fn newest(&self) -> Version {
        Version(0, 4, 0)
    }

    fn schedules(&self) -> &'static [Offer] {
        &pytorch::SCHEDULES[..pytorch::SCHEDULES.len() - 1]
    }

    fn limits(&self) -> &'static [Limit] {
        &pytorch::LIMITS
    }

    fn group_size(&self, size: Size) -> u64 {
        pytorch::round_size(size)
    }

    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        layout::check_world(review);
        layout::check_batch(review, true);
        shape::check(review);
        Ok(())
    }
}
