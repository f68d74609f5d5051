//! The rules on a launch script itself, which its reader applies.

use crate::Rule;

/// The note on a script that starts several jobs.
pub static SCRIPT_LAUNCHES: Rule = Rule {
    id: "script-launches",
    summary: "Each job that a script can start is judged.",
    why: "A sweep, or a branch that is decided on the cluster, can start different jobs. `check` and `simulate` judge \
          them all and give the figures of the first, unless --launch picks one. Repeats of one command count once.",
    example: "For a loop over three pipeline sizes, --launch 3 checks the last.",
    upstream: "",
};

/// The error on a command that ends before its flags do.
pub static SCRIPT_CUT: Rule = Rule {
    id: "script-cut-command",
    summary: "A command reaches to the last of its flags.",
    why: "bash ends a command at a line without a final backslash. The job then starts without the flags below, \
          which bash later tries to run as a command.",
    example: "A space after a backslash cuts a command, and so does a comment or an empty line among its flags.",
    upstream: "",
};

/// The error on a script that was saved for Windows.
pub static SCRIPT_LINE_ENDS: Rule = Rule {
    id: "script-line-ends",
    summary: "A script has LF line ends and is not UTF-16.",
    why: "sbatch refuses CRLF. bash keeps the CR in each value, and a backslash before it continues nothing.",
    example: "`dos2unix train.sh` mends both.",
    upstream: "",
};

/// The note on an `--env` without effect.
pub static SCRIPT_ENV: Rule = Rule {
    id: "script-env",
    summary: "A variable given with --env reaches a command or a file of the script.",
    why: "As in bash, a plain assignment in the script replaces an inherited value.",
    example: "--env PP=4 changes `PP=${PP:-2}`, and not `PP=2`.",
    upstream: "",
};

pub(super) static RULES: [&Rule; 4] = [&SCRIPT_LAUNCHES, &SCRIPT_CUT, &SCRIPT_LINE_ENDS, &SCRIPT_ENV];
