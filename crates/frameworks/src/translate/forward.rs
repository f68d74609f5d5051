//! From a front end's settings to an engine's.

use pipeplan_diagnostics::{Document, Entry, Missing, Role, Value};
use pipeplan_job::{Key, Known, Origin, Setting, Version};
use rustc_hash::FxHashSet;

use super::backend::Backend;
use super::settings::Settings;
use super::table::Target;
use crate::Documents;
use crate::documents::{CONFIG, OVERRIDES};

/// The key and the value that make a setting which is worked out come to a given count.
pub(crate) type Inverse = Box<dyn Fn(u64) -> Option<(&'static str, u64)>>;

/// One of the engine's settings, with the origin of the key that it comes from.
pub(super) struct Item {
    pub(super) target: Target,
    pub(super) setting: Known<Value>,
    pub(super) inverse: Option<Inverse>,
}

pub(crate) struct Translation<'d> {
    pub(crate) settings: Settings<'d>,
    pub(super) backend: &'static Backend,
    /// The release of the engine.
    pub(super) release: Version,
    pub(super) items: Vec<Item>,
    /// The key to write for a setting that follows from others.
    pub(super) spelled: Vec<(Key, &'static str)>,
    /// The global batch as it is written, where the engine gets that of full micro-batches.
    pub(super) written_batch: Option<Known<Value>>,
    /// Whether a budget of tokens forms the micro-batches.
    pub(super) is_packed: bool,
}

impl<'d> Translation<'d> {
    /// Applies the tables. What is written wins over any default.
    pub(super) fn of(settings: Settings<'d>, backend: &'static Backend, release: Version) -> Self {
        let mut translation = Self {
            settings,
            backend,
            release,
            items: vec![],
            spelled: vec![],
            written_batch: None,
            is_packed: false,
        };
        let mut items = translation.passed_on();
        let settings = &translation.settings;
        for (section, row) in settings.rows().filter(|(_, row)| !row.cases.is_empty()) {
            let name = format!("{section}{}", row.keys[0]);
            let is_shadowed = settings.row(&name).is_none_or(|(_, first)| !std::ptr::eq(first, row));
            for case in row.cases.iter().filter(|_| !is_shadowed) {
                let found = settings.raw(&name);
                // A key that may be anywhere leaves open only what it is sure to set.
                let is_idle = found.as_ref().map_or(row.default(release).is_none(), |found| {
                    found.value == Value::Null && case.tests.iter().all(|test| test.0.is_some())
                });
                let setting = match settings.holds(section, &name, &case.tests) {
                    _ if is_idle => continue,
                    Ok(false) => continue,
                    Ok(true) => {
                        found.map(|found| found.with(case.value.clone().unwrap_or(found.value.clone())))
                    }
                    Err(missing) => Err(missing),
                };
                items.push(Item { target: translation.target(&case.target), setting, inverse: None });
            }
        }
        items.sort_by_key(|item| item.setting.as_ref().is_ok_and(|setting| setting.origin.is_given()));
        let mut seen = FxHashSet::default();
        translation.items = items.into_iter().rev().filter(|item| seen.insert(item.target.clone())).collect();
        translation.items.reverse();
        translation
    }

    fn passed_on(&self) -> Vec<Item> {
        let item = |name: String| {
            let found = self.settings.raw(&name).ok()?;
            let (key, value) = self.field(&name, &found.value)?;
            Some(Item { target: Target::Engine(key), setting: Ok(found.with(value)), inverse: None })
        };
        self.settings.names().filter_map(item).collect()
    }

    /// The engine's key and value for a key that it takes by its name.
    pub(super) fn field(&self, name: &str, value: &Value) -> Option<(String, Value)> {
        let (section, _) =
            self.settings.row(name).filter(|(_, row)| row.is_passed_on && *value != Value::Table)?;
        (self.backend.field)(&name[section.len()..], value, self.release)
    }

    /// One of pipeplan's settings is the engine's key for it, if there is one.
    pub(super) fn target(&self, target: &Target) -> Target {
        let key = if let Target::Own(own) = target { (self.backend.key_of)(*own) } else { None };
        key.map_or(target.clone(), |key| Target::Engine(key.into()))
    }

    pub(super) fn item(&self, target: &Target) -> Option<&Item> {
        let target = self.target(target);
        self.items.iter().find(|item| item.target == target)
    }

    fn put(&mut self, item: Item) {
        self.items.retain(|held| held.target != item.target);
        self.items.push(item);
    }

    /// Gives one of pipeplan's settings a value that no row can say.
    pub(crate) fn set<T: Into<Value>>(&mut self, key: Key, known: Known<T>) {
        let setting = known.map(|Setting { value, origin }| Setting { value: value.into(), origin });
        self.put(Item { target: self.target(&Target::Own(key)), setting, inverse: None });
    }

    /// The same, with the way back for fixes and plans.
    pub(crate) fn set_with(
        &mut self,
        key: Key,
        known: Known<u64>,
        inverse: impl Fn(u64) -> Option<(&'static str, u64)> + 'static,
    ) {
        self.set(key, known);
        self.items.last_mut().expect("it was just set").inverse = Some(Box::new(inverse));
    }

    /// Gives the engine another value than the user's, and keeps the way back.
    pub(super) fn replace(&mut self, key: Key, known: Known<u64>) {
        let target = self.target(&Target::Own(key));
        let inverse =
            self.items.iter_mut().find(|item| item.target == target).and_then(|item| item.inverse.take());
        self.put(Item { target, setting: known.map(|count| count.with(count.value.into())), inverse });
    }

    /// Gives one of the engine's keys a value that no row can say.
    pub(crate) fn set_key(&mut self, key: &str, setting: Known<Value>) {
        self.put(Item { target: Target::Engine(key.into()), setting, inverse: None });
    }

    /// Whether one of the engine's keys is known to have a value.
    pub(crate) fn has_key(&self, key: &str) -> bool {
        let setting = self.item(&Target::Engine(key.into())).and_then(|item| item.setting.as_ref().ok());
        setting.is_some_and(|setting| setting.value != Value::Null)
    }

    pub(crate) fn unset(&mut self, key: Key) {
        let target = self.target(&Target::Own(key));
        self.items.retain(|item| item.target != target);
    }

    /// Leaves one of the engine's keys out, as a front end does with a setting that cannot apply.
    pub(crate) fn omit(&mut self, key: &str) {
        self.items.retain(|item| item.target != Target::Engine(key.into()));
    }

    /// A count so far: from pipeplan's flags, else from the tables, else from the launcher or the model.
    pub(crate) fn count(&self, key: Key) -> Known<u64> {
        let docs = self.settings.docs;
        let given = |(role, entry): (Role, &Entry)| Ok(Setting::given(role, entry));
        let translated = || self.item(&Target::Own(key)).map(|item| item.setting.clone());
        let implied = || docs.entry(Role::Implied, key.name()).map(|entry| given((Role::Implied, entry)));
        let found = docs
            .stated(key)
            .map(given)
            .or_else(translated)
            .or_else(implied)
            .ok_or_else(|| key.missing())??;
        match found.value.missing() {
            Some(missing) => Err(missing.clone()),
            None => found.to::<u64>().ok().filter(|count| count.value > 0).ok_or_else(Missing::after_error),
        }
    }

    /// A degree so far, which is 1 where nothing sets it.
    pub(crate) fn degree(&self, key: Key) -> Result<u64, Missing> {
        self.count(key)
            .map(|count| count.value)
            .or_else(|missing| if missing == key.missing() { Ok(1) } else { Err(missing) })
    }

    /// The job's documents as the engine would have them from its own users.
    pub(super) fn documents(&self) -> Documents {
        let mut docs = self.settings.docs.without(&[CONFIG, OVERRIDES, Role::Args]);
        let of_engine = self.items.iter().filter_map(|item| match &item.target {
            Target::Engine(key) => Some((key, item.setting.clone())),
            Target::Own(_) => None,
        });
        let of_program =
            Document { unseen: self.settings.unseen.clone(), ..Document::new(Role::Args, vec![]) };
        docs.add(of_program);
        for (key, setting) in of_engine {
            let Setting { value, origin: Origin { span, assigned, .. } } =
                setting.unwrap_or_else(|missing| Setting::derived(key, Value::Unknown(missing)));
            if value != Value::Null && !(self.backend.has_bare_switches && value == Value::Bool(false)) {
                let mut entry = Entry::new(key, value);
                (entry.span, entry.assigned) = (span, assigned);
                docs.add(Document::new(self.backend.role_of(key), vec![entry]));
            }
        }
        docs
    }
}
