//! DualPipeV: DualPipe cut in half and folded into a V.

use super::builtin::Builtin;
use super::dual::{self, Place, Stream};
use super::row::{Row, Size};
use crate::{Chunks, Limit, Placement, Recompute};

pub(super) const SCHEDULE: Builtin = Builtin {
    name: "dualpipev",
    spellings: &["DualPipeV", "DualPipeVSchedule"],
    summary: "DualPipe's overlap on a V of two chunks, with one copy of the weights",
    placement: Placement::V,
    chunks: Chunks::Exactly(2),
    grouped: false,
    bubble: "(pp-1)(FB+F-2W)/2, if W <= B-W <= F",
    memory: "pp+1/2",
    recompute: Recompute::OnRequest,
    limits: &[Limit::MicrobatchesPerRank(2)],
    row_actions: |size| size.times::<2>() + 2 * u64::from(size.ranks),
    write,
};

fn write(row: &mut Row, size: Size) {
    let place = Place { outside: row.rank, inside: size.ranks_after(row) };
    let (near, far) = (Stream::new(row.rank, 0), Stream::new(size.ranks + place.inside, 0));
    dual::phases(row, place, size.microbatches, near, far);
}
