//! Commands that start a program in a way that pipeplan cannot follow.

use super::launcher::{Command, Launcher};
use super::report::Report;
use super::setting::unknown;
use super::site::{Copies, Site, VISIBLE_DEVICES};

/// What these start has other GPUs than the script.
pub(super) static ELSEWHERE: Launcher = Launcher {
    names: &["ssh", "pdsh", "docker", "podman"],
    reaches_other_nodes: true,
    start: |_, site, _| {
        (site.copies, site.gpus_in_sight, site.gpus_in_all) = (Copies::Unknown, None, None);
        site.variables.push((VISIBLE_DEVICES, None));
    },
    ..Launcher::PLAIN
};

pub(super) static UNKNOWN: Launcher = Launcher { reaches_other_nodes: true, start, ..Launcher::PLAIN };

fn start(_: &Command, site: &mut Site, _: &mut Report<'_>) {
    site.copies = Copies::Unknown;
    site.processes.get_or_insert_with(|| Err(unknown("the launcher is not one that pipeplan knows")));
}
