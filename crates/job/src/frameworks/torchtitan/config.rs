//! Looks a setting up wherever the release keeps it: flags over the recipe or the TOML file.

use super::keys::{NAMESPACES, dotted, places};
use crate::rules::BAD_VALUE;
use crate::{
    Edit, Entry, FromValue, Gap, Job, Key, Known, Lookup, MAX_COUNT, Namespace, Origin, Review, Setting,
    Severity, Value, Version,
};

/// A job's torchtitan settings. A name is a key without its section, or a whole dotted key.
#[derive(Clone, Copy)]
pub(super) struct Config<'j> {
    job: &'j Job,
    pub(super) release: Version,
}

impl<'j> Config<'j> {
    pub(super) fn of(review: &Review<'j>) -> Self {
        Self { job: review.job, release: review.release() }
    }

    fn keys(self, name: &str) -> Vec<String> {
        if name.contains('.') { vec![name.to_owned()] } else { places(name, self.release) }
    }

    fn entry(self, name: &str) -> Option<(Namespace, &'j Entry)> {
        let keys = self.keys(name);
        NAMESPACES.into_iter().find_map(|namespace| {
            let mut entries = self.job.document(namespace)?.entries.iter();
            Some((namespace, entries.rfind(|entry| keys.contains(&dotted(namespace, entry).0))?))
        })
    }

    /// Whether the settings are in a Python recipe.
    pub(super) fn is_recipe(self) -> bool {
        self.job.document(Namespace::Python).is_some()
    }

    /// Where a setting is written, or where it would go.
    pub(super) fn origin(self, name: &str) -> Origin {
        if let Some((namespace, entry)) = self.entry(name) {
            return Origin::given(namespace, entry);
        }
        let keys = self.keys(name);
        let file = NAMESPACES[1..].iter().find_map(|&namespace| self.job.document(namespace));
        // Files from shortly before 0.1 have the old keys in the new section.
        let moved = file.is_some_and(|file| file.get("parallelism").is_some());
        let key = if moved { keys.last() } else { keys.first() }.map_or(name, String::as_str);
        match file {
            Some(file) => Origin::default_of(file.namespace, key),
            None => Origin::default_of(Namespace::Args, format!("--{key}")),
        }
    }

    pub(super) fn edit(self, name: &str, value: impl Into<Value>) -> Edit {
        Edit::at(&self.origin(name), value)
    }

    /// A value that is written, without a report if it is of another type.
    pub(super) fn peek<T: FromValue>(self, name: &str) -> Option<Setting<T>> {
        let (namespace, entry) = self.entry(name)?;
        let value = if dotted(namespace, entry).1 { Value::Bool(false).to() } else { entry.value.to() }?;
        Some(Setting { value, origin: Origin::given(namespace, entry) })
    }

    pub(super) fn read<T: FromValue>(self, review: &mut Review<'_>, name: &str) -> Lookup<T> {
        if let Some((namespace, entry)) = self.entry(name) {
            return match self.peek(name).filter(|_| entry.value != Value::Null) {
                Some(found) if !matches!(entry.value, Value::Unknown(_)) => Lookup::Found(found),
                _ if namespace == Namespace::Args && entry.value == "None".into() => {
                    Lookup::Absent(self.origin(name))
                }
                _ => review.read(namespace, &entry.key),
            };
        }
        // A section that comes from a file which was not read may set any key.
        let sections: Vec<_> =
            self.keys(name).iter().filter_map(|key| key.split('.').next()).map(String::from).collect();
        let unread =
            NAMESPACES[1..].iter().flat_map(|&namespace| sections.iter().map(move |key| (namespace, key)));
        for (namespace, section) in unread {
            if let Some(Entry { value: Value::Unknown(gap), .. }) = self.job.entry(namespace, section) {
                return Lookup::Unknown(gap.clone());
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
            Lookup::Unknown(gap) => return Lookup::Unknown(gap),
        };
        let most = if name.contains("tokens") { u64::MAX } else { MAX_COUNT };
        let number = u64::try_from(found.value).ok().filter(|number| (least..=most).contains(number));
        // A file's values keep their type, so "2" reaches the arithmetic as text.
        let typed = self.entry(name).is_some_and(|(namespace, entry)| {
            namespace == Namespace::Args || matches!(entry.value, Value::Int(_))
        });
        let complaint = match number {
            Some(number) if typed => return Lookup::Found(found.with(number)),
            Some(_) => "must be an integer, without quotes or a decimal point".to_owned(),
            None if found.value > 0 => format!("must be at most {most}, not {}", found.value),
            None => {
                format!("must be {}at least {least}, not {}", if open { "-1 or " } else { "" }, found.value)
            }
        };
        review
            .report(&BAD_VALUE, Severity::Error, format!("{} {complaint}", found.origin.name()))
            .at(&found.origin, "")
            .fix([Edit::at(&found.origin, number.unwrap_or(least))], "");
        Lookup::Unknown(Gap::blocked())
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
    review.job.stated(key).and_then(|_| review.facts.need(key).ok())
}

/// Offers a flag for a gap, unless the gap names a better way to close it.
pub(super) fn supplied_by(key: Key) -> impl Fn(Gap) -> Gap {
    move |gap| if gap.supply.starts_with("a literal") { gap.supplied_by(key.flag()) } else { gap }
}
