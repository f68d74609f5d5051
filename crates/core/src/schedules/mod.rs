//! The built-in schedules: one file each, registered in [`ALL`].

mod dual;
mod dualpipe;
mod dualpipev;
mod early_recompute;
mod fairscale;
mod forward_only;
mod gpipe;
mod interleaved;
mod interleaved_overlap;
mod interleaved_zero_bubble;
mod last_no_recompute;
mod looped_bfs;
mod one_f_one_b;
mod rounds;
mod row;
mod shifted_critical_path;
mod zb_h1;
mod zb_h2;
mod zbv_zero_bubble;
mod zero_bubble;

pub use fairscale::fairscale_gpipe;

use crate::rows::Rows;
use crate::{Chunks, Limit, MAX_ACTIONS, Placement, Rank, Schedule, Shape, ShapeError, SizeError};
use row::{Row, Size};

static ALL: &[Builtin] = &[
    gpipe::SCHEDULE,
    one_f_one_b::SCHEDULE,
    forward_only::SCHEDULE,
    early_recompute::SCHEDULE,
    last_no_recompute::SCHEDULE,
    shifted_critical_path::SCHEDULE,
    interleaved::SCHEDULE,
    interleaved_overlap::SCHEDULE,
    looped_bfs::SCHEDULE,
    zb_h1::SCHEDULE,
    zb_h2::SCHEDULE,
    interleaved_zero_bubble::SCHEDULE,
    zbv_zero_bubble::SCHEDULE,
    dualpipe::SCHEDULE,
    dualpipev::SCHEDULE,
];

/// How a schedule treats recomputation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recompute {
    /// None unless asked for.
    OnRequest,
    /// Full by default.
    ByDefault,
    /// Full by default, and never on the last stage.
    ExceptLastStage,
    /// The same; and under Merak's ratio, stage `pp - 2` takes the share of stage `pp - 3`.
    Shifted,
}

impl Recompute {
    /// Whether full recomputation is the default.
    pub const fn by_default(self) -> bool {
        !matches!(self, Recompute::OnRequest)
    }

    /// Whether the last stage keeps its activations whatever is asked.
    pub const fn spares_last_stage(self) -> bool {
        matches!(self, Recompute::ExceptLastStage | Recompute::Shifted)
    }
}

/// What a framework or paper calls a schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spelling {
    /// `pytorch`, `megatron`, `deepspeed`, `merak`, `fairseq`, `deepseek` or `zero-bubble`. torchtitan uses PyTorch's.
    pub framework: &'static str,
    /// The name there.
    pub name: &'static str,
}

const fn spelled(framework: &'static str, name: &'static str) -> Spelling {
    Spelling { framework, name }
}

/// A schedule that can be generated for any size.
///
/// In the formulas, `pp` is the number of ranks, `m` of micro-batches and `v` of chunks, and `g` is the group
/// size. `F`, `B` and `W` are times through 1/pp of the model, `R` is a recomputation and `FB` an overlapped pair.
#[derive(Debug)]
#[non_exhaustive]
pub struct Builtin {
    /// Its name in pipeplan.
    pub name: &'static str,
    /// Its names elsewhere.
    pub spellings: &'static [Spelling],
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
    row_actions: fn(Size) -> u64,
    /// Writes one rank's order.
    write: fn(&mut Row, Size),
}

impl PartialEq for Builtin {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Builtin {}

impl Builtin {
    /// Every built-in schedule, simplest first.
    pub fn all() -> &'static [Builtin] {
        ALL
    }

    /// The schedule with this name or spelling, whatever its letter case, hyphens and underscores.
    /// The name of PyTorch's class, such as `ScheduleGPipe`, finds it too.
    pub fn find(name: &str) -> Option<&'static Builtin> {
        let letters =
            |name| str::bytes(name).filter(|c| !matches!(c, b'-' | b'_')).map(|c| c.to_ascii_lowercase());
        let is_named = |known| {
            letters(name).eq(letters(known)) || letters(name).eq(letters("Schedule").chain(letters(known)))
        };
        ALL.iter().find(|schedule| schedule.names().any(is_named))
    }

    /// Its own name, then its spellings.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.spellings.iter().map(|spelling| spelling.name))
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
