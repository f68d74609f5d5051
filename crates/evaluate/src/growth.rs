//! The memory of a batch that grows. More micro-batches fill a pipeline that the first steps leave half empty.

use std::collections::BTreeMap;

use pipeplan_core::{Executor, Shape};
use pipeplan_cost::{Pipeline, Prediction};
use pipeplan_diagnostics::{Refusal, refuse};
use pipeplan_frameworks::Review;
use pipeplan_job::Order;

/// Raises each rank's memory in the first step's `prediction` to its peak in any later step.
pub(super) fn include_later_steps(
    review: &Review<'_>,
    pipeline: &Pipeline<'_>,
    prediction: &mut Prediction,
) -> Result<(), Refusal> {
    let (Ok(Order::Builtin(builtin, first)), Some(counts)) =
        (&review.order, review.job.later_microbatches.get())
    else {
        return Ok(());
    };
    let mut executor = Executor::new();
    for microbatches in fullest_counts(*first, counts) {
        let mut shape = *first;
        shape.microbatches = microbatches;
        match builtin.generate(shape) {
            Ok(schedule) => {
                // An order that hangs has no peak, and the rules on its size report it.
                if let Ok(summary) = executor.summary(&schedule, &pipeline.costs()) {
                    prediction.raise_memory_to(&pipeline.predict(&summary));
                }
            }
            Err(_) if !review.passes() => {}
            Err(error) => return Err(refuse(error)),
        }
    }
    Ok(())
}

/// Memory grows with the count, except that a short last group of an interleaved schedule can add to it. So the
/// largest count with each remainder stands for the others.
fn fullest_counts(shape: Shape, mut counts: Vec<u64>) -> impl Iterator<Item = u32> {
    let group = if shape.chunks > Some(1) { shape.group_size.unwrap_or(shape.ranks) } else { 1 };
    counts.sort_unstable();
    let counts = counts.into_iter().map(|count| u32::try_from(count).unwrap_or(u32::MAX));
    counts.map(|count| (count % group, count)).collect::<BTreeMap<_, _>>().into_values()
}
