//! torchtitan's `run_train.sh`, where that file is not at hand.

use super::launcher::Launcher;
use super::site::{Copies, Processes};

pub(super) static RUN_TRAIN: Launcher = Launcher {
    names: &["run_train.sh"],
    framework: Some(&crate::torchtitan::about::FRAMEWORK),
    start: |command, site, _| {
        let each = command.variable("NGPU").unwrap_or_else(|| command.default("NGPU", "8"));
        (site.processes, site.copies) = (Some(Processes::in_all(each.count())), Copies::Unknown);
    },
    ..Launcher::PLAIN
};
