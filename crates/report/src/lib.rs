//! The result documents, and their text, tables, annotations and pictures.

mod answers;
mod charts;
mod documents;
mod lists;
mod output;
mod pictures;
mod report;
mod reports;
mod style;
mod table;
mod text;

pub use answers::refusal_answer;
pub use documents::baseline::{Alternative, Baseline, Relation};
pub use documents::candidate::Candidate;
pub use documents::check::{Check, JobVerdict, Layout, Sources};
pub use documents::comparison::{Comparison, Point};
pub use documents::fixed::Fixed;
pub use documents::measured::{Cause, Measured, MeasuredFix, StageTimes};
pub use documents::optimization::Optimization;
pub use documents::patch::Patch;
pub use documents::plan::{Plan, Rejection};
pub use documents::prediction::{Memory, MemoryParts, Performance, Spent, ZeroEstimate};
pub use documents::search::{FrontierPoint, SearchFigures};
pub use documents::simulation::{RankFigures, Simulation, Step};
pub use documents::spans::Span;
pub use documents::words::{LineChange, Words};
pub use lists::presets::{GpuList, ModelList, gpus, models};
pub use lists::rules::{Explanation, RuleBook};
pub use lists::schedules::{ScheduleList, schedules};
pub use output::{Export, OutputFile};
pub use pipeplan_render::View;
pub use pipeplan_render::answer::Answer;
pub use report::{Report, refusal_json};
pub use text::annotations::{Annotations, github_annotations};
pub use text::findings::refusal_text;
pub use text::sarif::sarif;
