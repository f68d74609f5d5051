//! One pass over a log, which hands each marked line to its format.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use pipeplan_core::Bytes;
use pipeplan_diagnostics::words::{count, list};
use pipeplan_diagnostics::{Document, Entry, Refusal, Role, Source, refuse};
use pipeplan_job::{Job, Key, Table};
use pipeplan_measure::log::{Steady, for_each_line};
use pipeplan_syntax::Files;

use super::common::{self, OUT_OF_MEMORY};
use super::format::{Line, LogFormat, Noted, Notes, ReadLine, highest};
use super::run::{LoggedRun, LoggedStep, OutOfMemory};

/// An excerpt has an empty line for each that it leaves out, so later lines are not shown.
const LAST_LINE_SHOWN: usize = 2_000_000;

/// The notes of each format on one run. Those of the [common](common::FORMAT) lines come first.
pub(crate) struct Run(Vec<Notes>);

pub(crate) struct Scanner {
    formats: Vec<&'static LogFormat>,
    markers: AhoCorasick,
    /// For each marker: its format's index, its reader, and whether it begins a run.
    readers: Vec<(usize, ReadLine, bool)>,
}

impl Run {
    fn has_outcome(&self) -> bool {
        self.0.iter().any(|notes| notes.steps.count() > 0) || self.0[0].values.contains_key(OUT_OF_MEMORY)
    }

    /// The steady step, with the index of its format. Where two formats report each step, the earlier counts.
    fn steady(&self) -> Option<(usize, Steady)> {
        self.0
            .iter()
            .enumerate()
            .find_map(|(index, notes)| Some((index, notes.steps.steady(notes.warm_up.max(1))?)))
    }

    fn is_measured(&self) -> bool {
        self.steady().is_some() || self.0[0].values.contains_key(OUT_OF_MEMORY)
    }

    /// Adds the log of another node. Returns the name of a count on which they differ, if they are of two runs.
    pub(crate) fn join(&mut self, other: Run) -> Option<String> {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            for (name, noted) in other.values {
                let is_size = name.ends_with("_size") || Key::named(&name).is_some();
                match own.values.get(&name) {
                    Some(held) if is_size && held.value != noted.value => return Some(name),
                    _ => drop(own.values.insert(name, noted)),
                }
            }
            if other.steps.count() > own.steps.count() {
                own.steps = other.steps;
            }
            (own.peak, own.warm_up) =
                (highest(own.peak.into_iter().chain(other.peak)), own.warm_up.max(other.warm_up));
        }
        None
    }
}

