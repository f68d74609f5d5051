//! Results as text for a terminal. Styles are ANSI codes, which the printer strips where they are not wanted.

mod excerpts;
mod findings;
mod github;
mod measured;
mod summary;

use anstyle::{AnsiColor, Style};

pub use findings::refusal_text;
pub(crate) use findings::{findings, wants};
pub use github::github_annotations;
pub(crate) use measured::measured;
pub(crate) use pipeplan_job::words::{figure, percent};
pub(crate) use summary::{check, describe, rank_table, simulation, undecided};

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::BrightRed.on_default().bold();
const ASIDE: Style = AnsiColor::BrightCyan.on_default().bold();

/// Text with its control characters spelled out, so that a user's file cannot steer the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}
