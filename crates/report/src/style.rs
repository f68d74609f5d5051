//! Styles and safe text for a terminal. The printer strips the ANSI codes where they are not wanted.

use anstyle::{AnsiColor, Style};

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::BrightRed.on_default().bold();
pub(crate) const ASIDE: Style = AnsiColor::BrightCyan.on_default().bold();

/// Text with its control characters spelled out, so that a user's file cannot steer the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}
