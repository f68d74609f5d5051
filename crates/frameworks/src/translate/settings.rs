//! A job's settings in its front end's words: the command over the file over the tables' defaults.

use std::collections::BTreeMap;

use pipeplan_diagnostics::{Entry, FromValue, GIVE_FLAGS, Missing, Refusal, Role, Value};
use pipeplan_job::{Edit, Known, Lookup, Origin, RawSetting, Setting, Version};
use pipeplan_syntax::compose::{Fault, literal, resolve};

use super::table::{Row, Table, Test};
use crate::Documents;
use crate::documents::{CONFIG, OVERRIDES};
use crate::effects::matches;

/// The keys that say where and how the same work is done.
const PLACEMENT_KEYS: &str = "*parallel*|*p_size|*replicate_size|*shard_size|*nodes|*gpus*|*per_stage|*micro*batch*|*local_batch*|*token*|\
    *divisible_by|*checkpointing|*offload*|*attn*|*attention|*kernel*|*recompute*|*turbo*|*gemm|*overlap*|*fsdp*";

/// How a front end's settings are written.
pub(crate) struct Spelling {
    /// Each table with the section that it is mounted at, which ends with a dot. Of two that have a key the earlier
    /// counts, and of two keys for one target the later. `++` before a section says that Hydra does not know its keys.
    pub(crate) tables: &'static [(&'static str, &'static Table)],
    /// Where a key that is left out goes, if the job has such a document, the best first.
    pub(crate) destinations: &'static [Role],
    /// What parts the words of a flag.
    pub(crate) separator: &'static str,
}

/// A row, and the section that its table is mounted at.
pub(super) type Mounted = (&'static str, &'static Row);

pub(crate) struct Settings<'d> {
    pub(crate) docs: &'d Documents,
    pub(super) spelling: &'static Spelling,
    pub(super) written: BTreeMap<String, RawSetting>,
    /// Values that a front end works out for its requirements.
    figures: Vec<(&'static str, Known<Value>)>,
    pub(super) unseen: Option<Missing>,
    section: &'d str,
    /// The release of the front end.
    pub(crate) release: Version,
}

impl<'d> Settings<'d> {
    pub(crate) fn of(docs: &'d Documents, spelling: &'static Spelling) -> Result<Self, Refusal> {
        let documents = || [CONFIG, Role::Args, OVERRIDES].into_iter().filter_map(|role| docs.document(role));
        let mut settings = Self {
            docs,
            spelling,
            written: BTreeMap::new(),
            figures: vec![],
            unseen: documents().find_map(|document| document.unseen.clone()),
            section: docs.front_end.as_ref().map_or("", |front_end| &front_end.section),
            release: docs.named_target().map(|target| target.release()).unwrap_or_default(),
        };
        for document in documents() {
            document.entries.iter().for_each(|entry| settings.add(document.role, entry));
        }
        let refers =
            |value: &Value| matches!(value, Value::Text(text) if text.contains("${") || text == "???");
        let referring = settings
            .written
            .iter()
            .filter(|(_, found)| found.origin.role != Role::Args && found.value.items().iter().any(refers));
        let resolved = referring.map(|(name, found)| match settings.resolved(name, &found.value) {
            Ok(value) => Ok((name.clone(), found.with(value))),
            Err(fault) => Err(refusal(found, fault)),
        });
        settings.written.extend(resolved.collect::<Result<Vec<_>, _>>()?);
        Ok(settings)
    }

    fn add(&mut self, role: Role, entry: &Entry) {
        let key = if role == CONFIG { entry.key.strip_prefix(self.section) } else { Some(&entry.key[..]) };
        let Some(name) = key
            .map(|key| key.trim_start_matches(['-', '+']).replace('-', "_"))
            .filter(|name| !name.is_empty())
        else {
            return;
        };
        let value = if role == Role::Args { typed(&entry.value) } else { entry.value.clone() };
        let origin = Origin::given(role, entry);
        // A key that an edit adds to a file brings its section with it.
        if let Some((section, _)) = name.rsplit_once('.').filter(|_| role == CONFIG && entry.span.is_none()) {
            let origin = Origin::derived(section);
            self.written.entry(section.to_owned()).or_insert(Setting { value: Value::Table, origin });
        }
        self.written.insert(self.first_name(&name).unwrap_or(name), Setting { value, origin });
    }

