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
mod calibrate;
mod check;
mod compare;
mod fix;
mod jobs;
mod optimize;
mod options;
mod plan;
mod rules;

pub use calibrate::calibrate;
#[doc(hidden)]
pub use check::workload;
pub use check::{check, simulate};
pub use compare::compare;
pub use fix::fix;
pub use optimize::optimize;
pub use options::Options;
pub use pipeplan_diagnostics::{
    EditedFile, Label, Obstacle, Refusal, Rewrite, Role, Severity, TextEdit, Value,
};
pub use pipeplan_evaluate::{GpuCounts, Question, Undecided, Verdict};
pub use pipeplan_frameworks::{Inputs, PeakKind, scenario_schema};
pub use pipeplan_job::{
    Affects, Direction, Domain, Edit, Finding, Fix, Key, Levels, Skipped, Table, Unmodelled,
};
pub use pipeplan_render::{Ranks, View, Window};
pub use pipeplan_report::{
    Annotations, Answer, Baseline, CalibratedRun, Calibration, Candidate, Cause, Check, Comparison, Evidence,
    Explanation, Export, Fixed, FrontierPoint, Gain, Gains, GpuList, JobVerdict, Layout, LearntFactor,
    Lengths, LineChange, Measured, MeasuredFix, Measurement, Memory, MemoryParts, ModelList, NextRun,
    Optimization, OutputFile, Patch, Performance, Plan, RankFigures, Rejection, Report, RuleBook,
    ScheduleList, SearchFigures, Simulation, Size, Span, Spent, Spread, StageTimes, Step, Words,
    ZeroEstimate, github_annotations, gpus, models, refusal_answer, refusal_json, refusal_text, schedules,
};
pub use pipeplan_syntax::Files;
pub use plan::plan;
#[doc(hidden)]
pub use plan::plan_exhaustively;
pub use rules::{explain, rules, sarif};
