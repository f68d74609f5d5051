//! A table from a front end's keys to an engine's settings.
//!
//! It is tab-separated text under a header, with comments after `#`.
//!
//! | Column | It holds |
//! |---|---|
//! | `keys` | the key. Without a default or a `sets` it may be a list, and `*` stands for any text; otherwise the rest of a list are other names of the first. |
//! | `default` | its value where it is left out, which may refer to other keys. `-3.12: a; b` is `a` up to release 3.12, and then `b`. |
//! | `sets` | what it stands for: cases joined by `; `, each written `TARGETS` or `TESTS: TARGETS`. Every case whose tests hold applies. |
//! | `effect` | what it does beyond that, as in a [table of effects](crate::effects). The engine's own table accounts for what it sets. |
//!
//! | Target | The key's value goes to |
//! |---|---|
//! | `@tp` | this setting of pipeplan's |
//! | `--flag`, `a.b` | this argument of the engine, or this key of its configuration |
//! | `TARGET=VALUE` | nothing, and the target gets this value |
//! | `*` | the engine's setting of the key's own name. If it has none, the effect applies, or else that of the name's words. |
//!
//! A test is `PATTERNS` for the key's own value, or `KEY=PATTERNS` for another's. A table is mounted at a section, and
//! its keys are relative to that unless they start with `/`.

use std::sync::OnceLock;

use pipeplan_diagnostics::Value;
use pipeplan_job::{Key, Version};
use pipeplan_syntax::compose::literal;
use rustc_hash::FxHashMap;
use wildmatch::WildMatch;

use crate::requirements::Releases;

pub(crate) struct Table {
    text: &'static str,
    index: OnceLock<Index>,
}

#[derive(Default)]
struct Index {
    rows: Vec<Row>,
    names: FxHashMap<&'static str, usize>,
    patterns: Vec<(WildMatch, usize)>,
}

pub(super) struct Row {
    pub(super) keys: Vec<&'static str>,
    default: &'static str,
    pub(super) cases: Vec<Case>,
    /// Whether the engine takes it by its name.
    pub(super) is_passed_on: bool,
    pub(super) effect: &'static str,
}

pub(super) struct Case {
    pub(super) tests: Vec<Test>,
    pub(super) target: Target,
    pub(super) value: Option<Value>,
}

/// Another key, or none for the row's own, and the patterns of which its value has to match one.
pub(super) type Test = (Option<&'static str>, &'static str);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Own(Key),
    Engine(String),
}

impl Table {
    pub(crate) const fn new(text: &'static str) -> Self {
        Self { text, index: OnceLock::new() }
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            for line in self.text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).skip(1) {
                let row = Row::parse(line).unwrap_or_else(|| panic!("a built-in table has the row `{line}`"));
                for &key in &row.keys {
                    match key.contains('*') {
                        true => index.patterns.push((WildMatch::new(key), index.rows.len())),
                        false => _ = index.names.insert(key, index.rows.len()),
                    }
                }
                index.rows.push(row);
            }
            index
        })
    }

    pub(super) fn rows(&self) -> &[Row] {
        &self.index().rows
    }

    pub(super) fn named(&self, key: &str) -> Option<&Row> {
        Some(&self.rows()[*self.index().names.get(key)?])
    }

    pub(super) fn matching(&self, key: &str) -> Option<&Row> {
        let (_, row) = self.index().patterns.iter().find(|(pattern, _)| pattern.matches(key))?;
        Some(&self.rows()[*row])
    }
}

/// The cases of a cell, each with its tests.
pub(super) fn cases(cell: &'static str) -> impl Iterator<Item = (Vec<Test>, &'static str)> {
    let test = |test: &'static str| match test.split_once('=').filter(|(key, _)| !key.ends_with('<')) {
        Some((key, patterns)) => (Some(key), patterns),
        None => (None, test),
    };
    let cases = cell.split("; ").map(|case| case.split_once(": ").unwrap_or(("", case)));
    cases.map(move |(tests, rest)| (tests.split_whitespace().map(test).collect(), rest))
}

impl Row {
    fn parse(line: &'static str) -> Option<Self> {
        let [keys, default, sets, effect] = <[&str; 4]>::try_from(Vec::from_iter(line.split('\t'))).ok()?;
        let mut row = Self {
            keys: keys.split(' ').collect(),
            default,
            cases: vec![],
            is_passed_on: sets == "*",
            effect,
        };
        for (tests, targets) in cases(sets).filter(|_| sets != "*") {
            for written in targets.split_whitespace() {
                let (name, value) = written
                    .split_once('=')
                    .map_or((written, None), |(name, text)| (name, Some(literal(text))));
                let target = match name.strip_prefix('@') {
                    Some(own) => Target::Own(Key::named(own)?),
                    None => Target::Engine(name.into()),
                };
                row.cases.push(Case { tests: tests.clone(), target, value });
            }
        }
        Some(row)
    }

    /// Whether its keys are names of one setting, which has a value even where none of them is written.
    pub(super) fn is_one_setting(&self) -> bool {
        !(self.default.is_empty() && self.cases.is_empty())
    }

    pub(super) fn default(&self, release: Version) -> Option<Value> {
        let in_release = |case: &'static str| match case.split_once(": ") {
            Some((releases, text)) => Releases::parse(releases)?.contains(release).then_some(text),
            None => Some(case),
        };
        self.default.split("; ").find_map(in_release).filter(|text| !text.is_empty()).map(literal)
    }
}
