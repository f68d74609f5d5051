//! Chooses a job's schedule, and checks that it exists at that size in that framework.

mod choice;
mod name;
mod search;

use pipeplan_diagnostics::Refusal;

use self::choice::Choice;
use crate::Review;

pub(super) use self::choice::explain_unsound;
pub(crate) use self::choice::{SCHEDULE_SHAPE, TOO_FEW_MICROBATCHES};

pub(crate) use self::name::check_spelling;
pub use self::name::find_schedule;

/// Sets `review.order`, unless the job's files spell one out.
pub(crate) fn choose(review: &mut Review<'_>) -> Result<(), Refusal> {
    if let Some(order) = super::given::choose(review)? {
        review.order = order;
        return Ok(());
    }
    if search::choose(review)? || review.order.is_ok() {
        return Ok(());
    }
    review.order = match Choice::of(review)? {
        Ok(choice) => choice.check(review),
        Err(missing) => Err(missing),
    };
    if let Err(missing) = review.order.clone() {
        review.skip(&TOO_FEW_MICROBATCHES, &missing);
    }
    Ok(())
}
