//! What is asked of the optimiser, and what it refuses.

use std::time::Duration;

use pipeplan_core::{CostError, Costs, MicroBatch, Placement, Schedule, Shape, SizeError, Summary, Time};

/// The most actions in a searched schedule: 3 x stages x micro-batches.
const MAX_ACTIONS: u64 = 2_000_000;

/// The most stages on one rank of a searched schedule.
const MAX_CHUNKS: u32 = 32;

/// The most activations of a step, counted in stages, that the search's sums hold.
const MAX_ACTIVATIONS: f64 = 1e9;

/// A limit is met to within this much, so that `1.3333333` allows four thirds.
pub(super) const TOLERANCE: f64 = 1e-7;

/// What to make as short as possible.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Objective {
    /// The time until the last rank ends.
    #[default]
    StepTime,
    /// The longest first-start-to-last-end of any rank, for steps that overlap.
    LongestSpan,
}

impl Objective {
    /// This objective's value in `summary`.
    pub fn of(self, summary: &Summary) -> Time {
        match self {
            Self::StepTime => summary.step_time,
            Self::LongestSpan => summary.longest_span(),
        }
    }
}

/// How long to search. A search also ends when it reaches the lower bound.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Effort {
    /// A count of work as a multiple of the default, which grows with the size of the problem.
    /// It gives the same answer on any machine.
    pub work: f64,
    /// A limit on the clock, whose answer depends on the machine.
    pub time: Option<Duration>,
}

impl Effort {
    /// Low enough for a table of many schedules and sizes.
    pub const QUICK: Self = Self::work(0.06);

    /// This multiple of the default work, however long it takes.
    pub const fn work(work: f64) -> Self {
        Self { work, time: None }
    }

    /// The same effort, cut off after `time`.
    pub const fn within(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }
}

/// A pipeline to find a schedule for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Problem {
    /// The number of ranks, `pp`.
    pub ranks: u32,
    /// The number of micro-batches.
    pub microbatches: u32,
    /// `Linear`, `Looped` or `V`.
    pub placement: Placement,
    /// The costs of each stage. Their number sets the chunks on each rank.
    pub costs: Costs,
    /// The most that a rank may hold, in micro-batches through 1/pp of the model. Default: `pp`.
    pub max_activations: f64,
    /// Default: the step time.
    pub objective: Objective,
    /// Default: work 1.
    pub effort: Effort,
    /// Whether the result may be a built-in schedule that recomputes in its own way, which a
    /// PyTorch CSV cannot express. Default: it may.
    pub own_recompute: bool,
    /// Whether the search also chooses the order of micro-batches that differ in size. Default: it does not.
    pub reorder: bool,
    /// Schedules to start from and to beat. Those that do not suit the problem are ignored.
    pub known: Vec<Schedule>,
}

