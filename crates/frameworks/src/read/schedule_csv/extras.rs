//! What a spreadsheet or an editor adds to a schedule file, and PyTorch's loader does not take.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::rules::given::loader::LOADER;
use pipeplan_diagnostics::words::list;
use pipeplan_diagnostics::{Severity, Source};
use pipeplan_job::Finding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Extra {
    ByteOrderMark,
    Semicolons,
    Tabs,
    Heading,
    Comment,
    RankNames,
    LowerCase,
    StrayQuotes,
    EmptyLine,
    /// Only in a file with communication; a compute-only file may be padded.
    EmptyCell,
}

impl Extra {
    fn words(self) -> &'static str {
        match self {
            Self::ByteOrderMark => "a byte order mark",
            Self::Semicolons => "semicolons between cells",
            Self::Tabs => "tabs between cells",
            Self::Heading => "a title or header row",
            Self::Comment => "a comment",
            Self::RankNames => "a column of rank names",
            Self::LowerCase => "lower case",
            Self::StrayQuotes => "a quote that does not enclose its cell",
            Self::EmptyLine => "an empty line",
            Self::EmptyCell => "an empty cell beside sends and receives",
        }
    }
}

/// The first place at which each was seen.
#[derive(Debug, Default)]
pub(super) struct Seen(BTreeMap<Extra, Range<usize>>);

impl Seen {
    pub(super) fn note(&mut self, extras: Extra, bytes: Range<usize>) {
        self.0.entry(extras).or_insert(bytes);
    }

    pub(super) fn forget(&mut self, extras: Extra) {
        self.0.remove(&extras);
    }

    pub(super) fn warning(&self, source: &Arc<Source>) -> Option<Finding> {
        let found = list(self.0.keys().map(|extras| extras.words()), "and");
        let message = format!("PyTorch would refuse {} as it is saved: it has {found}", source.name());
        let mut finding = Finding::new(&LOADER, Severity::Warning, message);
        for (extras, bytes) in &self.0 {
            finding.label(&source.span(bytes.clone()), extras.words());
        }
        finding.note(
            "pipeplan reads it all the same; `pipeplan simulate FILE -o clean.csv` writes a copy that loads",
        );
        (!self.0.is_empty()).then_some(finding)
    }
}
