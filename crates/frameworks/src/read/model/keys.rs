//! The keys of a `config.json`, and the settings that have been made of them so far.

use std::cell::RefCell;

use pipeplan_diagnostics::{Document, Entry, FromValue, Missing, Refusal, Value};
use pipeplan_job::{Domain, Key};

/// Where a model with towers may keep its language model's keys.
pub(super) const TEXT: [&str; 4] =
    ["text_config.", "thinker_config.text_config.", "llm_config.", "language_config."];

pub(super) struct Config<'c> {
    pub(super) name: &'c str,
    pub(super) keys: &'c Document,
    pub(super) entries: Vec<Entry>,
    /// The keys that were looked up.
    pub(super) asked: RefCell<Vec<String>>,
}

impl Config<'_> {
    /// A setting that has been made.
    pub(super) fn own<T: FromValue>(&self, key: Key) -> Option<T> {
        self.entries.iter().find(|entry| entry.key == key.name())?.value.to()
    }

    pub(super) fn has(&self, key: Key) -> bool {
        self.entries.iter().any(|entry| entry.key == key.name())
    }

    pub(super) fn set(&mut self, key: Key, value: impl Into<Value>) {
        self.unset(key);
        self.entries.push(Entry::new(key.name(), value));
    }

    pub(super) fn unset(&mut self, key: Key) {
        self.entries.retain(|entry| entry.key != key.name());
    }

    /// Makes a setting of the first of these keys that is there.
    pub(super) fn copy(&mut self, key: Key, names: &[&str]) -> Result<(), Refusal> {
        if let Some(mut entry) = self.find(names, key.domain())? {
            self.unset(key);
            entry.key = key.name().to_owned();
            self.entries.push(entry);
        }
        Ok(())
    }

    pub(super) fn lacks(&mut self, key: Key, name: &str) {
        let what = format!("`{name}`, which {} lacks", self.name);
        self.set(key, Value::Unknown(Missing::new(what, key.flag())));
    }

    pub(super) fn size(&self, names: &[&str]) -> Result<Option<u64>, Refusal> {
        Ok(self.find(names, Domain::Whole)?.and_then(|entry| entry.value.to()))
    }

    pub(super) fn peek<T: FromValue>(&self, name: &str) -> Option<T> {
        self.entry(name)?.value.to()
    }

    /// A key that is there and not null. The language model's own comes first, but the whole model decides on tying.
    pub(super) fn entry(&self, name: &str) -> Option<&Entry> {
        self.asked.borrow_mut().push(name.to_owned());
        let mut places: Vec<_> = TEXT.iter().chain(&[""]).map(|section| format!("{section}{name}")).collect();
        if name == "tie_word_embeddings" {
            places.reverse();
        }
        places.iter().filter_map(|key| self.keys.get(key)).find(|entry| entry.value != Value::Null)
    }

    fn find(&self, names: &[&str], domain: Domain) -> Result<Option<Entry>, Refusal> {
        let held: Vec<_> = names.iter().filter_map(|name| self.entry(name)).collect();
        let Some(&entry) = held.first() else { return Ok(None) };
        match domain.parse(&entry.value) {
            Ok(Value::List(_)) | Err(_) => {
                let problem = format!("`{}` must be {}, not `{}`", entry.key, domain.expected(), entry.value);
                Err(Refusal::new(problem).at(&entry.span))
            }
            Ok(value) => {
                let mut found = entry.clone();
                found.value = value;
                Ok(Some(found))
            }
        }
    }
}
