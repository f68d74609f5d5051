//! A job's settings as a table sees them, and whether a condition holds of them.

use pipeplan_diagnostics::{Missing, Role, Value};
use pipeplan_job::{Job, Key, Lookup, Origin, Setting};
use rustc_hash::FxHashMap;

use super::condition::{Condition, Term, Test};
use crate::Documents;

/// The settings that a framework's tables name.
pub(crate) trait Settings {
    /// A setting, or its default. A switch that is off is `false`, and a value that is given but not known is
    /// [`Value::Unknown`].
    fn get(&self, name: &str) -> Lookup<Value>;

    /// True only if the setting is left out and off. Most are, and this spares working out their origins.
    fn is_off(&self, _name: &str) -> bool {
        false
    }

    /// Whether another value would train another model, or train it differently. Such a change is never made in passing.
    fn changes_result(&self, _name: &str) -> bool {
        false
    }

    /// Whether a real job cannot do without it, though an abridged one passes. No fix takes such a setting back.
    fn is_essential(&self, _name: &str) -> bool {
        false
    }
}

/// What one name stands for.
#[derive(Clone)]
pub(super) struct Fact {
    /// None if it is left out and has no default.
    pub(super) value: Option<Value>,
    pub(super) origin: Origin,
    /// The setting that made the framework give it this value.
    pub(super) cause: Option<Setting<Value>>,
}

impl Fact {
    pub(super) fn is_set(&self) -> bool {
        !matches!(self.value, None | Some(Value::Bool(false) | Value::Null))
    }

    /// Its values, as text.
    pub(super) fn words(&self) -> Result<Vec<String>, Missing> {
        let items = self.value.iter().filter(|_| self.is_set()).flat_map(Value::items);
        items
            .map(|item| match item {
                Value::Unknown(missing) => Err(missing.clone()),
                known => Ok(known.to_string()),
            })
            .collect()
    }

    /// The setting that the user would have to change.
    pub(super) fn source(&self) -> Setting<Value> {
        let own =
            || Setting { value: self.value.clone().unwrap_or(Value::Null), origin: self.origin.clone() };
        self.cause.clone().unwrap_or_else(own)
    }
}

pub(super) struct State<'a> {
    pub(super) docs: &'a Documents,
    pub(super) job: &'a Job,
    pub(super) settings: &'a dyn Settings,
    /// What earlier rows have rewritten.
    pub(super) rewritten: FxHashMap<&'static str, Result<Fact, Missing>>,
}

/// The setting of pipeplan's that a name such as `@tp` stands for.
pub(super) fn own_key(name: &str) -> Option<Key> {
    Key::named(name.strip_prefix('@')?)
}

