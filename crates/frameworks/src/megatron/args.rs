//! Megatron's arguments, as the rules read them.

use pipeplan_diagnostics::{FromValue, Missing, Refusal, Role, Value};
use pipeplan_job::{Key, Known, Lookup, MAX_COUNT, Origin, Setting, Table};
use rustc_hash::FxHashMap;

use super::flags::{self, Flag};
use super::parser;
use super::release::{is_fork, release};
use crate::Review;
use crate::documents::Invocation;

pub(super) struct Args {
    values: FxHashMap<&'static str, Lookup<Value>>,
    /// pipeplan's own settings, where they override a flag or stand in for it.
    own: FxHashMap<&'static str, Lookup<Value>>,
    /// Why there may be further flags.
    unseen: Option<Missing>,
    /// The series whose rules apply: 16 for 0.16.
    pub(super) release: u32,
    /// Whether they are Megatron-DeepSpeed's.
    pub(super) fork: bool,
    /// Whether a front end gave them, which runs neither Megatron-LM's parser nor its checks.
    pub(super) is_translated: bool,
    /// The program that takes them, unless it is one of Megatron's own trainers.
    pub(super) program: Option<String>,
}

impl Args {
    /// Reads the job's arguments, and reports those that the parser would refuse.
    pub(super) fn read(review: &mut Review<'_>) -> Result<Self, Refusal> {
        let (docs, values) = (review.docs, parser::parse(review));
        let args = Self {
            unseen: docs.document(Role::Args).and_then(|args| args.unseen.clone()),
            fork: is_fork(docs),
            is_translated: docs.invocation == Invocation::AsLibrary,
            program: parser::own_program(docs),
            release: release(review),
            values,
            own: FxHashMap::default(),
        };
        args.with_own_settings(review)
    }

    /// A flag or a scenario overrides an argument, and a preset stands in for one.
    fn with_own_settings(mut self, review: &Review<'_>) -> Result<Self, Refusal> {
        let docs = review.docs;
        for flag in flags::ALL.iter().filter(|flag| flag.own.is_some() || self.values.contains_key(flag.name))
        {
            let found = self.lookup::<Value>(flag);
            refuse_if_beyond_counting(flag, &found)?;
            let Some(key) = flag.own else { continue };
            let implied =
                docs.entry(Role::Implied, key.name()).filter(|_| !matches!(found, Lookup::Found(_)));
            let own = match (docs.stated(key).or(implied.map(|entry| (Role::Implied, entry))), found) {
                (Some((role, entry)), _) => {
                    Lookup::Found(Setting { value: entry.value.clone(), origin: Origin::given(role, entry) })
                }
                (_, Lookup::Unknown(missing))
                    if !missing.is_after_error() && missing.supply != Key::Model.flag() =>
                {
                    Lookup::Unknown(missing.supplied_by(key.flag()))
                }
                (_, Lookup::Absent(_))
                    if key.table() == Table::Model && self.is_written(flags::CHECKPOINT_ARGS) =>
                {
                    Lookup::Unknown(Missing::new(
                        "the model, which comes from the checkpoint",
                        Key::Model.flag(),
                    ))
                }
                _ => continue,
            };
            self.own.insert(flag.name, own);
        }
        Ok(self)
    }

    /// A flag by its name. A value that is only known when the job runs is [`Value::Unknown`].
    pub(super) fn as_given(&self, name: &str) -> Lookup<Value> {
        let absent = || {
            self.unseen
                .clone()
                .map_or_else(|| Lookup::Absent(Origin::default_of(Role::Args, name)), Lookup::Unknown)
        };
        self.own.get(name).or(self.values.get(name)).cloned().unwrap_or_else(absent)
    }

    /// Whether a flag is sure to be left out.
    pub(super) fn is_absent(&self, name: &str) -> bool {
        self.unseen.is_none() && !self.own.contains_key(name) && !self.values.contains_key(name)
    }

