//! The flags with which a verb edits the user's files.

use clap::Args;
use pipeplan_api::{Patch, Refusal, Report};

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Editing")]
pub(crate) struct Fixing {
    /// Write the first fix of each error into the files, if the job then has none
    #[arg(long, requires = "files")]
    fix: bool,
    /// Print those fixes as a patch, and write nothing
    #[arg(long, requires = "files", conflicts_with_all = ["format", "outputs"])]
    diff: bool,
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Editing")]
pub(crate) struct Applying {
    /// Write the layout of this number into the files
    #[arg(long, value_name = "N", requires = "files", value_parser = clap::value_parser!(u8).range(1..=100))]
    apply: Option<u8>,
    /// Print that layout, or else the first, as a patch, and write nothing
    #[arg(long, requires = "files", conflicts_with_all = ["format", "outputs"])]
    diff: bool,
}

/// What a command is to do to the user's files.
#[derive(Clone, Copy)]
pub(crate) struct Editing {
    /// The layout of a plan, from 1.
    layout: usize,
    /// Whether the patch is printed, and not written.
    pub(crate) is_diff: bool,
}

impl Fixing {
    pub(crate) fn editing(self) -> Option<Editing> {
        (self.fix || self.diff).then_some(Editing { layout: 0, is_diff: self.diff })
    }
}

impl Applying {
    pub(crate) fn editing(self) -> Option<Editing> {
        let layout = self.apply.or(self.diff.then_some(1))?;
        Some(Editing { layout: layout.into(), is_diff: self.diff })
    }
}

impl Editing {
    /// The edits that this report holds for the command.
    pub(crate) fn patch(self, report: &dyn Report) -> Result<Patch, Refusal> {
        report.edits(self.layout)
    }
}
