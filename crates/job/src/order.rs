//! The schedule that a job runs, and the stage times that it states.

use std::sync::Arc;

use pipeplan_core::{
    Builtin, CostError, CostSpec, Schedule, Sends, Shape, ShapeError, merak_recompute_shares,
};
use pipeplan_diagnostics::Refusal;

use crate::{Job, Key, Recompute};

/// Where a job's schedule comes from.
#[derive(Clone, Debug)]
pub enum Order {
    /// A generator, and the size to generate.
    Builtin(&'static Builtin, Shape),
    /// An order that the job's own files spell out, under this name.
    Given(String, Arc<Schedule>),
}

impl Order {
    /// The schedule's name.
    pub fn name(&self) -> &str {
        match self {
            Self::Builtin(builtin, _) => builtin.name,
            Self::Given(name, _) => name,
        }
    }

    /// The actions, not yet validated.
    pub fn schedule(&self) -> Result<Arc<Schedule>, ShapeError> {
        match self {
            Self::Builtin(builtin, shape) => builtin.generate(*shape).map(Arc::new),
            Self::Given(_, schedule) => Ok(Arc::clone(schedule)),
        }
    }
}

impl Job {
    /// Whether a send waits for its receive.
    pub fn sends(&self) -> Sends {
        if self.blocking_sends.get() == Some(true) { Sends::Blocking } else { Sends::default() }
    }

    /// The stage times as stated, without recomputation.
    pub fn cost_spec(&self) -> CostSpec {
        let mut spec = CostSpec::default();
        spec.forward = self.forward.get().unwrap_or_default();
        spec.backward = self.backward.get().unwrap_or_default();
        spec.weight = self.weight.get().unwrap_or_default();
        spec.slices = self.slices.get().and_then(|slices| slices.try_into().ok());
        spec.comm = Vec::from_iter(self.comm.get());
        spec.overlap = Vec::from_iter(self.overlap.get());
        spec.weight_memory = self.weight_memory.get();
        spec.sends = self.sends();
        spec
    }

    /// The share of whole layers that is recomputed, as [`CostSpec::recompute`] takes it.
    pub fn recompute_shares(&self, schedule: &Schedule) -> Result<Vec<f64>, CostError> {
        match (self.recompute.get(), self.recompute_ratio.get()) {
            (None | Some(Recompute::Full), Some(ratio)) => merak_recompute_shares(&ratio, schedule),
            (Some(Recompute::Full), None) => Ok(vec![1.0]),
            (Some(_), _) => Ok(vec![0.0]),
            (None, None) => Ok(vec![]),
        }
    }

    /// A refusal of the costs that points at the setting at fault.
    pub fn refuse_costs(&self, error: &CostError) -> Refusal {
        let origin = error.name().and_then(Key::named).and_then(|key| self.field(key).origin());
        let message = error.to_string();
        match (origin, error.name()) {
            (Some(origin), Some(name)) => {
                Refusal::new(message.replacen(name, &origin.name(), 1)).at(&origin.span)
            }
            _ => Refusal::new(message),
        }
    }
}
