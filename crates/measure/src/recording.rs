//! What the readers of traces and of span tables hand on: spans, by replica, rank and step.

use pipeplan_core::{Cell, Clock};
use pipeplan_diagnostics::Rule;
use pipeplan_job::Finding;

/// Something to know about how traces were read.
pub(crate) static TRACE: Rule = Rule::new("trace");

/// The most spans in all of a run's files together.
pub(crate) const MAX_SPANS: usize = 4_000_000;

/// A stretch of one rank's clock, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Interval {
    pub(crate) start: i128,
    pub(crate) end: i128,
}

/// One cell of one step as it was recorded, in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub(crate) start: i128,
    pub(crate) end: i128,
    /// The time inside it for which the GPU waited for communication. Only kernels show it.
    pub(crate) exposed: i64,
    /// Likewise, the time for which the GPU had nothing to do.
    pub(crate) idle: i64,
}

impl From<Interval> for Span {
    fn from(Interval { start, end }: Interval) -> Self {
        Self { start, end, ..Self::default() }
    }
}

/// What one process recorded.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lane {
    /// The process, such as `rank 3`.
    pub(crate) name: String,
    /// Where its spans were read, for errors.
    pub(crate) source: String,
    /// The compute cells of one step.
    pub(crate) cells: Vec<Cell>,
    /// For each step, a span for each cell.
    pub(crate) steps: Vec<Vec<Span>>,
    /// When it was communicating between passes, as in a send or the wait for one.
    pub(crate) calls: Vec<Interval>,
}

/// One replica: a lane for each pipeline rank.
#[derive(Clone, Debug)]
pub(crate) struct Pipeline {
    pub(crate) name: String,
    pub(crate) lanes: Vec<Lane>,
}

#[derive(Debug)]
pub(crate) struct Recording {
    pub(crate) pipelines: Vec<Pipeline>,
    pub(crate) clock: Clock,
    /// Whether a span may end after another rank has used its result, because it holds the send too.
    pub(crate) late_ends: bool,
    /// What was left out, and what else the user should know.
    pub(crate) findings: Vec<Finding>,
}

pub(crate) fn milliseconds(nanoseconds: i128) -> f64 {
    nanoseconds as f64 / 1e6
}
