//! The ways in which a spreadsheet or an editor dresses a schedule that PyTorch's loader does not take.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use pipeplan_job::words::list;
use pipeplan_job::{Finding, PYTORCH_LOADER, Severity, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Dress {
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

impl Dress {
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
pub(super) struct Seen(BTreeMap<Dress, Range<usize>>);

impl Seen {
    pub(super) fn note(&mut self, dress: Dress, bytes: Range<usize>) {
        self.0.entry(dress).or_insert(bytes);
    }

    pub(super) fn forget(&mut self, dress: Dress) {
        self.0.remove(&dress);
    }

    pub(super) fn warning(&self, source: &Arc<Source>) -> Option<Finding> {
        let found = list(self.0.keys().map(|dress| dress.words()), "and");
        let message = format!("PyTorch would refuse {} as it is saved: it has {found}", source.name());
        let mut finding = Finding::new(&PYTORCH_LOADER, Severity::Warning, message);
        for (dress, bytes) in &self.0 {
            finding.label(&source.span(bytes.clone()), dress.words());
        }
        finding.note(
            "pipeplan reads it all the same; `pipeplan simulate FILE -o clean.csv` writes a copy that loads",
        );
        (!self.0.is_empty()).then_some(finding)
    }
}
