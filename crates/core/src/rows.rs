//! The rows of a schedule, one after another in one allocation.

use std::ops::Range;

use crate::packed::{KindSet, Packed};

/// The executor reads all rows in step. If they began a power of two apart they would share a few cache sets,
/// so a long row is padded until it is `STAGGER` entries longer than a whole number of pages.
const LONG_ROW: usize = 4 * PAGE;
const PAGE: usize = 4096 / size_of::<Packed>();
const STAGGER: usize = 72;

/// Rows that are written one after another, with what kinds of cell they hold.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rows {
    entries: Vec<Packed>,
    /// Where each finished row lies.
    spans: Vec<Range<usize>>,
    /// Where the unfinished row begins.
    start: usize,
    /// How many entries belong to no row.
    padding: usize,
    /// Ascending. They only save work, so rows that differ in nothing else are equal.
    repeats: Vec<Repeat>,
    pub(crate) kinds: KindSet,
    pub(crate) pairs: bool,
}

/// Entries that were written as rounds of the same kinds.
#[derive(Clone, Copy, Debug)]
struct Repeat {
    start: usize,
    width: usize,
    rounds: usize,
}

impl PartialEq for Rows {
    fn eq(&self, other: &Self) -> bool {
        (&self.entries, &self.spans) == (&other.entries, &other.spans)
    }
}

impl Eq for Rows {}

impl Rows {
    pub(crate) fn with_capacity(rows: usize, entries: usize) -> Self {
        let entries = entries + PAGE * rows.min(entries / LONG_ROW);
        Self { entries: Vec::with_capacity(entries), spans: Vec::with_capacity(rows), ..Self::default() }
    }

    /// The number of finished rows.
    pub(crate) fn len(&self) -> usize {
        self.spans.len()
    }

    pub(crate) fn entry_count(&self) -> usize {
        self.entries.len() - self.padding
    }

    /// A finished row; empty past the last.
    pub(crate) fn get(&self, row: usize) -> &[Packed] {
        self.spans.get(row).map_or(&[], |span| &self.entries[span.clone()])
    }

    /// A finished row in pieces, each with the number of times that its kinds run in succession.
    pub(crate) fn outline(&self, row: usize) -> impl Iterator<Item = (&[Packed], usize)> {
        let Range { start: mut next, end } = self.spans[row];
        let [first, last] =
            [next, end].map(|edge| self.repeats.partition_point(|repeat| repeat.start < edge));
        let closing = Repeat { start: end, width: 0, rounds: 1 };
        self.repeats[first..last].iter().copied().chain([closing]).flat_map(
            move |Repeat { start, width, rounds }| {
                let before = std::mem::replace(&mut next, start + width * rounds);
                [(&self.entries[before..start], 1), (&self.entries[start..start + width], rounds)]
            },
        )
    }

    pub(crate) fn push(&mut self, entry: Packed) {
        self.note(entry);
        self.entries.push(entry);
    }

    /// Appends what `round` makes of each number in `range`. Every round must have the same kinds and pairs.
    #[inline]
    pub(crate) fn repeat<const N: usize>(
        &mut self,
        range: Range<u32>,
        round: impl FnMut(u32) -> [Packed; N],
    ) {
        let first = self.entries.len();
        if range.len() > 1 {
            self.repeats.push(Repeat { start: first, width: N, rounds: range.len() });
        }
        self.entries.extend(range.flat_map(round));
        for index in first..self.entries.len().min(first + N) {
            self.note(self.entries[index]);
        }
    }

    /// Appends `first`, and then the same on each later micro-batch, until there are `rounds` rounds.
    #[inline]
    pub(crate) fn ascend<const N: usize>(&mut self, rounds: u32, first: [Packed; N]) {
        let mut next = first;
        self.repeat(0..rounds, move |_| {
            let round = next;
            next = next.map(|entry| entry.later(1));
            round
        });
    }

    /// Strikes entries out of the unfinished row. One of each kind must be kept.
    pub(crate) fn retain(&mut self, keep: impl Fn(&Packed) -> bool) {
        let start = self.start;
        self.repeats.truncate(self.repeats.partition_point(|repeat| repeat.start < start));
        let row = self.entries.split_off(start);
        self.entries.extend(row.into_iter().filter(keep));
    }

    pub(crate) fn finish_row(&mut self) {
        let span = self.start..self.entries.len();
        let padding = if span.len() < LONG_ROW { 0 } else { (PAGE + STAGGER - span.len() % PAGE) % PAGE };
        (self.start, self.padding) = (span.end + padding, self.padding + padding);
        self.entries.resize(self.start, Packed::default());
        self.spans.push(span);
    }

    fn note(&mut self, entry: Packed) {
        self.kinds = self.kinds.union(entry.kind_set());
        self.pairs |= entry.opens_pair();
    }
}
