//! The eight bytes in which a schedule stores an action.

use crate::{Action, Cell, Kind, MicroBatch, Stage};

/// From the top: the micro-batch (32 bits), a spare byte, the stage (16), the pair flag (4), the kind (4).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Packed(u64);

const OPENS_PAIR: u64 = 1 << 4;

impl Packed {
    /// The stage must be below `MAX_STAGES`.
    pub(crate) const fn new(stage: u32, kind: Kind, microbatch: u32) -> Self {
        Self((microbatch as u64) << 32 | (stage as u64) << 8 | kind as u64)
    }

    /// Marks this as the first part of a pair; the second is the next entry.
    pub(crate) const fn opening_pair(self) -> Self {
        Self(self.0 | OPENS_PAIR)
    }

    pub(crate) const fn opens_pair(self) -> bool {
        self.0 & OPENS_PAIR != 0
    }

    pub(crate) const fn kind(self) -> Kind {
        Kind::ALL[(self.0 & 15) as usize]
    }

    pub(crate) const fn action(self) -> Action {
        Action::new(Stage(self.0 as u32 >> 8), self.kind(), MicroBatch((self.0 >> 32) as u32))
    }
}

impl From<Action> for Packed {
    fn from(action: Action) -> Self {
        let microbatch = if action.kind.has_microbatch() { action.microbatch.0 } else { 0 };
        Self::new(action.stage.0, action.kind, microbatch)
    }
}

/// Takes the first cell off a row.
pub(crate) fn split_cell(row: &[Packed]) -> Option<(Cell, &[Packed])> {
    match row {
        [first, second, rest @ ..] if first.opens_pair() => {
            Some((Cell::Pair(first.action(), second.action()), rest))
        }
        [first, rest @ ..] => Some((Cell::Single(first.action()), rest)),
        [] => None,
    }
}