    /// A flag that is written and not turned off, by its name.
    pub(super) fn written(&self, name: &str) -> Option<Setting<Value>> {
        match self.values.get(name)? {
            Lookup::Found(found) => (found.value != Value::Bool(false)).then(|| found.clone()),
            Lookup::Unknown(missing) => Some(Setting::derived(name, Value::Unknown(missing.clone()))),
            Lookup::Absent(_) => None,
        }
    }

    /// Whether the flag is among the arguments that are known, whatever its value.
    pub(super) fn is_written(&self, flag: &Flag) -> bool {
        self.values.get(flag.name).is_some_and(|found| !matches!(found, Lookup::Absent(_)))
    }

    pub(super) fn lookup<T: FromValue>(&self, flag: &Flag) -> Lookup<T> {
        match self.as_given(flag.name) {
            Lookup::Found(Setting { value: Value::Unknown(missing), .. }) | Lookup::Unknown(missing) => {
                Lookup::Unknown(missing)
            }
            Lookup::Found(found) => found.to().map_or_else(Lookup::Unknown, Lookup::Found),
            Lookup::Absent(origin) => Lookup::Absent(origin),
        }
    }

    pub(super) fn given<T: FromValue>(&self, flag: &Flag) -> Result<Option<Setting<T>>, Missing> {
        self.lookup(flag).optional()
    }

    pub(super) fn or<T: FromValue>(&self, flag: &Flag, default: T) -> Known<T> {
        self.lookup(flag).or(default)
    }

    /// Where the flag is given, unless pipeplan's own flag has turned it off.
    pub(super) fn on(&self, flag: &Flag) -> Result<Option<Origin>, Missing> {
        Ok(self
            .given::<Value>(flag)?
            .filter(|found| found.value != Value::Bool(false))
            .map(|found| found.origin))
    }

    pub(super) fn has(&self, flag: &Flag) -> Result<bool, Missing> {
        Ok(self.on(flag)?.is_some())
    }

    /// Whether any of these flags is given. If none is, the origin is the first one's.
    pub(super) fn any(&self, flags: &[&Flag]) -> Known<bool> {
        let found: Vec<_> = flags.iter().map(|flag| self.on(flag)).collect();
        if let Some(origin) = found.iter().flatten().flatten().next() {
            return Ok(Setting { value: true, origin: origin.clone() });
        }
        found.into_iter().try_for_each(|found| found.map(drop))?;
        Ok(Setting { value: false, origin: Origin::default_of(Role::Args, flags[0].name) })
    }

    /// Whether the flag has one of these values.
    pub(super) fn is(&self, flag: &Flag, words: &[&str]) -> Result<bool, Missing> {
        Ok(self.given::<String>(flag)?.is_some_and(|word| words.contains(&word.value.as_str())))
    }

    /// The first of two spellings that is given.
    pub(super) fn either<T: FromValue>(&self, first: &Flag, second: &Flag) -> Lookup<T> {
        match (self.lookup(first), self.lookup(second)) {
            (Lookup::Found(found), _) | (_, Lookup::Found(found)) => Lookup::Found(found),
            (Lookup::Absent(_), Lookup::Unknown(missing)) => Lookup::Unknown(missing),
            (other, _) => other,
        }
    }
}

/// Only the lengths of a run and of its ramp-up are ever larger than a count.
fn refuse_if_beyond_counting(flag: &Flag, found: &Lookup<Value>) -> Result<(), Refusal> {
    let is_length =
        [flags::RAMPUP, flags::TRAIN_SAMPLES, flags::TRAIN_ITERS].iter().any(|one| one.name == flag.name);
    let is_beyond = |item: &Value| matches!(item, Value::Int(number) if *number > MAX_COUNT as i64);
    match found {
        Lookup::Found(found) if !is_length && found.value.items().iter().any(is_beyond) => {
            Err(Refusal::new(format!("{found} is more than the {MAX_COUNT} that pipeplan counts to"))
                .at(&found.origin.span))
        }
        _ => Ok(()),
    }
}
