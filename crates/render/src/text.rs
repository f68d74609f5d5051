//! Text in pictures: escaping, measuring and number formats.

use std::fmt::{self, Write};

/// Arial, Helvetica, Liberation Sans and the bundled font all have the widths in [`ADVANCES`].
pub(crate) const FONT_FAMILY: &str = "Helvetica, Arial, 'Liberation Sans', sans-serif";

/// Widths of the printable ASCII characters, in hundredths of the font size.
const ADVANCES: [u8; 95] = [
    28, 28, 35, 56, 56, 89, 67, 19, 33, 33, 39, 58, 28, 33, 28, 28, 56, 56, 56, 56, 56, 56, 56, 56, 56, 56,
    28, 28, 58, 58, 58, 56, 102, 67, 67, 72, 72, 67, 61, 78, 72, 28, 50, 67, 56, 83, 72, 78, 67, 78, 72, 67,
    61, 72, 67, 94, 67, 67, 61, 28, 28, 28, 47, 56, 33, 56, 56, 50, 56, 56, 28, 56, 56, 22, 22, 50, 22, 83,
    56, 56, 56, 56, 33, 50, 28, 56, 50, 72, 50, 50, 50, 33, 26, 33, 58,
];

fn advance(character: char) -> f64 {
    let other = if character < '\u{2000}' { 62 } else { 100 };
    f64::from(*ADVANCES.get((character as usize).wrapping_sub(32)).unwrap_or(&other)) / 100.0
}

/// The width of `text` in pixels at font size `size`.
pub(crate) fn width(text: &str, size: f64) -> f64 {
    text.chars().map(advance).sum::<f64>() * size
}

/// `text` on one line, cut with an ellipsis where it is wider than `available`.
pub(crate) fn fit(text: &str, size: f64, available: f64) -> String {
    let text = one_line(text);
    if width(&text, size) <= available {
        return text;
    }
    let mut used = size;
    let kept = text.chars().take_while(|&character| {
        used += advance(character) * size;
        used <= available
    });
    kept.chain(['…']).collect()
}

/// `text` with spaces for line breaks and for the characters that XML forbids.
pub(crate) fn one_line(text: &str) -> String {
    text.replace(
        |character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}'),
        " ",
    )
}

/// Displays text as the content of an XML or HTML element.
pub(crate) struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        one_line(self.0).chars().try_for_each(|character| match character {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            _ => f.write_char(character),
        })
    }
}

/// A number to `digits` significant digits, keeping its whole part and no trailing zeros.
pub(crate) fn number(value: f64, digits: i32) -> String {
    if value == 0.0 {
        return "0".into();
    }
    let magnitude = value.abs().log10().floor();
    if !(-12.0..15.0).contains(&magnitude) {
        return format!("{value:.1e}");
    }
    let decimals = (digits - 1 - magnitude as i32).max(0) as usize;
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_significant_digits() {
        let shown =
            [0.0, 1500.4, 0.30000000000000004, 12.3456, 0.000012346, 1e300].map(|value| number(value, 4));
        assert_eq!(shown, ["0", "1500", "0.3", "12.35", "0.00001235", "1.0e300"]);
    }

    #[test]
    fn long_text_is_cut_to_its_room() {
        let cut = fit(&"wide ".repeat(100), 10.0, 120.0);
        assert!(cut.ends_with('…') && (100.0..=120.0).contains(&width(&cut, 10.0)), "{cut}");
        assert_eq!(fit("two\nlines", 10.0, 120.0), "two lines");
    }
}
