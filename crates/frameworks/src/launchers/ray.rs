//! `ray job submit`, which runs one driver. The driver asks the cluster for the job's GPUs.

use super::launcher::{Command, Launcher};
use super::report::Report;
use super::site::{Copies, Site, VISIBLE_DEVICES};
use super::syntax::{Kind, Parser, Syntax};

pub(super) static RAY: Launcher = Launcher {
    names: &["ray"],
    verb: Some("job submit"),
    syntax: Syntax {
        parser: Parser::Getopt,
        tables: &[&[
            (Kind::Switch, "no-wait"),
            (
                Kind::Word,
                "address submission-id job-id runtime-env runtime-env-json working-dir metadata-json headers verify",
            ),
            (
                Kind::Word,
                "entrypoint-num-cpus entrypoint-num-gpus entrypoint-memory entrypoint-resources log-style log-color",
            ),
        ]],
        takes_dashes: false,
        takes_prefixes: false,
    },
    starts_commands: true,
    reaches_other_nodes: true,
    start,
    ..Launcher::PLAIN
};

/// The variables of a runtime environment that some rule reads.
const VARIABLES: [&str; 3] = ["CUDA_DEVICE_MAX_CONNECTIONS", "PYTORCH_CUDA_ALLOC_CONF", "NCCL_ALGO"];

fn start(command: &Command, site: &mut Site, _: &mut Report<'_>) {
    (site.copies, site.gpus_in_sight, site.processes) = (Copies::Unknown, None, None);
    site.variables.push((VISIBLE_DEVICES, None));
    let Some(environment) = command.options.written("runtime-env-json") else { return };
    // The text may have unknown parts, so it is not parsed as a whole.
    for name in VARIABLES {
        let after = environment.value.as_str().split_once(&format!("\"{name}\"")).map(|(_, rest)| rest);
        let value = after.and_then(|rest| rest.split('"').nth(1));
        site.variables.extend(value.map(|value| (name, Some(environment.value.part(value)))));
    }
}
