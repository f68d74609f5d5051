//! The sizes that a built-in schedule is generated for, and the limits on them.

use std::fmt;

use crate::SizeError;

/// The size of a schedule to generate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Shape {
    /// The number of ranks, `pp`.
    pub ranks: u32,
    /// The number of micro-batches.
    pub microbatches: u32,
    /// The stages on each rank, or `None` for the schedule's default.
    pub chunks: Option<u32>,
    /// For the interleaved schedules, the micro-batches that go through one chunk before the next. `None`
    /// takes the schedule's default, or the nearest size that has an order.
    pub group_size: Option<u32>,
}

impl Shape {
    /// A shape with the default chunks and group size.
    pub const fn new(ranks: u32, microbatches: u32) -> Self {
        Self { ranks, microbatches, chunks: None, group_size: None }
    }

    /// The same shape with this many stages on each rank.
    pub fn with_chunks(self, chunks: impl Into<Option<u32>>) -> Self {
        Self { chunks: chunks.into(), ..self }
    }

    /// The same shape with this group size.
    pub fn with_group_size(self, group_size: impl Into<Option<u32>>) -> Self {
        Self { group_size: group_size.into(), ..self }
    }

    /// The group size that PyTorch uses: it splits the micro-batches into `max(1, m / pp)` rounds.
    pub fn round_size(self) -> u32 {
        self.microbatches / (self.microbatches / self.ranks.max(1)).max(1)
    }

    /// The group size of the interleaved schedules where nothing sets one: Megatron's default if Megatron
    /// runs it, or else PyTorch's if PyTorch does, or else the least that Megatron takes.
    pub fn default_group_size(self) -> u32 {
        let Self { ranks, microbatches, .. } = self;
        let (ranks, rounds) = (ranks.max(1), self.round_size());
        // A last group that does not fill the pipeline would stall it.
        let fills = |group_size: &u32| !(1..ranks).contains(&(microbatches % group_size));
        if fills(&ranks) {
            ranks
        } else if microbatches.is_multiple_of((microbatches / ranks).max(1)) {
            rounds
        } else {
            (ranks..microbatches).find(fills).unwrap_or(microbatches)
        }
    }
}

/// How many stages a schedule puts on each rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chunks {
    /// Always this many.
    Exactly(u32),
    /// Any number; this many by default.
    Any(u32),
}

impl Chunks {
    /// The number used when none is given.
    pub const fn default_count(self) -> u32 {
        match self {
            Chunks::Exactly(count) | Chunks::Any(count) => count,
        }
    }
}

/// A condition without which a schedule has no order, in any framework.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// Exactly this many chunks.
    Chunks(u32),
    /// An even number of ranks.
    EvenRanks,
    /// An even number of micro-batches.
    EvenMicrobatches,
    /// At least this many micro-batches for each rank.
    MicrobatchesPerRank(u32),
}

impl Limit {
    /// Whether `shape` meets the limit.
    pub fn holds(self, shape: Shape) -> bool {
        match self {
            Limit::Chunks(count) => shape.chunks.is_none_or(|chunks| chunks == count),
            Limit::EvenRanks => shape.ranks.is_multiple_of(2),
            Limit::EvenMicrobatches => shape.microbatches.is_multiple_of(2),
            Limit::MicrobatchesPerRank(count) => shape.microbatches / count.max(1) >= shape.ranks,
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Limit::Chunks(1) => f.write_str("exactly 1 chunk per rank"),
            Limit::Chunks(count) => write!(f, "exactly {count} chunks per rank"),
            Limit::EvenRanks => f.write_str("an even number of ranks"),
            Limit::EvenMicrobatches => f.write_str("an even number of micro-batches"),
            Limit::MicrobatchesPerRank(count) => write!(f, "at least {count} x pp micro-batches"),
        }
    }
}

/// Why no order was generated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ShapeError {
    /// The named count is zero.
    #[error("{0} must be at least 1")]
    Zero(&'static str),
    /// The shape breaks these limits of the schedule.
    #[error("the schedule needs {}", .0.iter().map(Limit::to_string).collect::<Vec<_>>().join(" and "))]
    Limits(Vec<Limit>),
    /// The schedule would be too large.
    #[error(transparent)]
    Size(#[from] SizeError),
}
