//! Release numbers of frameworks.

use std::fmt;

/// Major, minor and patch number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

impl Version {
    /// Reads `0.16`, `v0.16.1`, `core_v0.16.1` or `2.16.0+cpu`; numbers left out are 0.
    pub fn parse(text: &str) -> Option<Self> {
        let text =
            ["core_v", "core_r", "core-", "v"].iter().find_map(|tag| text.strip_prefix(tag)).unwrap_or(text);
        let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        let numbers: Option<Vec<u32>> =
            text[..end].trim_end_matches('.').split('.').map(|n| n.parse().ok()).collect();
        let numbers = numbers?;
        let number = |index| numbers.get(index).copied().unwrap_or(0);
        Some(Self(number(0), number(1), number(2)))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self(year @ 1000.., 0, 0) => year.fmt(f),
            Self(major, minor, patch) => write!(f, "{major}.{minor}.{patch}"),
        }
    }
}
