//! Training logs, whoever wrote them: their lines, and the pace of their steps.

mod lines;
mod steps;

pub use lines::{for_each_line, opening};
pub use steps::{Report, Steady, Steps};
