//! pipeplan's verbs as functions: [`Inputs`] in, a result document out.
//!
//! ```
//! use pipeplan_api::{Inputs, Key, Options, simulate};
//!
//! let inputs = Inputs::default().set(Key::Pp, 4_u64).set(Key::Microbatches, 8_u64).set(Key::Schedule, "1f1b");
//! let simulation = simulate(&inputs, &Options::default())?;
//! assert_eq!(simulation.step.unwrap().step_time_ms, 33.0);
//! # Ok::<(), pipeplan_api::Refusal>(())
//! ```
//!
//! A job that would fail is a result, with findings, and so is one that leaves a question open: see [`Verdict`].
//! A [`Refusal`] means that the input could not be read or used.

mod asked;
mod catalog;
mod check;
mod compare;
mod costs;
mod evaluate;
mod fixes;
mod jobs;
mod measured;
mod optimize;
mod options;
mod output;
mod pictures;
mod plan;
mod predict;
mod report;
mod schedule_list;
mod simulate;
mod spans;
mod table;
mod text;
mod verdict;

pub use catalog::{Explanation, RuleBook, explain, rules};
pub use check::{Check, Layout, check};
pub use compare::{Comparison, compare};
pub use jobs::JobVerdict;
pub use measured::{Cause, Measured, MeasuredFix, StageTimes};
pub use optimize::{Baseline, FrontierPoint, Optimization, SearchFigures, optimize};
pub use options::Options;
pub use output::{Export, OutputFile};
pub use pipeplan_formats::{Files, Inputs, scenario_schema};
pub use pipeplan_job::{
    Affects, Direction, Domain, Edit, Finding, Fix, Key, Label, Refusal, Severity, Skipped, Table,
    Unmodelled, Value,
};
pub use pipeplan_render::{Ranks, View, Window};
#[doc(hidden)]
pub use plan::plan_exhaustively;
pub use plan::{Candidate, LineChange, Plan, Rejection, Words, plan};
#[doc(hidden)]
pub use predict::workload;
pub use predict::{GpuList, Memory, MemoryParts, ModelList, Performance, Spent, ZeroEstimate, gpus, models};
pub use report::{Report, refusal_json};
pub use schedule_list::{ScheduleList, schedules};
pub use simulate::{RankFigures, Simulation, Step, simulate};
pub use spans::Span;
pub use text::{github_annotations, refusal_text};
pub use verdict::{GpuCounts, Question, Undecided, Verdict};
