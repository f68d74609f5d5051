//! Pipeline-parallel schedules as data, and the one executor that validates and times them.
//!
//! A [`Schedule`] is a list of [`Cell`]s for each rank. It comes from a [`Builtin`] generator or from any
//! lists at all. An [`Executor`] runs it under some [`Costs`] and gives a [`Summary`], a [`Timeline`], or
//! the [`Defects`] that keep it from running. A [`Replay`] times one schedule under many costs at once.
//!
//! ```
//! use pipeplan_core::{Builtin, CostSpec, Executor, Shape};
//!
//! let schedule = Builtin::find("1F1B").unwrap().generate(Shape::new(4, 8))?;
//! let costs = CostSpec::default().resolve(&schedule)?; // forward 1 ms, backward 2 ms
//! let summary = Executor::new().summary(&schedule, &costs)?;
//! assert_eq!(summary.step_time.as_ms(), 33.0);
//! assert_eq!(summary.ranks[0].peak_activations, 4.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod action;
mod cost_spec;
mod costs;
mod defect;
mod executor;
mod graph;
mod holdings;
mod measured;
mod memory;
mod packed;
mod placement;
mod recompute;
mod replay;
mod rows;
mod scale;
mod schedule;
mod schedules;
mod shape;
mod stage_costs;
mod summary;
mod timeline;
mod units;

pub use action::{Action, Cell, Kind, ParseActionError};
pub use cost_spec::{CostSpec, tapered_recompute_shares};
pub use costs::Costs;
pub use defect::{Deadlock, Defect, Defects, MAX_DEFECTS, Wait};
pub use executor::{Executor, RunError};
pub use graph::{Graph, Input, Sends};
pub use holdings::Holdings;
pub use measured::{Clock, MeasuredPass, MeasuredRun, MeasuredStep, Replica};
pub use placement::Placement;
pub use recompute::Recompute;
pub use replay::{Batch, Jitter, LANES, RankSpan, Replay};
pub use scale::Scale;
pub use schedule::{MAX_ACTIONS, MAX_STAGES, Position, Schedule, SizeError};
pub use schedules::{Builtin, fairscale_gpipe};
pub use shape::{Chunks, Limit, Shape, ShapeError};
pub use stage_costs::{CostError, HeldBytes, StageCosts};
pub use summary::{RankSummary, Summary};
pub use timeline::{MAX_TIMELINE_ACTIONS, Span, Timeline};
pub use units::{Bytes, MicroBatch, Rank, Stage, Time};