/// Why there is no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum OptimizeError {
    /// The limit on activations is below [`Problem::least_activations`].
    #[error("no schedule holds at most {limit} activations; the least that can be met is {least}")]
    LimitTooLow {
        /// As asked.
        limit: f64,
        /// The size of the largest micro-batch.
        least: f64,
    },
    /// The micro-batches' sizes would overflow the search's sums.
    #[error("the micro-batches' scales add up to more than the optimiser's limit of {0:.0}")]
    TooLarge(f64),
    /// The stages do not lie on the ranks in the way asked for.
    #[error("the optimiser cannot lay {stages} stages on {ranks} ranks in a {} placement", .placement.name())]
    Placement {
        /// As asked.
        placement: Placement,
        /// As asked.
        ranks: u32,
        /// The number of stage costs.
        stages: usize,
    },
    /// There are no micro-batches.
    #[error("microbatches must be at least 1")]
    NoMicrobatches,
    /// Too many stages on a rank.
    #[error("{0} chunks are more than the optimiser's limit of {MAX_CHUNKS}")]
    TooManyChunks(u32),
    /// Too many actions, counted as 3 x stages x micro-batches.
    #[error("{0} actions are more than the optimiser's limit of {MAX_ACTIONS}")]
    TooManyActions(u64),
    /// The times would overflow the search's clocks.
    #[error("the actions of one step add up to more than 6 days, the optimiser's limit")]
    TooLong,
    /// The costs cannot be simulated.
    #[error(transparent)]
    Costs(#[from] CostError),
    /// The executor cannot hold the schedule.
    #[error(transparent)]
    Size(#[from] SizeError),
    /// The executor refused every candidate.
    #[error("no schedule was found that runs")]
    NothingRuns,
}

impl Problem {
    /// A problem with the default limit, objective and effort.
    pub fn new(placement: Placement, ranks: u32, microbatches: u32, costs: Costs) -> Self {
        Self {
            ranks,
            microbatches,
            placement,
            max_activations: ranks.into(),
            costs,
            objective: Objective::default(),
            effort: Effort::work(1.0),
            own_recompute: true,
            reorder: false,
            known: Vec::new(),
        }
    }

    /// The least limit that can be met: a micro-batch passes through all of a rank's stages before any of it is freed.
    pub fn least_activations(&self) -> f64 {
        self.sizes().fold(0.0, f64::max)
    }

    pub(super) fn all_activations(&self) -> f64 {
        self.sizes().sum()
    }

    fn sizes(&self) -> impl Iterator<Item = f64> {
        (0..self.microbatches).map(|microbatch| self.costs.scale(MicroBatch(microbatch)).activations)
    }

    /// The problem with the micro-batches in this order, and no schedules known.
    pub(super) fn reordered(&self, order: &[usize]) -> Self {
        Self { costs: self.costs.reordered(order), reorder: false, known: Vec::new(), ..*self }
    }

    /// Whether all micro-batches are alike.
    pub fn is_even(&self) -> bool {
        self.costs.microbatch_scale.windows(2).all(|pair| pair[0] == pair[1])
    }

    pub(super) fn check_size(ranks: u32, chunks: u32, microbatches: u32) -> Result<(), OptimizeError> {
        let actions = [ranks, chunks, microbatches].map(u64::from).into_iter().fold(3, u64::saturating_mul);
        if microbatches == 0 {
            Err(OptimizeError::NoMicrobatches)
        } else if chunks > MAX_CHUNKS {
            Err(OptimizeError::TooManyChunks(chunks))
        } else if actions > MAX_ACTIONS {
            Err(OptimizeError::TooManyActions(actions))
        } else {
            Ok(())
        }
    }

    pub(super) fn chunks(&self) -> u32 {
        (self.costs.stages.len() / self.ranks.max(1) as usize).try_into().unwrap_or(u32::MAX)
    }

    pub(super) fn shape(&self) -> Shape {
        Shape::new(self.ranks, self.microbatches).with_chunks(self.chunks())
    }

    pub(super) fn allows(&self, summary: &Summary) -> bool {
        summary.peak_activations() <= self.max_activations + 2.0 * TOLERANCE
    }

    pub(super) fn check_shape(&self) -> Result<(), OptimizeError> {
        let Self { placement, ranks, .. } = *self;
        let stages = self.costs.stages.len();
        let laid_out = match placement {
            Placement::Linear => stages == ranks as usize,
            Placement::Looped | Placement::V => stages.is_multiple_of(ranks as usize),
            _ => false,
        };
        if !laid_out || stages == 0 {
            return Err(OptimizeError::Placement { placement, ranks, stages });
        }
        Self::check_size(ranks, self.chunks(), self.microbatches)
    }

    /// The costs must suit the schedule.
    pub(super) fn check_amounts(&self) -> Result<(), OptimizeError> {
        let (limit, least) = (self.max_activations, self.least_activations());
        if limit.is_nan() || limit + TOLERANCE < least {
            return Err(OptimizeError::LimitTooLow { limit, least });
        }
        let most = MAX_ACTIVATIONS / f64::from(self.chunks());
        if self.all_activations() > most {
            return Err(OptimizeError::TooLarge(most));
        }
        let trip = |stage: &pipeplan_core::StageCosts| {
            stage.forward + stage.forward + stage.backward + stage.comm + stage.comm
        };
        let trip: Time = self.costs.stages.iter().map(trip).sum();
        if trip.scaled(self.costs.most_growth()).0.saturating_mul(self.microbatches.into()) > 1 << 59 {
            return Err(OptimizeError::TooLong);
        }
        Ok(())
    }
}
