//! The eight bytes in which a schedule stores an action.

use crate::{Action, Cell, Kind, MicroBatch, Stage};

/// From the top: the micro-batch (32 bits), the pair flag (12), the stage (16), the kind (4). As one word, rows
/// of these are written and compared in vector registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Packed(u64);

const KIND_BITS: u32 = 4;
const OPENS_PAIR: u32 = 1 << 20;

impl Packed {
    /// The stage must be below `MAX_STAGES`.
    pub(crate) const fn new(stage: u32, kind: Kind, microbatch: u32) -> Self {
        Self((stage << KIND_BITS | kind as u32) as u64).later(microbatch)
    }

    /// The same action on the micro-batch that is `count` later.
    pub(crate) const fn later(self, count: u32) -> Self {
        Self(self.0.wrapping_add((count as u64) << 32))
    }

    /// Marks this as the first part of a pair; the second is the next entry.
    pub(crate) const fn opening_pair(self) -> Self {
        Self(self.0 | OPENS_PAIR as u64)
    }

    pub(crate) const fn opens_pair(self) -> bool {
        self.0 as u32 >= OPENS_PAIR
    }

    /// The same action without the mark of a pair.
    pub(crate) const fn alone(self) -> Self {
        Self(self.0 & !(OPENS_PAIR as u64))
    }

    /// The kind as a number below 16.
    pub(crate) const fn kind_index(self) -> usize {
        self.op_index() % (1 << KIND_BITS)
    }

    pub(crate) const fn kind(self) -> Kind {
        Kind::ALL[self.kind_index()]
    }

    pub(crate) const fn kind_set(self) -> KindSet {
        KindSet(1 << self.kind_index())
    }

    pub(crate) const fn stage(self) -> Stage {
        Stage(self.alone().0 as u32 >> KIND_BITS)
    }

    pub(crate) const fn microbatch_index(self) -> usize {
        (self.0 >> 32) as usize
    }

    /// The stage and kind as one number: below [`op_count`](Self::op_count), unless this opens a pair.
    pub(crate) const fn op_index(self) -> usize {
        self.0 as u32 as usize
    }

    pub(crate) const fn op_count(stages: u32) -> usize {
        (stages as usize) << KIND_BITS
    }

    /// Zero if both are the same. Unlike `==`, a run of these is vectorised.
    pub(crate) const fn difference(self, other: Self) -> u64 {
        self.0 ^ other.0
    }

    /// Whether both have one stage and micro-batch.
    pub(crate) const fn same_work(self, other: Self) -> bool {
        self.microbatch_index() == other.microbatch_index() && self.stage().0 == other.stage().0
    }

    pub(crate) const fn action(self) -> Action {
        Action::new(self.stage(), self.kind(), MicroBatch(self.microbatch_index() as u32))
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

/// A set of kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct KindSet(u16);

impl KindSet {
    #[inline]
    pub(crate) fn of(wanted: fn(Kind) -> bool) -> Self {
        Self(Kind::ALL.iter().fold(0, |set, &kind| set | u16::from(wanted(kind)) << kind as u16))
    }

    pub(crate) const fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(crate) const fn has(self, kind: Kind) -> bool {
        self.0 & 1 << kind as u16 != 0
    }

    pub(crate) const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn is_within(self, kinds: &[Kind]) -> bool {
        self.iter().all(|kind| kinds.contains(&kind))
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Kind> {
        Kind::ALL.iter().copied().filter(move |&kind| self.has(kind))
    }
}
