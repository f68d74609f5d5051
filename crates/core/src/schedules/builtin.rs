//! What a built-in schedule states about itself, and how its rows become a [`Schedule`].

use super::row::{Row, Size};
use crate::rows::Rows;
use crate::{Chunks, Limit, MAX_ACTIONS, Placement, Rank, Recompute, Schedule, Shape, ShapeError, SizeError};

/// A schedule that can be generated for any size.
///
/// In the formulas, `pp` is the number of ranks, `m` of micro-batches and `v` of chunks, and `g` is the group
/// size. `F`, `B` and `W` are times through 1/pp of the model, `R` is a recomputation and `FB` an overlapped pair.
#[derive(Debug)]
#[non_exhaustive]
pub struct Builtin {
    /// Its name in pipeplan.
    pub name: &'static str,
    /// What frameworks and papers call it.
    pub spellings: &'static [&'static str],
    /// What it does, in a line.
    pub summary: &'static str,
    /// Where its stages lie.
    pub placement: Placement,
    /// How many stages each rank holds.
    pub chunks: Chunks,
    /// Whether [`Shape::group_size`] changes it.
    pub grouped: bool,
    /// The step time less a rank's work, with even stages and no delay, as text.
    pub bubble: &'static str,
    /// The highest peak of activations, as text.
    pub memory: &'static str,
    /// How it treats recomputation.
    pub recompute: Recompute,
    /// The conditions, besides `chunks`, without which it has no order.
    pub limits: &'static [Limit],
    /// The number of actions on one rank, or a little more.
    pub(super) row_actions: fn(Size) -> u64,
    /// Writes one rank's order.
    pub(super) write: fn(&mut Row, Size),
}

impl PartialEq for Builtin {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Builtin {}

impl Builtin {
    /// Its own name, then its spellings.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.spellings.iter().copied())
    }

    /// The limits that `shape` breaks.
    pub fn broken_limits(&self, shape: Shape) -> Vec<Limit> {
        let chunks = match self.chunks {
            Chunks::Exactly(count) => Some(Limit::Chunks(count)),
            Chunks::Any(_) => None,
        };
        chunks.iter().chain(self.limits).copied().filter(|limit| !limit.holds(shape)).collect()
    }

    /// The nearest micro-batch counts below and above that of `shape` which meet the limits on that count.
    pub fn nearest_microbatches(&self, shape: Shape) -> (Option<u32>, Option<u32>) {
        let (mut least, mut step) = (1, 1);
        for limit in self.limits {
            match *limit {
                Limit::MicrobatchesPerRank(count) => least = u64::from(count) * u64::from(shape.ranks),
                Limit::EvenMicrobatches => step = 2,
                Limit::Chunks(_) | Limit::EvenRanks => {}
            }
        }
        let count = u64::from(shape.microbatches);
        let below = Some(count.saturating_sub(1) / step * step).filter(|&below| below >= least);
        let above = (count + 1).max(least).next_multiple_of(step);
        (below.map(|below| below as u32), above.try_into().ok())
    }

    /// The order for `shape`. Like any other schedule, it is validated only when it is run.
    pub fn generate(&self, shape: Shape) -> Result<Schedule, ShapeError> {
        let size = self.size(shape)?;
        let ranks = (0..size.ranks).map(Rank);
        let held =
            ranks.clone().map(|rank| self.placement.stages_on(rank, size.ranks, size.chunks)).collect();
        let capacity = u64::from(size.ranks) * (self.row_actions)(size);
        let mut rows = Rows::with_capacity(size.ranks as usize, capacity as usize);
        for rank in ranks {
            (self.write)(&mut Row::new(rank, &mut rows), size);
            rows.finish_row();
        }
        Ok(Schedule::assemble(rows, held, size.microbatches, self.recompute))
    }

    /// Fails as [`generate`](Self::generate) would, without generating anything.
    pub fn check(&self, shape: Shape) -> Result<(), ShapeError> {
        self.size(shape).map(drop)
    }

    fn size(&self, shape: Shape) -> Result<Size, ShapeError> {
        let Shape { ranks, microbatches, chunks, group_size } = shape;
        let counts = [
            ("pp", Some(ranks)),
            ("microbatches", Some(microbatches)),
            ("chunks", chunks),
            ("group_size", group_size),
        ];
        if let Some((name, _)) = counts.iter().find(|(_, count)| *count == Some(0)) {
            return Err(ShapeError::Zero(name));
        }
        let broken = self.broken_limits(shape);
        if !broken.is_empty() {
            return Err(ShapeError::Limits(broken));
        }
        let size =
            Size { ranks, microbatches, chunks: chunks.unwrap_or(self.chunks.default_count()), group_size };
        SizeError::check_stages(u64::from(ranks) * u64::from(size.chunks))?;
        SizeError::check_actions(u64::from(ranks) * (self.row_actions)(size), MAX_ACTIONS)?;
        Ok(size)
    }
}
