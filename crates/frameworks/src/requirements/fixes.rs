//! The changes that make a condition hold, or stop holding.

use pipeplan_diagnostics::Value;
use pipeplan_job::numbers::{nearest_divisors, nearest_multiples};
use pipeplan_job::{Change, Edit, Key, Table};

use super::condition::{Condition, Relation, Term, Test};
use super::state::{Fact, State, own_key, value_for};
use crate::rules::shape::with_degree;

#[derive(Clone, Default)]
pub(super) struct Repair {
    pub(super) changes: Vec<Change>,
    /// Whether the job then trains another model, or trains it differently.
    pub(super) changes_result: bool,
}

impl Repair {
    pub(super) fn joined(repairs: impl IntoIterator<Item = Self>) -> Self {
        repairs.into_iter().fold(Self::default(), |all, one| Self {
            changes: [all.changes, one.changes].concat(),
            changes_result: all.changes_result || one.changes_result,
        })
    }

    /// Its edits, if they can be made in passing: they keep the result and the layout.
    pub(super) fn incidental(&self) -> Option<Vec<Edit>> {
        let edit = |change: &Change| match change {
            Change::Edit(edit) if !self.changes_result => Some(edit.clone()),
            _ => None,
        };
        self.changes.iter().map(edit).collect()
    }
}

impl State<'_> {
    /// The ways to make a condition hold, best first.
    pub(super) fn repairs(&self, condition: &Condition) -> Vec<Repair> {
        let Test::Compare(relation, right) = &condition.test else {
            return self.reworded(condition, true).into_iter().collect();
        };
        let (left, relation) = (&condition.left, *relation);
        let suits = |value: &f64| {
            self.number(right).is_ok_and(|bound| bound.is_some_and(|bound| relation.holds(*value, bound)))
        };
        let example = condition.example.and_then(|text| text.parse().ok()).filter(suits);
        let lefts = example.into_iter().chain(self.solutions(left, relation, right, true));
        let rights = self.solutions(right, relation, left, false).into_iter().map(|value| (right[0], value));
        let set = |(term, value): (Term, f64)| {
            let value = if value.fract() == 0.0 { Value::Int(value as i64) } else { Value::Float(value) };
            self.set(term.name()?, Some(value))
        };
        lefts.map(|value| (left[0], value)).chain(rights).filter_map(set).collect()
    }

    /// The way to take back a condition that the user's own setting makes hold.
    pub(super) fn withdrawal(&self, condition: &Condition) -> Option<Repair> {
        match (&condition.test, own_key(condition.name())) {
            (Test::Compare(Relation::Above, _), Some(key)) if key.table() != Table::Model => {
                self.set(condition.name(), Some(Value::Int(1)))
            }
            (_, Some(_)) | (Test::Set(false), _) => None,
            _ if self.settings.is_essential(condition.name()) => None,
            _ => self.reworded(condition, false),
        }
    }

    fn reworded(&self, condition: &Condition, outcome: bool) -> Option<Repair> {
        let fact = self.fact(condition.name()).ok()?;
        let value = value_for(condition, &fact, outcome);
        let needs_a_value = value == Some(Value::Bool(true)) && fact.value != Some(Value::Bool(false));
        if needs_a_value { None } else { self.set(condition.name(), value) }
    }

    /// The nearest values of the first of `terms` that put their product in this relation to `other`.
    fn solutions(&self, terms: &[Term], relation: Relation, other: &[Term], is_left: bool) -> Vec<f64> {
        let known = |terms: &[Term]| self.number(terms).ok().flatten();
        let (Term::Setting(name), Some(now), Some(rest), Some(other)) =
            (terms[0], known(&terms[..1]), known(&terms[1..]), known(other))
        else {
            return vec![];
        };
        let Ok(Fact { value: Some(value), .. }) = self.fact(name) else { return vec![] };
        let is_whole = !matches!(value, Value::Float(_)) && now.fract() == 0.0 && other.fract() == 0.0;
        let bound = other / rest;
        let mut values = match relation {
            _ if value.items().len() > 1 => vec![],
            Relation::Divides if is_left => {
                nearest_divisors(bound as u64, now as u64).into_iter().map(|n| n as f64).collect()
            }
            Relation::Divides => {
                nearest_multiples(now as u64, other as u64).into_iter().map(|n| n as f64).collect()
            }
            _ if is_whole => vec![bound.floor(), bound.floor() - 1.0, bound.floor() + 1.0],
            _ => vec![bound, bound / 2.0, bound + 0.5],
        };
        values.retain(|&value| {
            if is_left { relation.holds(value * rest, other) } else { relation.holds(other, value * rest) }
        });
        values.truncate(if relation == Relation::Divides { 3 } else { 1 });
        values
    }

    /// Gives a setting a value, or leaves it out. What made the framework set it goes too.
    fn set(&self, name: &str, value: Option<Value>) -> Option<Repair> {
        if let Some(key) = own_key(name) {
            let changes = match key {
                Key::Tp | Key::Pp | Key::Cp => with_degree(self.job, key, value?.to()?),
                Key::Dp => return None,
                _ => vec![Change::Set(key, value?)],
            };
            return Some(Repair { changes, changes_result: key.table() == Table::Model });
        }
        let Fact { origin, cause, .. } = self.fact(name).ok()?;
        let edit = match value {
            _ if origin.provenance == pipeplan_job::Provenance::Derived => None,
            Some(value) => Some(Edit::at(&origin, value)),
            None => origin.is_given().then(|| Edit::drop(&origin)),
        };
        let cause = cause.filter(|cause| cause.origin.is_given() && cause.origin.key != origin.key);
        let edits: Vec<Edit> = edit.into_iter().chain(cause.map(|cause| Edit::drop(&cause.origin))).collect();
        let changes_result = self.settings.changes_result(name)
            || edits.iter().any(|edit| self.settings.changes_result(&edit.key));
        (!edits.is_empty())
            .then(|| Repair { changes: edits.into_iter().map(Change::Edit).collect(), changes_result })
    }
}
