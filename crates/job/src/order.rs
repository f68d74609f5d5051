//! The schedule that a job runs.

use std::sync::Arc;

use pipeplan_core::{Builtin, Schedule, Shape, ShapeError};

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
