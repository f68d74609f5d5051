//! Which rank holds which stage.

use crate::{Rank, Stage};

/// The pattern in which stages lie on ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Placement {
    /// Stage `s` on rank `s`.
    Linear,
    /// Stage `s` on rank `s mod pp`.
    Looped,
    /// Down the ranks and back up: stages `r` and `2pp - 1 - r` on rank `r`, and so on for more chunks.
    V,
    /// Two copies of the model that face each other: stage `s` on ranks `s` and `pp - 1 - s`.
    Bidirectional,
    /// Any other pattern; the schedule says where each stage is.
    Custom,
}

impl Placement {
    /// The placement's name in lower case.
    pub const fn name(self) -> &'static str {
        match self {
            Placement::Linear => "linear",
            Placement::Looped => "looped",
            Placement::V => "v",
            Placement::Bidirectional => "bidirectional",
            Placement::Custom => "custom",
        }
    }

    /// The stages on `rank`, ascending, when each of `ranks` ranks holds `chunks`. Empty for `Custom`.
    pub fn stages_on(self, rank: Rank, ranks: u32, chunks: u32) -> Vec<Stage> {
        self.stages(rank, ranks, chunks).collect()
    }

    fn stages(self, rank: Rank, ranks: u32, chunks: u32) -> impl Iterator<Item = Stage> {
        let (down, up) = (rank.0, ranks.saturating_sub(rank.0).saturating_sub(1));
        let (count, stride, offsets) = match self {
            Placement::Linear => (1, 0, [down, down]),
            Placement::Looped => (chunks, ranks, [down, down]),
            Placement::V => (chunks, ranks, [down, up]),
            Placement::Bidirectional => (2, 0, [down.min(up), down.max(up)]),
            Placement::Custom => (0, 0, [0, 0]),
        };
        (0..count)
            .map(move |chunk| Stage(chunk.saturating_mul(stride).saturating_add(offsets[chunk as usize % 2])))
    }

    /// The delay at each boundary between stages, where `links` has the one between each rank and the next. A
    /// transfer that passes several links takes as long as the slowest.
    pub fn delays(self, links: &[f64], chunks: u32) -> Vec<f64> {
        let ranks = links.len() as u32 + 1;
        let held = (0..ranks).flat_map(|rank| {
            self.stages_on(Rank(rank), ranks, chunks).into_iter().map(move |stage| (stage, rank as usize))
        });
        let homes: Vec<usize> = held.collect::<std::collections::BTreeMap<_, _>>().into_values().collect();
        let slowest = |pair: &[usize]| {
            links[pair[0].min(pair[1])..pair[0].max(pair[1])].iter().copied().fold(0.0, f64::max)
        };
        if self == Self::Bidirectional { links.to_vec() } else { homes.windows(2).map(slowest).collect() }
    }

    /// Names the pattern of the stages found on each rank.
    pub(crate) fn recognise(held: &[Vec<Stage>]) -> Self {
        let ranks = held.len() as u32;
        let chunks = held.first().map_or(0, Vec::len) as u32;
        let fits = |pattern: &Self| {
            (0..ranks).all(|r| pattern.stages(Rank(r), ranks, chunks).eq(held[r as usize].iter().copied()))
        };
        [Self::Linear, Self::Looped, Self::V, Self::Bidirectional]
            .into_iter()
            .find(fits)
            .unwrap_or(Self::Custom)
    }
}
