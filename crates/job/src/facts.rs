//! A job in pipeplan's own words, whichever words it was written in.

use std::collections::BTreeMap;

use crate::{FromValue, Gap, Key, Known, Namespace, Origin, Setting, Value};

/// The neutral settings of a job, each with its origin or the reason why it is not known.
#[derive(Clone, Debug, Default)]
pub struct Facts(BTreeMap<Key, Known<Value>>);

impl Facts {
    /// A setting, or the gap that skips the checks that need it.
    pub fn need<T: FromValue>(&self, key: Key) -> Known<T> {
        let setting = self.0.get(&key).ok_or_else(|| key.gap())?.as_ref()?;
        setting.value.to().map(|value| setting.with(value)).ok_or_else(Gap::blocked)
    }

    /// A setting, with a default if nothing speaks of it.
    pub fn or<T: FromValue>(&self, key: Key, default: T) -> Known<T> {
        if self.mentions(key) {
            return self.need(key);
        }
        Ok(Setting { value: default, origin: Origin::default_of(Namespace::Flags, key.name()) })
    }

    /// A value, if it is known.
    pub fn get<T: FromValue>(&self, key: Key) -> Option<T> {
        self.0.get(&key)?.as_ref().ok()?.value.to()
    }

    /// The origin of a known value.
    pub fn origin(&self, key: Key) -> Option<&Origin> {
        Some(&self.0.get(&key)?.as_ref().ok()?.origin)
    }

    /// Whether anything speaks of the key, even if its value is not known.
    pub fn mentions(&self, key: Key) -> bool {
        self.0.contains_key(&key)
    }

    /// Records what a framework's files say, unless a flag or a scenario has said it.
    pub fn fill<T: Clone + Into<Value>>(&mut self, key: Key, known: &Known<T>) {
        let stated = |origin: &Origin| {
            origin.is_given() && matches!(origin.namespace, Namespace::Flags | Namespace::Scenario)
        };
        let holds = self.origin(key);
        if !holds.is_some_and(stated) && (known.is_ok() || holds.is_none()) {
            self.set(key, known);
        }
    }

    /// Records a value, whatever was there.
    pub fn set<T: Clone + Into<Value>>(&mut self, key: Key, known: &Known<T>) {
        let mut known =
            known.as_ref().map(|setting| setting.with(setting.value.clone().into())).map_err(Gap::from);
        // Everything downstream divides by counts; the framework's own rules report a zero.
        if key.domain() == crate::Domain::Count
            && known.as_ref().is_ok_and(|s| s.value.to::<i64>().is_some_and(|n| n < 1))
        {
            known = Err(Gap::blocked());
        }
        self.0.insert(key, known);
    }

    /// Records a framework's default for a key that nothing speaks of.
    pub(crate) fn assume(&mut self, key: Key, default: impl Into<Value>) {
        self.set(key, &self.or(key, default.into()));
    }

    /// Records a value that follows from others, unless one is known already.
    pub fn derive(&mut self, key: Key, value: impl Into<Value>) {
        if self.origin(key).is_none() {
            self.set(key, &Ok(Setting::derived(key.name().replace('_', " "), value.into())));
        }
    }
}
