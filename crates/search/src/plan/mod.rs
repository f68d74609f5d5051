//! Finds the fastest layouts of a model on a number of GPUs.
//!
//! A [`Space`] lists the values to combine, and a [`LayoutRules`] applies a framework's rules. The search is branch and
//! bound on three levels: a grid of degrees; a workload, which adds the micro-batch, recomputation, ZeRO and offload; and a
//! layout, which adds a [`Staging`]. Only layouts whose lower bounds leave them a chance are reviewed and simulated.

mod bounds;
mod levers;
mod outcome;
mod ranking;
mod rules;
mod space;
mod split;
mod walk;

pub use levers::OFFLOADS;
pub use space::{Margin, Space};

use crate::optimize::Watcher;
pub use outcome::{FRONTIER_REACH, Goal, Outcome, Trial};
pub use rules::{BrokenRule, LayoutRules, Staging};
pub use space::TooMany;

/// Searches a space. The outcome is the same at any thread count.
pub fn plan(
    space: &Space,
    rules: &dyn LayoutRules,
    goal: Goal,
    watcher: &dyn Watcher,
) -> Result<Outcome, TooMany> {
    walk::run(space, rules, goal, watcher)
}
