//! DeepSpeed.

use super::{Dialect, Offer, pytorch};
use crate::Version;
use crate::rules::limit::Limit;

pub(crate) struct DeepSpeed;

static SCHEDULES: [Offer; 3] = [
    Offer::new("1f1b", "TrainSchedule"),
    Offer::new("forward-only", "InferenceSchedule"),
    Offer { since: Version(0, 19, 8), ..Offer::new("dualpipev", "DualPipeV") },
];

static LIMITS: [Limit; 1] = [pytorch::DUALPIPEV_LIMIT];

impl Dialect for DeepSpeed {
    fn title(&self) -> &'static str {
        "DeepSpeed"
    }

    fn newest(&self) -> Version {
        Version(0, 20, 3)
    }

    fn schedules(&self) -> &'static [Offer] {
        &SCHEDULES
    }

    fn limits(&self) -> &'static [Limit] {
        &LIMITS
    }
}