    fn resolved(&self, name: &str, value: &Value) -> Result<Value, Fault> {
        resolve(name, value, &|other| {
            let other = self.first_name(other).unwrap_or(other.into());
            self.written.get(&other).map(|found| found.value.clone()).or_else(|| self.default(&other))
        })
    }

    /// Every row, table by table.
    pub(super) fn rows(&self) -> impl Iterator<Item = Mounted> + use<> {
        let rows = |&(section, table): &(&'static str, &'static Table)| {
            table.rows().iter().map(move |row| (plain(section), row))
        };
        self.spelling.tables.iter().flat_map(rows)
    }

    /// The keys that are written, and those that the tables know as one setting each.
    pub(super) fn names(&self) -> impl Iterator<Item = String> {
        let known = self
            .rows()
            .filter(|(_, row)| row.is_one_setting())
            .map(|(section, row)| format!("{section}{}", row.keys[0]));
        self.written.keys().cloned().chain(known.filter(|name| !self.is_written(name)))
    }

    /// The tables of the sections that hold a key, each with the key's name there.
    fn tables<'n>(
        &self,
        name: &'n str,
    ) -> impl DoubleEndedIterator<Item = (&'static str, &'static Table, &'n str)> {
        let tables = self.spelling.tables.iter();
        tables
            .filter_map(|&(section, table)| Some((plain(section), table, name.strip_prefix(plain(section))?)))
    }

    fn named_row(&self, name: &str) -> Option<Mounted> {
        self.tables(name).find_map(|(section, table, key)| Some((section, table.named(key)?)))
    }

    /// The row that names a key, or else the first pattern that matches it in the innermost section.
    pub(super) fn row(&self, name: &str) -> Option<Mounted> {
        self.named_row(name).or_else(|| {
            let matching = self
                .tables(name)
                .rev()
                .filter_map(|(section, table, key)| Some((section, table.matching(key)?)));
            matching.max_by_key(|(section, _)| section.len())
        })
    }

    fn first_name(&self, name: &str) -> Option<String> {
        let (section, row) =
            self.named_row(name).filter(|(_, row)| row.is_one_setting() && !row.is_passed_on)?;
        Some(format!("{section}{}", row.keys[0]))
    }

    pub(super) fn default(&self, name: &str) -> Option<Value> {
        self.named_row(name)?.1.default(self.release)
    }

    /// Where a key is written, or else where it would go.
    pub(super) fn place(&self, name: &str) -> Origin {
        self.written.get(name).map_or_else(|| self.destination(name), |found| found.origin.clone())
    }

    fn destination(&self, name: &str) -> Origin {
        if let Some(variable) = name.strip_prefix('$') {
            return Origin::default_of(Role::Env, variable);
        }
        let destinations = self.spelling.destinations;
        let role = destinations
            .iter()
            .copied()
            .find(|&role| self.docs.document(role).is_some())
            .unwrap_or(destinations[0]);
        let is_new = |(section, _): &(&str, _)| {
            section.strip_prefix("++").is_some_and(|section| name.starts_with(section))
        };
        Origin::default_of(
            role,
            match role {
                Role::Args => format!("--{}", name.replace('_', self.spelling.separator)),
                OVERRIDES if self.spelling.tables.iter().any(is_new) => format!("++{name}"),
                OVERRIDES => name.to_owned(),
                _ => format!("{}{name}", self.section),
            },
        )
    }

    /// A key's value or its default. One that only the running job knows is [`Value::Unknown`].
    pub(super) fn raw(&self, name: &str) -> Result<RawSetting, Missing> {
        if let Some((_, figure)) = self.figures.iter().find(|(figure, _)| *figure == name) {
            return figure.clone();
        }
        if let Some(variable) = name.strip_prefix('$') {
            let entry = self.docs.entry(Role::Env, variable).filter(|entry| !entry.value.is(""));
            let unset = || Setting {
                value: self.default(name).unwrap_or(Value::Null),
                origin: self.destination(name),
            };
            return Ok(entry.map_or_else(unset, |entry| Setting::given(Role::Env, entry)));
        }
        match (self.written.get(name), &self.unseen) {
            (Some(found), _) => Ok(found.clone()),
            (None, Some(missing)) => Err(missing.clone()),
            (None, None) => {
                let value = self.default(name).and_then(|value| self.resolved(name, &value).ok());
                Ok(Setting { value: value.unwrap_or(Value::Null), origin: self.place(name) })
            }
        }
    }

    /// A key's value or its default. One of another type is as good as unknown.
    pub(crate) fn get<T: FromValue>(&self, name: &str) -> Lookup<T> {
        match self.raw(name) {
            Err(missing) | Ok(Setting { value: Value::Unknown(missing), .. }) => Lookup::Unknown(missing),
            Ok(Setting { value: Value::Null, origin }) => Lookup::Absent(origin),
            Ok(found) => match found.value.to() {
                Some(value) => Lookup::Found(found.with(value)),
                None => Lookup::Unknown(
                    Missing::new(format!("{found} as {}", T::EXPECTED), "such a value").written_as(""),
                ),
            },
        }
    }

    /// A whole number that the job cannot do without.
    pub(crate) fn count(&self, name: &str) -> Known<u64> {
        self.get(name).optional()?.ok_or_else(|| Missing::new(self.place(name).name(), "that setting"))
    }

    /// Whether a key is known to match one of these patterns, such as `on` or `fsdp|fsdp2`.
    pub(crate) fn is(&self, name: &str, patterns: &str) -> bool {
        self.matches(name, patterns) == Ok(true)
    }

    /// The refusal of a job in which this key picks something other than what pipeplan knows.
    pub(crate) fn refuse(&self, name: &str, known: &str) -> Refusal {
        let found = self.raw(name).map_or_else(|missing| missing.what, |found| found.to_string());
        Refusal::new(format!("pipeplan knows {known}, and this job has {found}"))
            .at(&self.place(name).span)
            .help(format!("leave out the file and {GIVE_FLAGS}"))
    }

    pub(crate) fn verb(&self) -> Option<&'static str> {
        self.docs.front_end.as_ref()?.verb
    }

    pub(crate) fn is_written(&self, name: &str) -> bool {
        self.written.contains_key(name)
    }

    /// Whether any key in a section is written.
    pub(crate) fn has_section(&self, section: &str) -> bool {
        self.written.range(section.to_owned()..).next().is_some_and(|(name, _)| name.starts_with(section))
    }

    fn matches(&self, name: &str, patterns: &str) -> Result<bool, Missing> {
        let value = self.raw(name)?.value;
        value.missing().map_or_else(
            || Ok(matches(patterns, &value.to_string().to_lowercase())),
            |missing| Err(missing.clone()),
        )
    }

    /// Whether all tests hold for the row of `name`. One that fails outweighs one that cannot be decided.
    pub(super) fn holds(&self, section: &str, name: &str, tests: &[Test]) -> Result<bool, Missing> {
        let test = |&(key, patterns): &Test| {
            self.matches(&key.map_or(name.to_owned(), |key| absolute(section, key)), patterns)
        };
        let outcomes: Vec<_> = tests.iter().map(test).collect();
        if outcomes.contains(&Ok(false)) {
            Ok(false)
        } else {
            outcomes.into_iter().find(Result::is_err).unwrap_or(Ok(true))
        }
    }

    /// Gives a value a name, for the front end's requirements to use.
    pub(crate) fn define<T: Into<Value>>(&mut self, name: &'static str, figure: Known<T>) {
        self.figures
            .push((name, figure.map(|Setting { value, origin }| Setting { value: value.into(), origin })));
    }

    /// The edit after which a key has this value, or is off. None if it is so already.
    pub(super) fn edit(&self, name: &str, value: Option<Value>) -> Option<Edit> {
        let (written, destination, held) =
            (self.place(name), self.destination(name), self.raw(name).ok().map(|held| held.value));
        // Where the command is what users edit, a file's value is overridden there.
        let origin = if written.role == CONFIG && destination.role != CONFIG { destination } else { written };
        let is_off = |value: &Value| matches!(value, Value::Null | Value::Bool(false));
        let is_layered = self.docs.document(origin.role).is_some_and(|document| {
            let mut entries = document.entries.iter().filter(|entry| entry.key == origin.key);
            entries.clone().count() > 1 || entries.any(|entry| document.inherits(entry))
        });
        let is_alone = !is_layered
            && (origin.role == CONFIG
                || self.docs.entry(CONFIG, &format!("{}{name}", self.section)).is_none());
        match value.filter(|value| *value != Value::Null) {
            Some(value) if held.as_ref().is_some_and(|held| held.to_string() == value.to_string()) => None,
            Some(value) if !is_off(&value) => Some(Edit::at(&origin, value)),
            _ if held.as_ref().is_some_and(is_off) => None,
            _ if is_alone && self.default(name).as_ref().is_none_or(is_off) => Some(Edit::drop(&origin)),
            _ if matches!(held, Some(Value::Bool(_))) => Some(Edit::at(&origin, false)),
            // A flag that has a default takes a word of its own for none, or else has no such value.
            _ if origin.role == Role::Args => match self.default(name) {
                Some(Value::Text(_)) => Some(Edit::at(&origin, "none")),
                Some(default) => self.edit(name, Some(default)),
                None => Some(Edit::at(&origin, "None")),
            },
            _ => Some(Edit::at(&origin, Value::Null)),
        }
    }

    /// The name of the setting that an edit is of, if that is one of the front end's.
    pub(super) fn name_of(&self, edit: &Edit) -> Option<String> {
        let mut all = self
            .written
            .keys()
            .cloned()
            .chain(self.rows().map(|(section, row)| format!("{section}{}", row.keys[0])));
        all.find(|name| {
            let origin = self.place(name);
            (origin.role, &origin.key) == (edit.role, &edit.key)
        })
    }
}

