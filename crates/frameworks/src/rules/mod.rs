//! The rules that frameworks share.

pub(crate) mod defects;
pub(crate) mod given;
pub(crate) mod keys;
pub(crate) mod layout;
pub(crate) mod limit;
pub(crate) mod precision;
pub(crate) mod schedule;

pub(crate) mod shape;
pub(crate) mod sharding;

use crate::Review;

/// Checks a job that is known by its neutral settings alone.
pub(crate) fn check_neutral(review: &mut Review<'_>) {
    layout::check_world(review);
    layout::check_accum(review);
    layout::check_batch(review, false);
    shape::check(review);
}
