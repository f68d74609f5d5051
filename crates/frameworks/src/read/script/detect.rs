//! Tells from a command which framework it trains with.

use pipeplan_shell::Launch;
use pipeplan_syntax::ScriptFiles;

use crate::read::command::Command;
use crate::read::foreign::{self, Foreign};
use crate::registry::FRONT_ENDS;
use crate::{Framework, launchers};

#[derive(Clone, Copy)]
pub(super) enum Trainer {
    Known(&'static Framework),
    Foreign(&'static Foreign),
    /// A program under a launcher, a Python file, or a module with a name such as `x.trainer.main`.
    Unrecognised,
}

impl Trainer {
    /// A script's real job outranks the conversions and downloads around it.
    pub(super) fn certainty(self) -> u8 {
        u8::from(!matches!(self, Self::Unrecognised))
    }
}

/// `None` for a command that trains nothing.
pub(super) fn trainer(launch: &Launch, files: &mut ScriptFiles) -> Option<Trainer> {
    let program = launch.program.as_str();
    if launch.is_remainder() {
        return None;
    }
    let name = program.rsplit('/').next().unwrap_or_default();
    let keys: Vec<&str> =
        launch.arguments.iter().filter_map(|word| word.as_str().split('=').next()).collect();
    let on_disk =
        launch.found.get(program).and_then(|path| files.source(path)).map(|(_, source)| source.text());
    let code = launch.written.get(program).map(|text| text.as_str()).or(on_disk).unwrap_or_default();
    if let Some(foreign) = foreign::of_command(program, &keys, code) {
        return Some(Trainer::Foreign(foreign));
    }
    let command = Command { program, name, keys, code, launched_for: launchers::framework(launch) };
    match FRONT_ENDS.iter().find(|front_end| front_end.is_started_by(&command)) {
        Some(front_end) => Some(Trainer::Known(front_end.framework())),
        None => {
            let is_python = name.ends_with(".py") || (name.contains(".train") && !name.ends_with(".sh"));
            (launchers::has_launcher(launch) || is_python).then_some(Trainer::Unrecognised)
        }
    }
}
