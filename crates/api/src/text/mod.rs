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
pub(crate) use summary::{check, describe, rank_table, simulation, undecided};

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::BrightRed.on_default().bold();
const ASIDE: Style = AnsiColor::BrightCyan.on_default().bold();

/// Text with its control characters spelled out, so that a user's file cannot steer the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

/// A figure with at most three decimals and no trailing zeros.
pub(crate) fn figure(value: f64) -> String {
    if value != 0.0 && value.abs() < 1e-3 {
        return format!("{value:.2e}");
    }
    format!("{value:.3}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// A ratio in percent.
pub(crate) fn percent(ratio: f64) -> String {
    format!("{:.1}%", 100.0 * ratio)
}
