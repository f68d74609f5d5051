//! Ranges of releases, as tables write them.

use pipeplan_diagnostics::words::list;
use pipeplan_job::Version;

/// Ranges such as `0.4 0.9-0.13 0.18-`, each with both of its ends and all of their patch releases.
/// No range at all stands for every release.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Releases(Vec<(Version, Option<Version>)>);

impl Releases {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let range = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let first = if first.is_empty() { Version::default() } else { Version::parse(first)? };
            Some((first, if last.is_empty() { None } else { Some(Version::parse(last)?) }))
        };
        text.split_whitespace().map(range).collect::<Option<_>>().map(Self)
    }

    /// The ranges of some series, given in order.
    pub(crate) fn of(series: &[Version]) -> Self {
        let runs = series.chunk_by(|a, b| (a.0, a.1 + 1) == (b.0, b.1));
        Self(runs.map(|run| (run[0], run.last().copied())).collect())
    }

    pub(crate) fn contains(&self, Version(major, minor, _): Version) -> bool {
        let series = Version(major, minor, 0);
        self.0.is_empty()
            || self.0.iter().any(|&(first, last)| first <= series && last.is_none_or(|last| series <= last))
    }
}

/// `0.4, 0.9 to 0.13 and 0.18 or later`.
impl std::fmt::Display for Releases {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = |Version(major, minor, _)| format!("{major}.{minor}");
        let range = |&(first, last): &(Version, Option<Version>)| match last {
            None => format!("{} or later", name(first)),
            Some(last) if first == Version::default() => format!("{} or earlier", name(last)),
            Some(last) if first == last => name(first),
            Some(last) => format!("{} to {}", name(first), name(last)),
        };
        f.write_str(&list(self.0.iter().map(range), "and"))
    }
}