impl Scanner {
    pub(crate) fn new(formats: &[&'static LogFormat]) -> Result<Self, Refusal> {
        let formats: Vec<_> = [&common::FORMAT].into_iter().chain(formats.iter().copied()).collect();
        let (words, readers): (Vec<&str>, _) = (formats.iter().enumerate())
            .flat_map(|(index, format)| {
                format
                    .lines
                    .iter()
                    .map(move |&(words, read)| (words, (index, read, format.starts.contains(&words))))
            })
            .unzip();
        let mut builder = AhoCorasick::builder();
        let markers =
            builder.kind(Some(AhoCorasickKind::DFA)).match_kind(MatchKind::LeftmostLongest).build(words);
        Ok(Self { formats, markers: markers.map_err(refuse)?, readers })
    }

    fn blank(&self) -> Run {
        Run(self.formats.iter().map(|_| Notes::default()).collect())
    }

    /// The last run of a file that measured anything, or else its last. None if the file is no training log.
    pub(crate) fn scan(&self, files: &Files, path: &Path, file: usize) -> Result<Option<Run>, Refusal> {
        let (mut run, mut earlier, mut has_started) = (self.blank(), None, false);
        let visit = |number, text: &str| {
            let place = (file, number);
            for notes in &mut run.0 {
                notes.section.into_iter().for_each(|read| read(&Line { text, rest: text, place }, notes));
            }
            for found in self.markers.find_iter(text) {
                let (format, read, starts) = self.readers[found.pattern()];
                if starts && run.has_outcome() {
                    let ended = std::mem::replace(&mut run, self.blank());
                    run.0[0].values.extend(
                        ended.0[0]
                            .values
                            .get_key_value(Key::Gpu.name())
                            .map(|(name, gpu)| (name.clone(), gpu.clone())),
                    );
                    earlier = Some(ended).filter(Run::is_measured).or(earlier.take());
                }
                has_started |= starts;
                read(&Line { text, rest: &text[found.end()..], place }, &mut run.0[format]);
            }
        };
        for_each_line(files, path, visit)
            .map_err(|error| Refusal::new(format!("cannot read {}: {error}", path.display())))?;
        let earlier = earlier.filter(|_| !run.is_measured());
        Ok(earlier.or((has_started || run.has_outcome()).then_some(run)))
    }

    /// What the notes come to. `names` are those of the files.
    pub(crate) fn conclude(&self, run: &Run, names: &[String]) -> LoggedRun {
        let (excerpts, values) = placed(run, names);
        let steady = run.steady();
        let batch = steady.and_then(|(_, steady)| steady.batch);
        let described = self.formats.iter().zip(&values).filter(|(_, values)| !values.entries.is_empty());
        let described = described.map(|(format, values)| (format.describe)(values, batch));
        let mut described: Vec<_> = described.filter(|job| job.target.is_some()).collect();
        // The first format in the framework's words describes the job. An engine beneath it knows how it is trained.
        described.sort_by_key(|job| job.native.is_empty());
        let mut described = described.into_iter();
        let mut description = described.next().unwrap_or_default();
        let is_training =
            |entry: &Entry| Key::named(&entry.key).is_some_and(|key| key.table() == Table::Training);
        description.implied.extend(described.flat_map(|other| other.implied).filter(is_training));
        let gpu = values[0].get(Key::Gpu.name());
        description.implied.extend(gpu.cloned());
        description.implied.retain_mut(|entry| {
            let parsed = Key::named(&entry.key).and_then(|key| key.domain().parse(&entry.value).ok());
            parsed.map(|value| entry.value = value).is_some()
        });

        let reports = run.0.iter().map(|notes| notes.steps.count()).max().unwrap_or(0);
        let (name, why) = (list(names, "and"), run.0.iter().find_map(|notes| notes.without_steps));
        let step = steady
            .map(|(index, Steady { time, reports, .. })| LoggedStep {
                reports,
                ms: time,
                per: self.formats[index].per,
            })
            .ok_or_else(|| match reports {
                0 => format!(
                    "no step is timed in {name}{}",
                    why.map(|why| format!(" ({why})")).unwrap_or_default()
                ),
                _ => format!("the run in {name} has not settled after {}", count(reports, "timed step")),
            });
        let out_of_memory = values[0].get(OUT_OF_MEMORY).map(|entry| OutOfMemory {
            span: entry.span.clone(),
            capacity: entry.value.to().filter(|&bytes| bytes > 0).map(Bytes),
        });
        LoggedRun {
            name,
            step,
            peak: highest(run.0.iter().filter_map(|notes| notes.peak)),
            out_of_memory,
            has_trained: reports > 0,
            names_gpu: gpu.is_some(),
            description,
            excerpts,
            job: Job::default(),
            errors: vec![],
        }
    }
}

/// An excerpt of each file with the noted lines at their own numbers, and each format's values with places in those.
fn placed(run: &Run, names: &[String]) -> (Vec<Arc<Source>>, Vec<Document>) {
    let noted = run.0.iter().flat_map(|notes| notes.values.values());
    let lines: BTreeMap<_, _> = noted.map(|noted| (noted.place, noted.line.as_str())).collect();
    let (mut texts, mut ranges) = (vec![(String::new(), 1); names.len()], BTreeMap::new());
    for (&(file, number), line) in lines.iter().filter(|((_, number), _)| *number <= LAST_LINE_SHOWN) {
        let (text, at) = &mut texts[file];
        text.extend(std::iter::repeat_n('\n', number - std::mem::replace(at, number)));
        ranges.insert(
            (file, number),
            text.len() + line.len() - line.trim_start().len()..text.len() + line.len(),
        );
        text.push_str(line);
    }
    let excerpts: Vec<_> = names.iter().zip(texts).map(|(name, (text, _))| Source::new(name, text)).collect();
    let entry = |(name, noted): (&String, &Noted)| Entry {
        span: ranges.get(&noted.place).map(|range| excerpts[noted.place.0].span(range.clone())),
        ..Entry::new(name, noted.value.as_str())
    };
    let values =
        run.0.iter().map(|notes| Document::new(Role::Implied, notes.values.iter().map(entry).collect()));
    let values = values.collect();
    (excerpts, values)
}
