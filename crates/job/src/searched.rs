//! Schedules that are searched for the costs at hand.

use pipeplan_core::Placement;

/// A schedule name that stands for a search: a placement and a memory limit of the zero-bubble papers.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Searched {
    /// Its name in pipeplan.
    pub name: &'static str,
    /// What it does, in a line.
    pub summary: &'static str,
    /// Where its stages lie.
    pub placement: Placement,
    /// How many stages each rank holds.
    pub chunks: u32,
    /// Its limit on activations, as text.
    pub memory: &'static str,
    /// The limit is `ceil((a pp + b) / c)`.
    limit: [u32; 3],
}

static ALL: &[Searched] = &[
    Searched {
        name: "zb-1p",
        summary: "Searched for the stage times, in the memory of 1F1B",
        placement: Placement::Linear,
        chunks: 1,
        memory: "pp",
        limit: [1, 0, 1],
    },
    Searched {
        name: "zb-2p",
        summary: "Searched for the stage times, in twice the memory of 1F1B",
        placement: Placement::Linear,
        chunks: 1,
        memory: "2 pp",
        limit: [2, 0, 1],
    },
    Searched {
        name: "zb-v",
        summary: "Searched for the stage times: a V in the memory of 1F1B",
        placement: Placement::V,
        chunks: 2,
        memory: "pp",
        limit: [1, 0, 1],
    },
    Searched {
        name: "v-half",
        summary: "Searched for the stage times: a V in about half the memory of 1F1B",
        placement: Placement::V,
        chunks: 2,
        memory: "ceil((pp + 1) / 2)",
        limit: [1, 1, 2],
    },
    Searched {
        name: "v-min",
        summary: "Searched for the stage times: a V in about a third of the memory of 1F1B",
        placement: Placement::V,
        chunks: 2,
        memory: "ceil((pp + 2) / 3)",
        limit: [1, 2, 3],
    },
];

impl Searched {
    /// Every searched schedule.
    pub fn all() -> &'static [Searched] {
        ALL
    }

    /// The one with this name, whatever its letter case, hyphens and underscores.
    pub fn find(name: &str) -> Option<&'static Searched> {
        let letters = |name: &str| name.replace(['-', '_'], "").to_ascii_lowercase();
        let wanted = letters(name);
        ALL.iter().find(|searched| letters(searched.name) == wanted)
    }

    /// Its limit on activations on this many ranks.
    pub fn max_activations(&self, ranks: u32) -> f64 {
        let [a, b, c] = self.limit.map(u64::from);
        (a * u64::from(ranks) + b).div_ceil(c) as f64
    }
}

/// The search that gives a job its order.
#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    /// What the result is called.
    pub name: &'static str,
    /// Where the stages lie.
    pub placement: Placement,
    /// The number of ranks, `pp`.
    pub ranks: u32,
    /// How many stages each rank holds.
    pub chunks: u32,
    /// The number of micro-batches.
    pub microbatches: u32,
    /// The limits on activations that can be met: ascending, and at least one.
    pub limits: Vec<f64>,
}
