//! The steps of a replay, and the slots in which they pass on their times.

use crate::{Action, Rank, Schedule, Stage};

/// A valid schedule, laid out in an order in which every cell follows those that it needs. That order does not
/// depend on times, so it serves any costs.
///
/// ```
/// use pipeplan_core::{Builtin, CostSpec, Jitter, Replay, Sends, Shape};
///
/// let schedule = Builtin::find("1f1b").unwrap().generate(Shape::new(4, 8))?;
/// let costs = CostSpec::default().resolve(&schedule)?;
/// let replay = Replay::new(&schedule, Sends::Buffered)?;
/// let mut batch = replay.batch(&[&costs; 8])?;
/// batch.run();
/// assert_eq!(batch.step_time(0).as_ms(), 33.0);
/// batch.run_with(&Jitter::new(0.1, 7)?, 0);
/// assert_ne!(batch.step_time(0), batch.step_time(1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Replay<'a> {
    pub(super) schedule: &'a Schedule,
    pub(super) steps: Vec<Step>,
    pub(super) ops: Vec<Op>,
    pub(super) slots: usize,
}

/// Waits for the time in slot `from`, runs an [`Op`] on a rank, and puts the end into slot `to`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub(super) rank: u32,
    pub(super) op: u32,
    pub(super) microbatch: u32,
    pub(super) from: u32,
    pub(super) to: u32,
}

/// The slot that is always zero, and the one that is never read. Each rank's [`RankSpan`] follows them.
pub(super) const NOTHING: u32 = 0;

pub(super) const UNREAD: u32 = 1;

pub(super) fn span_slots(rank: Rank) -> [u32; 2] {
    [2 + 2 * rank.0, 3 + 2 * rank.0]
}

/// What the steps of many micro-batches have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Op {
    /// The stage whose `comm` delays the input.
    pub(super) boundary: Option<Stage>,
    /// None for a step that only waits, or only notes the time.
    pub(super) work: Option<Work>,
}

/// Each action is that of micro-batch 0, and comes with whether it has an `R` of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Work {
    pub(super) rank: Rank,
    pub(super) action: (Action, bool),
    pub(super) paired_with: Option<(Action, bool)>,
}
