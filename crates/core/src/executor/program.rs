//! What the walk needs to know of each stage's actions, worked out once per run.

use crate::graph::needs::{Route, own_inputs, rivals};
use crate::packed::{KindSet, Packed};
use crate::{Action, Costs, Kind, MicroBatch, Schedule, Stage};

/// The leg of an action that is not on the route.
pub(super) const NO_LEG: u32 = u32::MAX;

/// One kind of action on one stage. Times are in picoseconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Op {
    pub(super) leg: u32,
    /// What its stage and micro-batch must have been through, and what they must not.
    pub(super) after: KindSet,
    pub(super) before: KindSet,
    /// The delay on its input, if that comes from another rank.
    pub(super) delay: u64,
    /// Its time without an `R` of its own, and with one.
    pub(super) durations: [u64; 2],
}

impl Op {
    const INERT: Self =
        Self { leg: NO_LEG, after: KindSet::EMPTY, before: KindSet::EMPTY, delay: 0, durations: [0; 2] };
}

/// The [`Op`]s of a schedule, by [`Packed::op_index`].
#[derive(Clone, Debug, Default)]
pub(super) struct Program {
    pub(super) ops: Vec<Op>,
    /// For each stage, the last rank that holds it.
    homes: Vec<Option<u32>>,
    /// Whether any stage lies on more than one rank.
    pub(super) shares_stages: bool,
}

impl Program {
    /// `costs` must have passed [`Costs::check`].
    pub(super) fn compile(&mut self, schedule: &Schedule, costs: &Costs) {
        self.find_homes(schedule);
        // Entries of other kinds may be left from an earlier run; this schedule never looks them up.
        self.ops.resize(Packed::op_count(schedule.stages()), Op::INERT);
        let route = Route::of(schedule);
        for kind in schedule.kinds().iter().filter(|kind| kind.is_compute()) {
            let (after, before) = order_of(kind);
            for stage in (0..schedule.stages()).map(Stage) {
                let action = Action::new(stage, kind, MicroBatch(0));
                let remote = |source: &Stage| {
                    self.shares_stages || self.homes[source.index()] != self.homes[stage.index()]
                };
                let source = route.source(stage, kind).map(|(source, _)| source).filter(remote);
                self.ops[Packed::from(action).op_index()] = Op {
                    leg: route.leg(stage, kind).unwrap_or(NO_LEG),
                    after,
                    before,
                    delay: source.map_or(0, |source| costs.stages[source.min(stage).index()].comm.0),
                    durations: [false, true].map(|rebuilt| costs.duration(schedule, action, rebuilt).0),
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

/// The compute kinds that must have run before `kind`, and those that must not have.
fn order_of(kind: Kind) -> (KindSet, KindSet) {
    let compute = Kind::ALL.iter().copied().filter(|other| other.is_compute());
    // A backward does without an R, so it is the R that has to see to their order.
    let after = compute.clone().filter(|other| own_inputs(kind).contains(other) && *other != Kind::Recompute);
    let before = compute
        .filter(|other| *other == kind || rivals(kind).contains(other) || own_inputs(*other).contains(&kind));
    (after.collect(), before.collect())
}
