//! What the walk needs to know of each stage's actions, worked out once per run.

use crate::graph::needs::Route;
use crate::packed::Packed;
use crate::{Action, Costs, Kind, MicroBatch, Rank, Schedule, Stage, Time};

/// The leg of an action that is not on the route.
const NO_LEG: u32 = u32::MAX;

/// One kind of action on one stage. Times are in picoseconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Op {
    pub(super) leg: u32,
    /// The delay on its input, if that comes from another rank.
    pub(super) delay: u64,
    /// Its time without an `R` of its own, and with one.
    pub(super) durations: [u64; 2],
    pub(super) overlap: Option<Time>,
    /// Where its stage's micro-batches begin in a table of all stages.
    pub(super) first_slot: u32,
    pub(super) kind: Kind,
}

impl Op {
    const INERT: Self =
        Self { leg: NO_LEG, delay: 0, durations: [0; 2], overlap: None, first_slot: 0, kind: Kind::Unshard };

    pub(super) fn is_on_route(&self) -> bool {
        self.leg != NO_LEG
    }
}

/// The [`Op`]s of a schedule, by [`Packed::op_index`].
#[derive(Clone, Debug, Default)]
pub(super) struct Program {
    pub(super) ops: Vec<Op>,
    /// For each stage, the last rank that holds it.
    homes: Vec<Option<u32>>,
    /// Whether any stage lies on more than one rank.
    pub(super) shares_stages: bool,
    /// Whether the time of an action depends on more than its stage and kind.
    pub(super) is_uneven: bool,
}

impl Program {
    /// `costs` must have passed [`Costs::check`].
    pub(super) fn compile(&mut self, schedule: &Schedule, costs: &Costs) {
        self.find_homes(schedule);
        self.is_uneven =
            !costs.microbatch_scale.is_empty() || (self.shares_stages && !costs.rank_scale.is_empty());
        // Entries of other kinds may be left from an earlier run; this schedule never looks them up.
        self.ops.resize(Packed::op_count(schedule.stages()), Op::INERT);
        let route = Route::of(schedule);
        for kind in schedule.kinds().iter() {
            for stage in (0..schedule.stages()).map(Stage) {
                let action = Action::new(stage, kind, MicroBatch(0));
                let remote = |source: &Stage| {
                    self.shares_stages || self.homes[source.index()] != self.homes[stage.index()]
                };
                let source = route.source(stage, kind).map(|(source, _)| source).filter(remote);
                let rank = Rank(self.homes[stage.index()].unwrap_or(0));
                let own = schedule.as_run(stage, costs.scaled(stage, MicroBatch(0), rank));
                self.ops[Packed::from(action).op_index()] = Op {
                    leg: route.leg(stage, kind).unwrap_or(NO_LEG),
                    delay: source.map_or(0, |source| costs.stages[source.min(stage).index()].comm.0),
                    durations: [false, true].map(|rebuilt| own.duration(kind, rebuilt).0),
                    overlap: own.overlap,
                    first_slot: stage.0 * schedule.microbatches(),
                    kind,
                };
            }
        }
    }

    fn find_homes(&mut self, schedule: &Schedule) {
        self.homes.clear();
        self.homes.resize(schedule.stages() as usize, None);
        self.shares_stages = false;
        for rank in schedule.all_ranks() {
            for stage in schedule.stages_on(rank) {
                self.shares_stages |= self.homes[stage.index()].replace(rank.0).is_some();
            }
        }
    }
}
