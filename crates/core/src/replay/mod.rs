//! One schedule under many costs: the order of execution is fixed once, and the costs run side by side.

mod batch;
mod jitter;
mod order;

pub use batch::{Batch, LANES, RankSpan};
pub use jitter::Jitter;

use crate::{
    Action, CostError, Costs, Executor, Graph, MAX_TIMELINE_ACTIONS, Rank, RunError, Schedule, Sends,
    SizeError, Stage,
};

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
    schedule: &'a Schedule,
    steps: Vec<Step>,
    ops: Vec<Op>,
    slots: usize,
}

/// Waits for the time in slot `from`, runs an [`Op`] on a rank, and puts the end into slot `to`.
#[derive(Clone, Copy, Debug)]
struct Step {
    rank: u32,
    op: u32,
    microbatch: u32,
    from: u32,
    to: u32,
}

/// The slot that is always zero, and the one that is never read. Each rank's [`RankSpan`] follows them.
const NOTHING: u32 = 0;
const UNREAD: u32 = 1;

fn span_slots(rank: Rank) -> [u32; 2] {
    [2 + 2 * rank.0, 3 + 2 * rank.0]
}

/// What the steps of many micro-batches have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Op {
    /// The stage whose `comm` delays the input.
    boundary: Option<Stage>,
    /// None for a step that only waits, or only notes the time.
    work: Option<Work>,
}

/// Each action is that of micro-batch 0, and comes with whether it has an `R` of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Work {
    rank: Rank,
    action: (Action, bool),
    paired_with: Option<(Action, bool)>,
}

impl<'a> Replay<'a> {
    /// Validates `schedule`, and fixes its order of execution.
    pub fn new(schedule: &'a Schedule, sends: Sends) -> Result<Self, RunError> {
        SizeError::check_actions(schedule.action_count(), MAX_TIMELINE_ACTIONS)?;
        Executor::new().check(schedule, sends)?;
        Ok(order::fix(&Graph::index(schedule, sends).0))
    }

    /// The schedule that is replayed.
    pub fn schedule(&self) -> &'a Schedule {
        self.schedule
    }

    /// Up to [`LANES`] costs, ready to run. Their `sends` are not looked at.
    pub fn batch(&self, costs: &[&Costs]) -> Result<Batch<'_>, CostError> {
        Batch::new(self, costs)
    }
}
