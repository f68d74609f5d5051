//! A variable: its elements, its attributes, and how much of it is known.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::text::Text;
use crate::unknown::Unknown;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Index(i64),
    Name(String),
}

impl Key {
    pub(crate) const SCALAR: Self = Self::Index(0);

    pub(crate) fn text(&self) -> Text {
        Text::plain(match self {
            Self::Index(index) => index.to_string(),
            Self::Name(name) => name.clone(),
        })
    }
}

/// The attribute of a variable that a command's prefix has set.
pub(crate) const TEMPORARY: char = 't';

/// A scalar is the element at index 0, and an unset variable has no elements.
#[derive(Clone, Debug, Default)]
pub(crate) struct Variable {
    pub(crate) elements: BTreeMap<Key, Text>,
    /// For an associative array: when each key was added.
    pub(crate) ages: BTreeMap<Key, usize>,
    pub(crate) exported: bool,
    /// The letters of `declare`: `a`, `A`, `i`, `l`, `u`, `n` and `r`.
    pub(crate) attributes: BTreeSet<char>,
    /// The script has not set it, so the environment may have.
    pub(crate) inherited: bool,
    /// Why it is not known which elements there are.
    pub(crate) unsure: Option<Arc<Unknown>>,
    /// Why it is not known what an assignment makes of it.
    pub(crate) opaque: Option<Arc<Unknown>>,
}

impl Variable {
    pub(crate) fn holding(value: Text) -> Self {
        Self { elements: [(Key::SCALAR, value)].into(), ..Self::default() }
    }

    pub(crate) fn has(&self, attribute: char) -> bool {
        self.attributes.contains(&attribute)
    }

    pub(crate) fn is_array(&self) -> bool {
        self.has('a') || self.has('A')
    }

    pub(crate) fn scalar(&self) -> Option<&Text> {
        self.elements.get(&Key::SCALAR)
    }

    /// In bash's order, which for an associative array is that of its hash table.
    pub(crate) fn keys(&self) -> Vec<&Key> {
        let mut keys: Vec<_> = self.elements.keys().collect();
        if self.has('A') {
            keys.sort_by_cached_key(|key| {
                (bucket(key.text().as_str()), Reverse(self.ages.get(key).copied()))
            });
        }
        keys
    }

    pub(crate) fn values(&self) -> Vec<Text> {
        let values: Vec<_> = self.keys().into_iter().map(|key| self.elements[key].clone()).collect();
        // What was appended to an unknown list is still known to come last.
        let is_appended = !self.has('A') && values.first().is_some_and(Text::is_uncounted);
        match &self.unsure {
            Some(cause) if !is_appended => vec![Text::unknown_words(cause.clone())],
            _ => values,
        }
    }

    /// Why it is not known how many elements there are, and so which index each has.
    pub(crate) fn uncounted(&self) -> Option<&Arc<Unknown>> {
        let elements = self.elements.values().filter(|_| self.has('a'));
        self.unsure.as_ref().or_else(|| elements.into_iter().find(|text| text.is_uncounted())?.cause())
    }

    pub(crate) fn insert(&mut self, key: Key, value: Text) {
        if self.has('A') && !self.elements.contains_key(&key) {
            let age = self.ages.values().max().map_or(0, |newest| newest + 1);
            self.ages.insert(key.clone(), age);
        }
        if !self.is_array() {
            self.unsure = None;
        }
        self.inherited = false;
        self.elements.insert(key, value);
    }

    pub(crate) fn clear(&mut self) {
        (self.elements, self.ages, self.unsure, self.inherited) = Default::default();
    }

    /// Makes the content unknown.
    pub(crate) fn forget(&mut self, cause: &Arc<Unknown>) {
        self.clear();
        self.elements.insert(Key::SCALAR, Text::unknown_words(cause.clone()));
        self.unsure = Some(cause.clone());
    }

    pub(crate) fn next_index(&self) -> i64 {
        match self.elements.last_key_value() {
            Some((Key::Index(last), _)) => last.saturating_add(1),
            _ => 0,
        }
    }

    /// Whether the indices are 0, 1, 2 and so on.
    pub(crate) fn is_dense(&self) -> bool {
        !self.has('A') && usize::try_from(self.next_index()) == Ok(self.elements.len())
    }

    pub(crate) fn weight(&self) -> usize {
        self.elements.values().map(Text::weight).sum::<usize>() + 16 * self.ages.len()
    }
}

/// Since 5.1, bash spreads the keys over 1,024 buckets by their FNV-1 hash.
fn bucket(key: &str) -> u32 {
    key.bytes().fold(2_166_136_261_u32, |hash, byte| hash.wrapping_mul(16_777_619) ^ u32::from(byte)) % 1024
}
