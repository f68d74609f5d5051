//! The rules that frameworks share.

pub(crate) mod defects;
pub(crate) mod given;
pub(crate) mod layout;
pub(crate) mod limit;
pub(crate) mod precision;
pub(crate) mod schedule;
pub(crate) mod script;
mod search;
pub(crate) mod shape;
pub(crate) mod sharding;

use crate::{Review, Rule};

pub(crate) static BAD_VALUE: Rule = Rule {
    id: "bad-value",
    summary: "A framework's setting has a value of the type that the framework parses.",
    why: "The framework stops while it reads its arguments. In a script, the usual cause is a variable that is empty.",
    example: "--num-layers 32 holds; --num-layers 32.5 and a bare --num-layers do not.",
    upstream: "",
};

/// The rules that hold under every framework, and with none.
pub fn shared_rules() -> Vec<&'static Rule> {
    let mut rules = vec![
        &BAD_VALUE,
        &layout::WORLD_PRODUCT,
        &layout::BATCH_DIVISIBLE,
        &layout::ACCUM_MISMATCH,
        &shape::HEADS_TP,
        &shape::EXPERTS_EP,
        &shape::STAGE_LAYERS,
        &precision::FP32,
    ];
    rules.extend(script::RULES);
    rules.extend(sharding::RULES);
    rules.extend(schedule::RULES);
    rules.extend(search::RULES);
    rules.extend(defects::RULES);
    rules.extend(given::rules());
    rules
}

/// Checks a job that is known by its neutral settings alone.
pub(crate) fn check_neutral(review: &mut Review<'_>) {
    layout::check_world(review);
    layout::check_accum(review);
    layout::check_batch(review, false);
    shape::check(review);
}
