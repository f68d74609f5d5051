//! The sequence in which the interleaved schedules take micro-batches through a rank's chunks.

use super::row::{Row, Size};
use crate::Kind;
use crate::packed::Packed;

/// Gives one kind of action in order: a group of micro-batches through each chunk, then the next group.
#[derive(Clone, Copy)]
pub(super) struct Rounds {
    size: Size,
    group_size: u32,
    kind: Kind,
    rank: u32,
    /// How many chunks the group has been through.
    chunks_done: u32,
    stage: u32,
    group_start: u32,
    group_end: u32,
    microbatch: u32,
}

impl Rounds {
    /// Forwards go up the chunks, and the other kinds down.
    pub(super) fn new(kind: Kind, row: &Row, size: Size, group_size: u32) -> Self {
        let (rank, group_end) = (row.rank, group_size.min(size.microbatches));
        let first = Self {
            size,
            group_size,
            kind,
            rank,
            chunks_done: 0,
            stage: 0,
            group_start: 0,
            group_end,
            microbatch: 0,
        };
        Self { stage: first.current_stage(), ..first }
    }

    #[inline]
    pub(super) fn take(&mut self) -> Packed {
        if self.microbatch == self.group_end {
            self.turn();
        }
        self.microbatch += 1;
        Packed::new(self.stage, self.kind, self.microbatch - 1)
    }

    #[inline]
    fn turn(&mut self) {
        self.chunks_done += 1;
        if self.chunks_done == self.size.chunks {
            (self.chunks_done, self.group_start) = (0, self.group_end);
            self.group_end = (self.group_end + self.group_size).min(self.size.microbatches);
        }
        (self.stage, self.microbatch) = (self.current_stage(), self.group_start);
    }

    fn current_stage(&self) -> u32 {
        let up = self.kind == Kind::Forward;
        let chunk = if up { self.chunks_done } else { self.size.chunks - 1 - self.chunks_done };
        chunk * self.size.ranks + self.rank
    }
}
