//! What `-h` shows of each verb. It fits one screen, and `--help` has the rest.

use clap::{Arg, Command};

/// An argument's id, and its help in one short line.
type Line = (&'static str, &'static str);

const FILES: Line = ("files", "Launch scripts, configurations or scenarios; never run");
const GPUS: Line = ("gpus", "The GPU count, where the files do not give it");
const GPU: Line = ("gpu", "The GPU, for time and memory; see `pipeplan gpus`");
const MODEL: Line = ("model", "A preset or a config.json; see `pipeplan models`");
const FRAMEWORK: Line = ("framework", "Whose rules apply, as NAME or NAME@VERSION");
const PP: Line = ("pp", "The number of pipeline ranks");
const MICROBATCHES: Line = ("microbatches", "The number of micro-batches in a step");
const FORWARD: Line = ("forward", "The forward time in ms, or one for each stage");
const BACKWARD: Line = ("backward", "The backward time in ms, or one for each stage");
const COMM: Line = ("comm", "The delay between ranks in ms");
const SEQ: Line = ("seq", "The sequence length");
const PICTURE: Line = ("outputs", "Also write a picture: .svg .png .pdf or .html");

const VERBS: [(&str, &[Line]); 6] = [
    (
        "check",
        &[
            FILES,
            GPUS,
            GPU,
            MODEL,
            FRAMEWORK,
            ("env", "Set a variable that the script inherits"),
            ("fix", "Write the fixes into the files"),
            ("diff", "Print the fixes as a patch"),
            ("allow", "Make this rule's findings notes"),
            ("deny", "Make this rule's findings errors"),
        ],
    ),
    (
        "simulate",
        &[
            FILES,
            ("schedule", "The schedule; see `pipeplan schedules`"),
            PP,
            MICROBATCHES,
            FORWARD,
            BACKWARD,
            COMM,
            MODEL,
            GPU,
            SEQ,
            PICTURE,
        ],
    ),
    (
        "compare",
        &[
            FILES,
            ("schedule", "The schedules to rank (default all)"),
            ("pp", "The numbers of pipeline ranks, such as 4,8"),
            ("microbatches", "The numbers of micro-batches, such as 16,32"),
            FORWARD,
            BACKWARD,
            COMM,
            ("jitter", "Vary every action's time by this share"),
            MODEL,
            GPU,
            PICTURE,
        ],
    ),
    (
        "optimize",
        &[
            FILES,
            PP,
            MICROBATCHES,
            FORWARD,
            BACKWARD,
            COMM,
            ("max_activations", "The micro-batches that a rank may hold"),
            ("time_limit", "The seconds to search"),
            ("outputs", "Also write the schedule (.csv) or a picture"),
        ],
    ),
    (
        "plan",
        &[
            FILES,
            MODEL,
            ("gpu", "The GPU; see `pipeplan gpus`"),
            ("gpus", "The GPU count, or several to compare"),
            ("global_batch", "The global batch size, in samples"),
            SEQ,
            FRAMEWORK,
            ("apply", "Write the layout of this number into the files"),
            PICTURE,
        ],
    ),
    (
        "calibrate",
        &[
            ("files", "The runs: logs, traces, or scenarios with [measured]"),
            ("gpu", "The GPU of the runs; see `pipeplan gpus`"),
            MODEL,
            GPUS,
            ("outputs", "Write the calibration (.toml)"),
        ],
    ),
];

/// The verb with its commonest arguments first, and the others in the long help alone.
pub(crate) fn shorten(verb: Command) -> Command {
    let Some((_, lines)) = VERBS.iter().find(|(name, _)| *name == verb.get_name()) else { return verb };
    let shown = |arg: Arg| match lines.iter().position(|(id, _)| arg.get_id() == id) {
        None => arg.hide_short_help(true),
        Some(place) => {
            let whole = arg.get_help().cloned().unwrap_or_default();
            arg.long_help(whole).help(lines[place].1).help_heading(None).display_order(place)
        }
    };
    let examples = verb.get_after_help().cloned().unwrap_or_default();
    let first = examples.to_string().lines().nth(1).unwrap_or_default().to_owned();
    verb.mut_args(shown).after_long_help(examples).after_help(format!("Example:\n{first}"))
}
