//! Megatron's arguments, typed as its parser types them.

use std::collections::BTreeMap;

use pipeplan_diagnostics::words::list;
use pipeplan_diagnostics::{FromValue, Missing, Refusal, Role, Severity, Value};
use pipeplan_job::{Edit, Key, Known, Lookup, MAX_COUNT, Origin, Setting, Table};

use super::flags::{self, Flag, Kind};
use crate::Review;
use crate::review::BAD_VALUE;

pub(super) struct Args {
    values: BTreeMap<&'static str, Lookup<Value>>,
    /// The series whose rules apply: 16 for 0.16.
    pub(super) release: u32,
    /// Whether they are Megatron-DeepSpeed's.
    pub(super) fork: bool,
}

impl Args {
    /// Reads every known flag, and reports those that the parser would refuse.
    pub(super) fn read(review: &mut Review<'_>) -> Result<Self, Refusal> {
        let mut values = BTreeMap::new();
        for flag in flags::ALL {
            let found = match flag.own {
                Some(key) => review.read_as(key, Role::Args, flag.name),
                None => review.read(Role::Args, flag.name),
            };
            let found = match from_checkpoint(review, flag, &found) {
                Some(missing) => Lookup::Unknown(missing),
                None => typed(review, flag, found)?,
            };
            values.insert(flag.name, found);
        }
        Ok(Self { values, release: super::release(review), fork: super::fork::is_meant(review) })
    }

    pub(super) fn lookup<T: FromValue>(&self, flag: &Flag) -> Lookup<T> {
        match self.values.get(flag.name) {
            Some(Lookup::Found(found)) => found
                .value
                .to()
                .map_or(Lookup::Unknown(Missing::after_error()), |value| Lookup::Found(found.with(value))),
            Some(Lookup::Unknown(missing)) => Lookup::Unknown(missing.clone()),
            _ => Lookup::Absent(Origin::default_of(Role::Args, flag.name)),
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

impl Flag {
    pub(super) fn set(&self, value: impl Into<Value>) -> Edit {
        Edit::set(Role::Args, self.name, value)
    }

    pub(super) fn remove(&self) -> Edit {
        Edit::remove(Role::Args, self.name)
    }
}

/// The gap of a model's flag whose value the checkpoint brings.
fn from_checkpoint(review: &Review<'_>, flag: &Flag, found: &Lookup<Value>) -> Option<Missing> {
    let key = flag.own.filter(|key| key.table() == Table::Model);
    let is_left_open = match found {
        Lookup::Absent(_) => {
            key.is_some() && review.docs.entry(Role::Args, flags::CHECKPOINT_ARGS.name).is_some()
        }
        // Evaluation programs satisfy the parser with -1, and then read the checkpoint's arguments.
        Lookup::Found(found) => {
            (key.is_some() || flag.name == flags::MAX_POSITIONS.name)
                && found.value.to() == Some(-1_i64)
                && super::usage::own_program(review).is_some()
        }
        Lookup::Unknown(_) => false,
    };
    is_left_open.then(|| Missing::new("the model, which comes from the checkpoint", Key::Model.flag()))
}

fn typed(review: &mut Review<'_>, flag: &Flag, found: Lookup<Value>) -> Result<Lookup<Value>, Refusal> {
    let Lookup::Found(Setting { value, origin }) = &found else { return Ok(found) };
    if origin.role.is_own() {
        return Ok(found);
    }
    // A word that is not known may as well be further flags, so it spoils only a flag that it could be a value of.
    let is_known = |item: &&Value| !matches!(item, Value::Unknown(_));
    let known: Vec<Value> = value.items().iter().take_while(is_known).cloned().collect();
    let several = matches!(flag.kind, Kind::Integers | Kind::Words);
    if let Some(Value::Unknown(missing)) =
        value.items().get(known.len()).filter(|_| several || known.is_empty())
    {
        return Ok(Lookup::Unknown(
            flag.own.map_or(missing.clone(), |key: Key| missing.clone().supplied_by(key.flag())),
        ));
    }
    let expected = match convert(flag.kind, &known) {
        Ok(value) if is_beyond_counting(flag, &value) => {
            let message =
                format!("{} {value} is more than the {MAX_COUNT} that pipeplan counts to", flag.name);
            return Err(Refusal::new(message).at(&origin.span));
        }
        Ok(value) => return Ok(Lookup::Found(Setting { value, origin: origin.clone() })),
        Err(expected) => expected,
    };
    let message = match value {
        Value::Bool(true) => format!("{} takes {expected}, but has no value", flag.name),
        _ => {
            let words: Vec<String> = known.iter().map(Value::to_string).collect();
            format!("{} takes {expected}, not `{}`", flag.name, words.join(" "))
        }
    };
    let finding = review.report(&BAD_VALUE, Severity::Error, message).at(origin, "");
    if flag.kind == Kind::Switch {
        finding.fix([flag.set(true)], "with no value, to turn it on").fix([flag.remove()], "to turn it off");
    } else if known.len() > 1
        && !several
        && origin.span.as_ref().is_some_and(|span| span.text().contains(['"', '\'']))
    {
        finding.note(
            "quotes here are not enough: where an array holds the flag, expand it as \"${NAME[@]}\", not ${NAME[@]}",
        );
    }
    Ok(Lookup::Unknown(Missing::after_error()))
}

/// Only the lengths of a run and of its ramp-up are ever larger than a count.
fn is_beyond_counting(flag: &Flag, value: &Value) -> bool {
    let is_length =
        [flags::RAMPUP, flags::TRAIN_SAMPLES, flags::TRAIN_ITERS].iter().any(|one| one.name == flag.name);
    !is_length && value.items().iter().any(|item| matches!(item, Value::Int(n) if *n > MAX_COUNT as i64))
}

/// The value, or what the flag takes instead.
fn convert(kind: Kind, words: &[Value]) -> Result<Value, String> {
    let is_text = |word: &Value| word.to::<String>().is_some();
    let (value, expected) = match (kind, words) {
        (Kind::Switch, [Value::Bool(true)]) => return Ok(Value::Bool(true)),
        (Kind::Switch, _) => (None, "no value"),
        (Kind::Count, [word]) => {
            (word.to::<i64>().filter(|&n| n > 0).map(Value::from), "a whole number above 0")
        }
        (Kind::Integer, [word]) => (word.to::<i64>().map(Value::from), "a whole number"),
        (Kind::Count | Kind::Integer, _) => (None, "one whole number"),
        (Kind::Integers, [word]) => (word.to::<i64>().map(Value::from), "a whole number"),
        (Kind::Integers, _) => {
            (Value::List(words.to_vec()).to::<Vec<i64>>().map(Value::from), "whole numbers")
        }
        (Kind::Word, [word]) if is_text(word) => return Ok(word.clone()),
        (Kind::Word, _) => (None, "one word"),
        (Kind::Words, _) => (words.iter().all(is_text).then(|| Value::List(words.to_vec())), "a value"),
        (Kind::Choice(choices), [word]) if choices.contains(&word.to_string().as_str()) => {
            return Ok(word.clone());
        }
        (Kind::Choice(choices), _) => return Err(list(choices, "or")),
    };
    value.ok_or_else(|| expected.to_owned())
}
