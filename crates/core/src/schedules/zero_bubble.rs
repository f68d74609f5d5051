//! The phases that the zero-bubble schedules share: 1F1B in which each `W` trails its `I`.

use super::rounds::Rounds;
use super::row::{Row, Size};
use crate::Kind;

/// How far one rank's forwards run ahead of its `I`s, and its `W`s behind them.
pub(super) struct Offsets {
    pub(super) lead: u32,
    pub(super) lag: u32,
}

pub(super) fn phases(row: &mut Row, size: Size, group_size: u32, offsets: Offsets) {
    let [mut forwards, mut inputs, mut weights] =
        [Kind::Forward, Kind::Input, Kind::Weight].map(|kind| Rounds::new(kind, row, size, group_size));
    let total = size.chunks * size.microbatches;
    let (steady, lag) = (total.saturating_sub(offsets.lead), offsets.lag.min(total));
    // Warm-up.
    row.repeat(steady..total, |_| [forwards.take()]);
    // Steady state: first the rounds whose W is put off, then whole rounds.
    row.repeat(0..lag.min(steady), |_| [forwards.take(), inputs.take()]);
    row.repeat(lag..steady, |_| [forwards.take(), inputs.take(), weights.take()]);
    // Cool-down, likewise.
    row.repeat(steady..lag, |_| [inputs.take()]);
    row.repeat(steady.max(lag)..total, |_| [inputs.take(), weights.take()]);
    // The Ws that were put off fill the tail.
    row.repeat(0..lag, |_| [weights.take()]);
}