impl crate::requirements::Settings for Settings<'_> {
    fn get(&self, name: &str) -> Lookup<Value> {
        match self.raw(name) {
            Ok(Setting { value: Value::Null, origin }) => Lookup::Absent(origin),
            found => found.map_or_else(Lookup::Unknown, Lookup::Found),
        }
    }

    fn changes_result(&self, name: &str) -> bool {
        !matches(PLACEMENT_KEYS, &self.raw(name).map_or(name.to_owned(), |found| found.origin.key))
    }
}

/// A flag's words as values.
fn typed(words: &Value) -> Value {
    match words {
        Value::List(words) => Value::List(words.iter().map(typed).collect()),
        Value::Text(text) if text == "None" => Value::Null,
        Value::Text(text) => literal(text),
        other => other.clone(),
    }
}

fn plain(section: &str) -> &str {
    section.trim_start_matches('+')
}

/// The whole name of a key that a table's test names.
pub(super) fn absolute(section: &str, key: &str) -> String {
    key.strip_prefix('/').map_or_else(|| format!("{section}{key}"), str::to_owned)
}

fn refusal(found: &RawSetting, fault: Fault) -> Refusal {
    let file = found.origin.span.as_ref().map_or("the command", |span| span.source().name());
    let what = match fault {
        Fault::Cycle => "refers to itself, by way of other keys or directly",
        Fault::PastLimits => "has references that expand past pipeplan's limits",
    };
    Refusal::new(format!("{} in {file} {what}", found.origin.name())).at(&found.origin.span)
}
