//! What part of a timeline to show, and what to single out.

use std::ops::RangeInclusive;
use std::str::FromStr;

/// Options for a [`Figure`](crate::Figure). The default shows everything and singles out nothing.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct View {
    /// A heading above all the timelines.
    pub title: Option<String>,
    /// The stretch of time to show.
    pub window: Option<Window>,
    /// The ranks to show.
    pub ranks: Option<Ranks>,
    /// Singles out the chain of actions that sets the step time.
    pub critical_path: bool,
    /// Singles out one micro-batch's journey.
    pub follow: Option<u32>,
    /// Draws a memory track under each rank.
    pub memory: bool,
    /// The width of an SVG in pixels.
    pub width: Option<u32>,
}

impl View {
    /// The flags of the options that are set.
    pub fn flags(&self) -> impl Iterator<Item = &'static str> + use<> {
        let options = [
            ("--window", self.window.is_some()),
            ("--ranks", self.ranks.is_some()),
            ("--critical-path", self.critical_path),
            ("--follow", self.follow.is_some()),
            ("--memory", self.memory),
            ("--width", self.width.is_some()),
            ("--title", self.title.is_some()),
        ];
        options.into_iter().filter_map(|(flag, set)| set.then_some(flag))
    }
}

/// A stretch of time in milliseconds, written `10..20`, `10..` or `..20`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub(crate) start_ms: f64,
    pub(crate) end_ms: f64,
}

impl FromStr for Window {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bound = |text: &str, open: f64| match text.trim() {
            "" => Some(open),
            number => number.parse().ok().filter(|ms: &f64| ms.is_finite() && *ms >= 0.0),
        };
        let ends = ["..", ":", ","].into_iter().find_map(|separator| text.split_once(separator));
        let ends = ends.or_else(|| text.split_once('-').filter(|(start, _)| !start.trim().is_empty()));
        match ends.and_then(|(start, end)| bound(start, 0.0).zip(bound(end, f64::INFINITY))) {
            Some((start_ms, end_ms)) if start_ms < end_ms => Ok(Self { start_ms, end_ms }),
            Some(_) => Err("the window must end after it starts".into()),
            None => Err("expected START..END in milliseconds, such as 10..25, 10.. or ..25".into()),
        }
    }
}

/// A choice of ranks, written `0-3,7`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ranks(Vec<RangeInclusive<u32>>);

impl Ranks {
    pub(crate) fn contains(&self, rank: u32) -> bool {
        self.0.iter().any(|range| range.contains(&rank))
    }

    pub(crate) fn highest(&self) -> u32 {
        self.0.iter().map(|range| *range.end()).max().unwrap_or(0)
    }
}

impl FromStr for Ranks {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = |item: &str| {
            let (first, last) =
                item.split_once('-').or_else(|| item.split_once("..")).unwrap_or((item, item));
            let (first, last) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
            (first <= last).then_some(first..=last)
        };
        let ranges = text.trim().trim_end_matches(',').split(',').map(range).collect::<Option<_>>();
        ranges.map(Self).ok_or_else(|| "expected ranks and rising ranges of them, such as 0-3,7".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_are_read_as_people_type_them() {
        for text in ["1.5..20", "1.5:20", "1.5-20", " 1.5 , 2e1 "] {
            assert_eq!(text.parse(), Ok(Window { start_ms: 1.5, end_ms: 20.0 }), "{text}");
        }
        assert_eq!("..5".parse(), Ok(Window { start_ms: 0.0, end_ms: 5.0 }));
        for text in ["", "5", "-5", "-1..5", "5..5", "9..2", "nan..3", "1..inf", "a..b"] {
            assert!(text.parse::<Window>().is_err(), "{text}");
        }
    }

    #[test]
    fn ranks_are_lists_of_inclusive_ranges() {
        assert_eq!("0-3, 7,9..10".parse(), Ok(Ranks(vec![0..=3, 7..=7, 9..=10])));
        for text in ["", "3-1", "-1", "1,,2", "x", "99999999999"] {
            assert!(text.parse::<Ranks>().is_err(), "{text}");
        }
    }
}
