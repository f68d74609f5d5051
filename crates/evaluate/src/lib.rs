//! Runs one job through its rules, its schedule and its costs, checks the fixes for what it finds, and decides what
//! can be said of it. It names no framework.

mod activation_limit;
mod costs;
mod evaluate;
mod evaluation;
mod fixes;
mod forecast;
mod growth;
mod hardware;
pub mod layouts;
mod least_memory;
mod logged;
mod real_steps;
mod rewrite;
mod run;
mod sampling;
mod searched;
mod sizes;
mod spread;
mod verdict;
mod workload;

pub use activation_limit::{lower_default_limit, propose_lower_limit};
pub use evaluate::evaluate;
pub use evaluation::{Evaluation, ordered, run};
pub use fixes::with_fixes;
pub use forecast::Forecast;
pub use hardware::{fits, is_about_memory, unmodelled_memory};
pub use least_memory::check_floor;
pub use logged::open_measurement;
pub use real_steps::RealSteps;
pub use rewrite::{Editor, Rewritten, differences, is_same_job};
pub use run::Run;
pub use searched::{costs_of, problem};
pub use sizes::{gib, in_gib, parts};
pub use spread::{Spread, gains, spread};
pub use verdict::{GpuCounts, Question, Undecided, Verdict, open_start};
pub use workload::is_asked_for;

/// The explanations of its rules.
pub const RULES: &str = include_str!("rules.toml");
