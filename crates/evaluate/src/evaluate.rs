//! The one way through: a job is reviewed, and its schedule is found, costed and run.

use pipeplan_core::Executor;
use pipeplan_diagnostics::Refusal;
use pipeplan_frameworks::{Documents, apply_rules};

use crate::Evaluation;
use crate::evaluation::run;

/// Judges a job by every rule, memory included. Its fixes are not checked yet.
pub fn evaluate<'j>(docs: &'j Documents, executor: &mut Executor) -> Result<Evaluation<'j>, Refusal> {
    let mut review = apply_rules(docs)?;
    crate::searched::settle(&mut review)?;
    run(review, executor)
}
