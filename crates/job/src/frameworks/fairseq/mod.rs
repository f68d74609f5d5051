//! fairseq.

use super::{Dialect, Offer};
use crate::Version;

pub(crate) struct Fairseq;

static SCHEDULES: [Offer; 2] = [Offer::new("gpipe", "gpipe"), Offer::new("forward-only", "forward-only")];

impl Dialect for Fairseq {
    fn title(&self) -> &'static str {
        "fairseq"
    }

    fn newest(&self) -> Version {
        Version(0, 12, 2)
    }

    fn schedules(&self) -> &'static [Offer] {
        &SCHEDULES
    }
}
