//! Tables of what each setting does to time and memory, which give a job's list of settings that are not modelled.
//!
//! A table is tab-separated text under a header, with comments after `#`. A row's first column has the names, which may
//! hold `*`, and its last column their effect. A row that stops short of that column is passed over.

mod effect;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use pipeplan_diagnostics::{Document, Entry, Value};
use pipeplan_job::{Affects, Job, Unmodelled};
use wildmatch::WildMatch;

use self::effect::Context;
pub(crate) use self::effect::matches;

/// For a name that no table has: the words that tell what it is about, the weightiest first.
static WORDS: Effects = Effects::new(include_str!("words.tsv"));
pub(crate) static ENVIRONMENT: Effects = Effects::new(include_str!("environment.tsv"));

/// The last table for a program that acts on no setting but those in its own.
pub(crate) static NOTHING_ELSE: Effects = Effects::new("names\teffect\n*\tirrelevant");

/// One table, indexed when it is first used.
#[derive(Debug)]
pub struct Effects {
    text: &'static str,
    index: OnceLock<Index>,
}

/// A row's position and its effect.
type Row = (usize, &'static str);

#[derive(Debug, Default)]
struct Index {
    names: HashMap<&'static str, Row>,
    patterns: Vec<(WildMatch, Row)>,
}

impl Effects {
    /// The table of this text.
    pub const fn new(text: &'static str) -> Self {
        Self { text, index: OnceLock::new() }
    }

    /// Each name with its effect.
    pub(crate) fn rows(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let lines = self.text.lines().filter(|line| !line.starts_with('#')).skip(1);
        let columns =
            self.text.lines().find(|line| !line.starts_with('#')).unwrap_or_default().split('\t').count();
        let cells = lines
            .filter_map(move |line| Some((line.split_once('\t')?.0, line.split('\t').nth(columns - 1)?)));
        cells.flat_map(|(names, effect)| names.split(' ').map(move |name| (name, effect)))
    }

    /// The row that has the name itself, or else the first whose pattern matches.
    fn find(&self, name: &str) -> Option<Row> {
        let Index { names, patterns } = self.index.get_or_init(|| {
            let mut index = Index::default();
            for (position, (name, effect)) in self.rows().enumerate() {
                match name.contains('*') {
                    true => index.patterns.push((WildMatch::new(name), (position, effect))),
                    false => _ = index.names.insert(name, (position, effect)),
                }
            }
            index
        });
        let matching = || patterns.iter().find(|(pattern, _)| pattern.matches(name)).map(|(_, row)| row);
        names.get(name).or_else(matching).copied()
    }

    /// Those of a document's `entries` that a prediction leaves out, by this table and without a job's other settings.
    pub fn unmodelled<'d>(
        &self,
        document: &'d Document,
        entries: impl DoubleEndedIterator<Item = &'d Entry>,
    ) -> Vec<Unmodelled> {
        list(&[self], Context { document, job: &Job::default() }, entries, as_written)
    }
}

/// Gives an entry's name as the tables spell it.
pub(crate) type Spelling = for<'e> fn(&'e Entry) -> Cow<'e, str>;

pub(crate) fn as_written(entry: &Entry) -> Cow<'_, str> {
    entry.key.as_str().into()
}

/// For programs that take `--max-length` and `--max_length` alike, and `max_length` in a file.
pub(crate) fn in_snake_case(entry: &Entry) -> Cow<'_, str> {
    entry.snake_name().into()
}

/// The settings of a document that a prediction of this job leaves out.
pub(crate) fn unmodelled(
    document: &Document,
    job: &Job,
    tables: &[&Effects],
    spelling: Spelling,
) -> Vec<Unmodelled> {
    // A section is judged by its members, and the words before a command's first flag have no name.
    let entries =
        document.entries.iter().filter(|entry| entry.value != Value::Table && !entry.key.is_empty());
    list(tables, Context { document, job }, entries, spelling)
}

fn list<'d>(
    tables: &[&Effects],
    context: Context<'_>,
    entries: impl DoubleEndedIterator<Item = &'d Entry>,
    spelling: Spelling,
) -> Vec<Unmodelled> {
    let mut seen = HashSet::new();
    // Of two entries with one name, the later counts.
    let judge = |entry: &'d Entry| {
        let name = spelling(entry);
        let row = tables.iter().find_map(|table| table.find(&name)).or_else(|| by_words(&name));
        let effect = row.map_or(effect::UNKNOWN, |(_, effect)| effect);
        let affects = seen.insert(name).then(|| effect::of(effect, &entry.value, context))??;
        Some(Unmodelled::new(&entry.key, affects, entry.span.clone()))
    };
    let mut found: Vec<_> = entries.rev().filter_map(judge).collect();
    found.reverse();
    found
}

/// What an outcome such as `time+ memory-` moves. Without one, the words of the name decide.
pub(crate) fn affects(name: &str, outcome: Option<&str>) -> Option<Affects> {
    let outcome = outcome.or_else(|| Some(by_words(name)?.1)).unwrap_or(effect::UNKNOWN);
    effect::of_outcome(outcome)
}

fn by_words(name: &str) -> Option<Row> {
    let name = name.to_ascii_lowercase();
    name.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(|word| WORDS.find(word)).min()
}

#[cfg(test)]
mod tests {
    use pipeplan_diagnostics::Role;

    use super::*;

    /// Fails on a name that the table has twice, and on an effect that is not well formed.
    fn assert_well_formed(table: &Effects) {
        let mut names = HashSet::new();
        for line in table.text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            assert!(line.contains('\t'), "`{line}` has no tab");
        }
        for (name, effect) in table.rows() {
            assert!(!name.is_empty() && names.insert(name), "`{name}` is there twice");
            assert!(effect::is_well_formed(effect), "{name} has the effect `{effect}`");
        }
    }

    #[test]
    fn every_table_is_well_formed() {
        let folders = ["/src/read/model"].map(|path| env!("CARGO_MANIFEST_DIR").to_owned() + path);
        let frameworks = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap();
        let folders = frameworks.map(|entry| entry.unwrap().path()).chain(folders.map(Into::into));
        let files = folders.flat_map(std::fs::read_dir).flatten().map(|entry| entry.unwrap().path());
        let tables: Vec<_> = files.filter(|path| path.extension().is_some_and(|end| end == "tsv")).collect();
        assert!(tables.len() > crate::frameworks().count(), "{tables:?}");
        for path in tables {
            let text = std::fs::read_to_string(path).unwrap();
            if text.contains("\teffect\n") && !text.contains("\tsets\t") {
                assert_well_formed(&Effects::new(text.leak()));
            }
        }
    }

    #[test]
    fn a_name_that_no_table_has_is_judged_by_its_words() {
        let is_listed = |name: &str| {
            let document = Document::new(Role::Args, vec![Entry::new(name, "1")]);
            !Effects::new("").unmodelled(&document, document.entries.iter()).is_empty()
        };
        for name in ["--mlflow-uri", "--log-activation-memory", "--train_file", "--vision_lr", "--HF_TOKEN"] {
            assert!(!is_listed(name), "{name}");
        }
        for name in
            ["--swap-attention", "--teacher_model_path", "--save-memory", "--data-parallel-shards", "--x"]
        {
            assert!(is_listed(name), "{name}");
        }
    }
}
