//! The way that a framework's log is described: the words that mark a line, and what to note of it.

use std::collections::BTreeMap;
use std::str::FromStr;

use pipeplan_core::Bytes;
use pipeplan_diagnostics::{Document, Entry, FromValue, Value, is_secret_name};
use pipeplan_job::Key;
use pipeplan_measure::log::{Report, Steps};

use super::run::{Description, Peak, PeakKind, Per};

/// Megatron has about a thousand arguments.
const MOST_VALUES: usize = 4096;
const MOST_VALUE_BYTES: usize = 2048;
/// A finding shows this much of a line.
const SHOWN_CHARS: usize = 160;

pub(crate) const MIB: f64 = (1 << 20) as f64;
pub(crate) const GIB: f64 = (1 << 30) as f64;

pub(crate) type ReadLine = fn(&Line<'_>, &mut Notes);

pub(crate) struct LogFormat {
    /// Words that mark a line, wherever they stand in it, so that no launcher's prefix matters.
    pub(crate) lines: &'static [(&'static str, ReadLine)],
    /// Those of the words that begin a run. A restarted job appends to its log.
    pub(crate) starts: &'static [&'static str],
    pub(crate) per: Per,
    /// The job, from the values that were noted. It is given the global batch of the steady steps, if they have one.
    pub(crate) describe: fn(&Document, Option<u64>) -> Description,
}

impl LogFormat {
    pub(crate) const PLAIN: Self =
        Self { lines: &[], starts: &[], per: Per::Step, describe: |_, _| Description::default() };
}

pub(crate) struct Line<'l> {
    pub(crate) text: &'l str,
    /// What follows the words that mark it.
    pub(crate) rest: &'l str,
    /// The index of its file, and its number there.
    pub(crate) place: (usize, usize),
}

/// A value, with the line that gives it.
#[derive(Clone)]
pub(crate) struct Noted {
    pub(crate) value: String,
    pub(crate) place: (usize, usize),
    pub(crate) line: String,
}

/// What the lines of one format have said of one run.
#[derive(Default)]
pub(crate) struct Notes {
    pub(crate) values: BTreeMap<String, Noted>,
    pub(crate) steps: Steps,
    /// The number of reports that start-up spoils, if it is more than one.
    pub(crate) warm_up: usize,
    /// The likely reason, if it turns out to have no steps.
    pub(crate) without_steps: Option<&'static str>,
    pub(crate) peak: Option<Peak>,
    /// Reads every line, while the log is inside a list of settings.
    pub(crate) section: Option<ReadLine>,
}

impl Notes {
    /// Notes a value, unless it is a secret. Of two of one name, the later counts.
    pub(crate) fn note(&mut self, line: &Line<'_>, name: &str, value: impl ToString) {
        let value = value.to_string();
        if self.values.len() < MOST_VALUES
            && name.len() + value.len() <= MOST_VALUE_BYTES
            && !is_secret_name(name)
        {
            let shown = line.text.trim_end().chars().take(SHOWN_CHARS).collect();
            self.values.insert(name.to_owned(), Noted { value, place: line.place, line: shown });
        }
    }

    /// Begins a list of settings, after which steps may be missing for this reason.
    pub(crate) fn begin(&mut self, section: ReadLine, without_steps: &'static str) {
        (self.section, self.without_steps) = (Some(section), Some(without_steps));
    }

    /// Notes the count that follows a label, if the line has it.
    pub(crate) fn note_count(&mut self, line: &Line<'_>, name: &str, label: &str) {
        after::<u64>(line.rest, label).into_iter().for_each(|count| self.note(line, name, count));
    }

    /// Notes a line of the form `name: value`, as YAML has it.
    pub(crate) fn note_pair(&mut self, line: &Line<'_>) {
        // A launcher's prefix has a colon too, but no indentation before its name.
        let pair = line.text.match_indices(": ").find_map(|(at, _)| {
            let (before, name) = line.text[..at].rsplit_once("  ")?;
            let is_name = name.trim_start().starts_with(char::is_alphabetic)
                && name.trim_start().chars().all(is_in_name);
            (is_name && !before.contains('#')).then(|| (name.trim_start(), &line.text[at + 2..]))
        });
        let Some((name, value)) = pair else { return };
        let value = value.split(" #").flat_map(|value| value.split("  (")).next().unwrap_or_default();
        let value = value.trim().trim_matches(['\'', '"']);
        if !["", "null", "None"].contains(&value) {
            self.note(line, name, value);
        }
    }

    pub(crate) fn step(&mut self, step: Option<u64>, ms: f64, batch: Option<u64>) {
        self.steps.add(Report { step: step.unwrap_or(self.steps.next_step()), time: ms, batch });
    }

    pub(crate) fn memory(&mut self, bytes: Option<f64>, kind: PeakKind) {
        let peak = bytes.filter(|bytes| *bytes > 0.0).map(|bytes| Peak { bytes: Bytes(bytes as u64), kind });
        self.peak = highest(self.peak.into_iter().chain(peak));
    }
}

/// The highest of the peaks that are of the most telling kind.
pub(crate) fn highest(peaks: impl IntoIterator<Item = Peak>) -> Option<Peak> {
    peaks.into_iter().max_by_key(|peak| (peak.kind, peak.bytes))
}

pub(crate) fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The number at the start of a text, after blanks and a `:` or `=`. It may have commas between its thousands.
pub(crate) fn leading<T: FromStr>(text: &str) -> Option<T> {
    let text = text.trim_start_matches([' ', ':', '=']);
    let end = text.find(|c: char| !c.is_ascii_digit() && !".,eE+-".contains(c)).unwrap_or(text.len());
    let number = text[..end].trim_end_matches(|c: char| !c.is_ascii_digit());
    number.parse().ok().or_else(|| number.replace(',', "").parse().ok())
}

/// The number that follows a label.
pub(crate) fn after<T: FromStr>(text: &str, label: &str) -> Option<T> {
    let at = memchr::memmem::find(text.as_bytes(), label.as_bytes())?;
    leading(&text[at + label.len()..])
}

/// A value that was noted.
pub(crate) fn value<T: FromValue>(values: &Document, name: &str) -> Option<T> {
    values.get(name)?.value.to()
}

/// An entry in the place of a noted one.
pub(crate) fn renamed(entry: &Entry, key: &str, value: impl Into<Value>) -> Entry {
    Entry { span: entry.span.clone(), ..Entry::new(key, value) }
}

/// The noted values that have the names of pipeplan's own settings.
pub(crate) fn own_settings(values: &Document, keys: &[Key]) -> Vec<Entry> {
    keys.iter().filter_map(|key| values.get(key.name())).cloned().collect()
}