impl State<'_> {
    pub(super) fn fact(&self, name: &str) -> Result<Fact, Missing> {
        if let Some(rewritten) = self.rewritten.get(name) {
            return rewritten.clone();
        }
        let (value, origin) = if let Some(key) = own_key(name) {
            let field = self.job.field(key);
            let unstated = || Origin::default_of(Role::Flags, key.name());
            (field.value()?, field.origin().cloned().unwrap_or_else(unstated))
        } else if let Some(variable) = name.strip_prefix('$') {
            match self.docs.entry(Role::Env, variable) {
                Some(entry) => (Some(entry.value.clone()), Origin::given(Role::Env, entry)),
                None => (None, Origin::default_of(Role::Env, variable)),
            }
        } else {
            match self.settings.get(name) {
                Lookup::Found(Setting { value, origin }) => (Some(value), origin),
                Lookup::Absent(origin) => (None, origin),
                Lookup::Unknown(missing) => return Err(missing),
            }
        };
        Ok(Fact { value, origin, cause: None })
    }

    /// The product of some terms and of all their values; none if one is left out.
    pub(super) fn number(&self, terms: &[Term]) -> Result<Option<f64>, Missing> {
        let factor = |term: &Term| -> Result<Option<f64>, Missing> {
            let words =
                |name| self.fact(name)?.words().map(|words| Some(words).filter(|words| !words.is_empty()));
            Ok(match *term {
                Term::Number(number) => Some(number),
                Term::Count(name) => words(name)?.map(|words| words.len() as f64),
                Term::Setting(name) => words(name)?
                    .and_then(|words| words.into_iter().map(|word| Value::Text(word).to::<f64>()).product()),
            })
        };
        // A figure that a script works out as it runs, such as a learning rate, leaves no doubt that the job starts.
        terms
            .iter()
            .map(factor)
            .product::<Result<_, _>>()
            .map_err(|missing| Missing { written: None, ..missing })
    }

    /// A comparison with a setting that is left out gives `if_left_out`.
    pub(super) fn holds(&self, condition: &Condition, if_left_out: bool) -> Result<bool, Missing> {
        let fact = || self.fact(condition.name());
        let is_off =
            || self.settings.is_off(condition.name()) && !self.rewritten.contains_key(condition.name());
        Ok(match &condition.test {
            Test::Set(wanted) | Test::Among(wanted, _) | Test::Has(wanted, _) if is_off() => !*wanted,
            Test::Set(wanted) => fact()?.is_set() == *wanted,
            Test::Among(wanted, values) => {
                let words = fact()?.words()?;
                (!words.is_empty() && words.iter().all(|word| values.contains(&word.as_str()))) == *wanted
            }
            Test::Has(wanted, values) => {
                let words = fact()?.words()?;
                words.iter().flat_map(|word| word.split(',')).any(|word| values.contains(&word)) == *wanted
            }
            Test::Compare(relation, right) => match self.number(&condition.left)? {
                Some(left) => self.number(right)?.map_or(if_left_out, |right| relation.holds(left, right)),
                None => if_left_out,
            },
        })
    }

    /// The first of a clause's conditions that holds.
    pub(super) fn first_held<'c>(
        &self,
        clause: &'c [Condition],
        if_left_out: bool,
    ) -> Result<Option<&'c Condition>, Missing> {
        let mut outcome = Ok(None);
        for condition in clause {
            match self.holds(condition, if_left_out) {
                Ok(true) => return Ok(Some(condition)),
                Ok(false) => {}
                Err(missing) => outcome = outcome.and(Err(missing)),
            }
        }
        outcome
    }

    /// The settings behind a condition.
    pub(super) fn facts(&self, condition: &Condition) -> impl Iterator<Item = Fact> {
        condition.names().flat_map(|name| self.fact(name))
    }

    /// Makes a condition hold, as the framework does on account of `cause`.
    pub(super) fn rewrite(&mut self, condition: &Condition, cause: &Result<Option<Setting<Value>>, Missing>) {
        if self.holds(condition, false) == Ok(true) {
            return;
        }
        let rewritten = cause.clone().and_then(|cause| {
            let fact = self.fact(condition.name())?;
            Ok(match &condition.test {
                Test::Compare(_, other) => self.fact(other[0].name().unwrap_or_default())?,
                Test::Set(false) | Test::Has(false, _) => {
                    Fact { value: value_for(condition, &fact, true), ..fact }
                }
                _ => Fact { value: value_for(condition, &fact, true), cause, ..fact },
            })
        });
        self.rewritten.insert(condition.name(), rewritten);
    }
}

/// The nearest value with which a test of words gives `outcome`. None leaves the setting out.
pub(super) fn value_for(condition: &Condition, fact: &Fact, outcome: bool) -> Option<Value> {
    let mut words = fact.words().unwrap_or_default();
    match &condition.test {
        Test::Set(wanted) if *wanted == outcome => {
            return Some(condition.example.map_or(true.into(), typed));
        }
        Test::Among(wanted, values) if *wanted == outcome => {
            words.retain(|word| values.contains(&word.as_str()));
            words.extend(words.is_empty().then(|| values[0].to_owned()));
        }
        Test::Has(wanted, values) if *wanted == outcome => words.push(values[0].to_owned()),
        Test::Has(_, values) => words.retain(|word| !values.contains(&word.as_str())),
        _ => words.clear(),
    }
    if words.len() > 1 { Some(words.into()) } else { words.first().map(|word| typed(word)) }
}

/// A number has to be one in a file.
fn typed(word: &str) -> Value {
    word.parse().map(Value::Int).unwrap_or_else(|_| word.into())
}
