//! The rules that frameworks share.

pub(crate) mod defects;
pub(crate) mod given;
pub(crate) mod layout;
pub(crate) mod limit;
pub(crate) mod schedule;
mod search;
pub(crate) mod shape;

use crate::{Review, Rule};

pub(crate) static BAD_VALUE: Rule = Rule {
    id: "bad-value",
    summary: "A framework's setting has a value of the type that the framework parses.",
    why: "The framework stops while it reads its arguments. In a script, the usual cause is a variable that is empty.",
    example: "--num-layers 32 holds; --num-layers 32.5 and a bare --num-layers do not.",
    upstream: "",
};

/// The note on a script that starts several jobs.
pub static SCRIPT_LAUNCHES: Rule = Rule {
    id: "script-launches",
    summary: "A verdict is on one job of a script.",
    why: "A sweep, or a branch that is decided on the cluster, can start different jobs. The first is checked \
          unless --launch picks another. Repeats of one command count once.",
    example: "For a loop over three pipeline sizes, --launch 3 checks the last.",
    upstream: "",
};

/// The warning on a command that ends before its flags do.
pub static SCRIPT_CUT: Rule = Rule {
    id: "script-cut-command",
    summary: "A command reaches to the last of its flags.",
    why: "bash ends a command at a line without a final backslash. The job then starts without the flags below, \
          which bash later tries to run as a command.",
    example: "A space after a backslash cuts a command, and so does a comment or an empty line among its flags.",
    upstream: "",
};

/// The rules that hold under every framework, and with none.
pub fn shared_rules() -> Vec<&'static Rule> {
    let mut rules = vec![
        &BAD_VALUE,
        &SCRIPT_LAUNCHES,
        &SCRIPT_CUT,
        &layout::WORLD_PRODUCT,
        &layout::BATCH_DIVISIBLE,
        &layout::ACCUM_MISMATCH,
        &shape::HEADS_TP,
        &shape::EXPERTS_EP,
        &shape::STAGE_LAYERS,
    ];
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
