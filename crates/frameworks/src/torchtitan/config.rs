//! Looks a setting up wherever the release keeps it: flags over the recipe or the TOML file.

use pipeplan_diagnostics::{Entry, FromValue, Missing, Role, Value};
use pipeplan_job::{Edit, Key, Known, Lookup, MAX_COUNT, Origin, Setting, Version};

use super::about::TITAN_RECIPE;
use super::keys::{NAMESPACES, dotted, places};
use crate::review::BAD_VALUE;
use crate::{Documents, Review};

/// A job's torchtitan settings. A name is a key without its section, or a whole dotted key.
#[derive(Clone, Copy)]
pub(super) struct Config<'j> {
    pub(super) docs: &'j Documents,
    pub(super) release: Version,
}

impl<'j> Config<'j> {
    pub(super) fn of(review: &Review<'j>) -> Self {
        Self { docs: review.docs, release: review.release() }
    }

    fn keys(self, name: &str) -> Vec<String> {
        if name.contains('.') { vec![name.to_owned()] } else { places(name, self.release) }
    }

    fn entry(self, name: &str) -> Option<(Role, &'j Entry)> {
        let keys = self.keys(name);
        NAMESPACES.into_iter().find_map(|role| {
            let mut entries = self.docs.document(role)?.entries.iter();
            Some((role, entries.rfind(|entry| keys.contains(&dotted(role, entry).0))?))
        })
    }

    /// Whether the settings are in a Python recipe.
    pub(super) fn is_recipe(self) -> bool {
        self.docs.document(TITAN_RECIPE).is_some()
    }

    /// Where a setting is written, or where it would go.
    pub(super) fn origin(self, name: &str) -> Origin {
        if let Some((role, entry)) = self.entry(name) {
            return Origin::given(role, entry);
        }
        let keys = self.keys(name);
        let file = NAMESPACES[1..].iter().find_map(|&role| self.docs.document(role));
        // Files from shortly before 0.1 have the old keys in the new section.
        let moved = file.is_some_and(|file| file.get("parallelism").is_some());
        let key = if moved { keys.last() } else { keys.first() }.map_or(name, String::as_str);
        match file {
            Some(file) => Origin::default_of(file.role, key),
            None => Origin::default_of(Role::Args, format!("--{key}")),
        }
    }

    pub(super) fn edit(self, name: &str, value: impl Into<Value>) -> Edit {
        Edit::at(&self.origin(name), value)
    }

    /// A value that is written, without a report if it is of another type.
    pub(super) fn peek<T: FromValue>(self, name: &str) -> Option<Setting<T>> {
        let (role, entry) = self.entry(name)?;
        let value = if dotted(role, entry).1 { Value::Bool(false).to() } else { entry.value.to() }?;
        Some(Setting { value, origin: Origin::given(role, entry) })
    }

    pub(super) fn read<T: FromValue>(self, review: &mut Review<'_>, name: &str) -> Lookup<T> {
        if let Some((role, entry)) = self.entry(name) {
            return match self.peek(name).filter(|_| entry.value != Value::Null) {
                Some(found) if !matches!(entry.value, Value::Unknown(_)) => Lookup::Found(found),
                _ if role == Role::Args && entry.value.is("None") => Lookup::Absent(self.origin(name)),
                _ => review.read(role, &entry.key),
            };
        }
        // A section that comes from a file which was not read may set any key.
        let sections: Vec<_> =
            self.keys(name).iter().filter_map(|key| key.split('.').next()).map(String::from).collect();
        let unread = NAMESPACES[1..].iter().flat_map(|&role| sections.iter().map(move |key| (role, key)));
        for (role, section) in unread {
            if let Some(Entry { value: Value::Unknown(missing), .. }) = self.docs.entry(role, section) {
                return Lookup::Unknown(missing.clone());
            }
        }
        Lookup::Absent(self.origin(name))
    }

    /// A whole number from `least`. Where `open`, -1 leaves it to torchtitan, as leaving it out does.
    fn whole(self, review: &mut Review<'_>, name: &str, least: u64, open: bool) -> Lookup<u64> {
        let found = match self.read::<i64>(review, name) {
            Lookup::Found(found) if open && found.value == -1 => return Lookup::Absent(found.origin),
            Lookup::Found(found) => found,
            Lookup::Absent(origin) => return Lookup::Absent(origin),
            Lookup::Unknown(missing) => return Lookup::Unknown(missing),
        };
        let most = if name.contains("tokens") { u64::MAX } else { MAX_COUNT };
        let number = u64::try_from(found.value).ok().filter(|number| (least..=most).contains(number));
        // A file's values keep their type, so "2" reaches the arithmetic as text.
        let typed = self
            .entry(name)
            .is_some_and(|(role, entry)| role == Role::Args || matches!(entry.value, Value::Int(_)));
        let complaint = match number {
            Some(number) if typed => return Lookup::Found(found.with(number)),
            Some(_) => "must be an integer, without quotes or a decimal point".to_owned(),
            None if found.value > 0 => format!("must be at most {most}, not {}", found.value),
            None => {
                format!("must be {}at least {least}, not {}", if open { "-1 or " } else { "" }, found.value)
            }
        };
        review
            .error(&BAD_VALUE, format!("{} {complaint}", found.origin.name()))
            .at(&found.origin, "")
            .fix([Edit::at(&found.origin, number.unwrap_or(least))], "");
        Lookup::Unknown(Missing::after_error())
    }

    pub(super) fn count(self, review: &mut Review<'_>, name: &str) -> Lookup<u64> {
        self.whole(review, name, 1, false)
    }

    pub(super) fn count_or_zero(self, review: &mut Review<'_>, name: &str) -> Lookup<u64> {
        self.whole(review, name, 0, false)
    }

    /// A count that -1 leaves to torchtitan.
    pub(super) fn open_count(self, review: &mut Review<'_>, name: &str) -> Lookup<u64> {
        self.whole(review, name, 1, true)
    }

    /// A count that pipeplan's setting `own` overrides, or supplies where it is not known.
    pub(super) fn count_as(self, review: &mut Review<'_>, own: Key, name: &str, default: u64) -> Known<u64> {
        match stated(review, own) {
            Some(stated) => Ok(stated),
            None => self.count(review, name).or(default).map_err(supplied_by(own)),
        }
    }
}

/// A count that a flag or a scenario states.
pub(super) fn stated(review: &Review<'_>, key: Key) -> Option<Setting<u64>> {
    review.docs.stated(key).and_then(|_| review.job.count(key).need().ok())
}

/// Names a flag that supplies a missing value, unless a better way is named already.
pub(super) fn supplied_by(key: Key) -> impl Fn(Missing) -> Missing {
    move |missing| {
        if missing.supply.starts_with("a literal") { missing.supplied_by(key.flag()) } else { missing }
    }
}
