//! The table of Hugging Face model types.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use pipeplan_diagnostics::Value;
use pipeplan_job::{Key, Mixer};
use serde::Deserialize;

use super::tower::Tower;

const TESTED: &str = "a test reads every model type";

/// An entry of `architectures.toml`, which describes the fields.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Row {
    like: Vec<String>,
    reads: BTreeMap<String, String>,
    settings: toml::Table,
    needs: Vec<String>,
    tower: Option<Tower>,
    recurrent: Option<String>,
    multi_query: bool,
    unused_positions: u64,
}

static ROWS: LazyLock<BTreeMap<String, Row>> =
    LazyLock::new(|| toml::from_str(include_str!("architectures.toml")).expect(TESTED));

/// An entry with all that it is like.
#[derive(Default)]
pub(super) struct Architecture {
    pub(super) reads: BTreeMap<Key, Vec<&'static str>>,
    pub(super) settings: BTreeMap<Key, Value>,
    pub(super) needs: Vec<Key>,
    pub(super) tower: Option<Tower>,
    pub(super) recurrent: Option<Mixer>,
    pub(super) multi_query: bool,
    pub(super) unused_positions: u64,
}

impl Architecture {
    pub(super) fn of(model_type: &str) -> Option<Self> {
        let row = ROWS.get(model_type).filter(|_| !model_type.starts_with('_'))?;
        Some(Self::default().with(row))
    }

    /// The sizes that every file spells in one of a few ways.
    pub(super) fn unknown() -> Self {
        Self::default().with(&ROWS["_any"])
    }

    fn with(self, row: &'static Row) -> Self {
        let mut all = row.like.iter().fold(self, |all, name| all.with(&ROWS[name]));
        let key = |name: &String| Key::named(name).expect(TESTED);
        all.reads.extend(row.reads.iter().map(|(name, theirs)| (key(name), theirs.split(' ').collect())));
        for (name, value) in &row.settings {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            all.settings.insert(key(name), key(name).domain().parse(&text.into()).expect(TESTED));
        }
        all.needs.extend(row.needs.iter().map(key));
        Self {
            tower: row.tower.or(all.tower),
            recurrent: row.recurrent.as_deref().and_then(Mixer::named).or(all.recurrent),
            multi_query: row.multi_query,
            unused_positions: row.unused_positions,
            ..all
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_reads_what_it_needs_and_is_in_the_manual() {
        let manual = include_str!("../../../../../docs/models.md");
        for (name, architecture) in ROWS.keys().filter_map(|name| Some((name, Architecture::of(name)?))) {
            assert!(architecture.needs.iter().all(|key| architecture.reads.contains_key(key)), "{name}");
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
