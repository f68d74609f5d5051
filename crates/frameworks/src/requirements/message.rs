//! Says in the user's words what a row found.

use pipeplan_diagnostics::words::list;
use pipeplan_diagnostics::{Role, Value};
use pipeplan_job::{Provenance, Setting};

use super::condition::{Condition, Relation, Term, Test};
use super::state::State;

/// A setting as the user wrote it.
fn shown(Setting { value, origin }: &Setting<Value>) -> String {
    let words: Vec<String> = value.items().iter().map(Value::to_string).collect();
    let default = if origin.provenance == Provenance::Default { " (the default)" } else { "" };
    match value {
        Value::Bool(true) if origin.role == Role::Args || origin.role.is_own() => origin.name(),
        Value::Null | Value::Unknown(_) => origin.name(),
        _ if origin.role == Role::Env => format!("{}={value}", origin.key),
        // A list that a pattern stands for is too long to repeat.
        _ if words.len() > 8 => origin.name(),
        _ => format!("{} {}{default}", origin.name(), words.join(" ")),
    }
}

impl State<'_> {
    /// `A with B needs C and D, and cannot go with E`.
    pub(super) fn message(&self, causes: &[Setting<Value>], unmet: &[&[Condition]]) -> String {
        let is_exclusion = |clause: &&[Condition]| {
            matches!(clause[0].test, Test::Set(false) | Test::Among(false, _) | Test::Has(false, _))
        };
        let (excluded, needed): (Vec<&[Condition]>, Vec<_>) = unmet.iter().copied().partition(is_exclusion);
        let excluded =
            excluded.iter().flat_map(|clause| self.facts(&clause[0])).map(|fact| shown(&fact.source()));
        let needed =
            needed.iter().map(|clause| list(clause.iter().map(|condition| self.need(condition)), "or"));
        // A setting whose own value is at fault is named there.
        let is_at_fault = |cause: &Setting<Value>| {
            let tests =
                unmet.iter().map(|clause| &clause[0]).filter(|first| !matches!(first.test, Test::Has(..)));
            tests.flat_map(|first| self.facts(first)).any(|fact| fact.origin.key == cause.origin.key)
        };
        let mut named: Vec<String> = causes.iter().filter(|cause| !is_at_fault(cause)).map(shown).collect();
        named.dedup();
        let (subject, excludes) = match named.split_first() {
            None => (
                self.docs.named_target().map_or("the job", |target| target.framework.title).to_owned(),
                "refuses",
            ),
            Some((first, [])) => (first.clone(), "cannot go with"),
            Some((first, others)) => (format!("{first} with {}", list(others, "and")), "cannot go with"),
        };
        // A comma shows where one choice ends.
        let needed = match unmet.iter().any(|clause| clause.len() > 1) {
            true => Vec::from_iter(needed).join(", and "),
            false => list(needed, "and"),
        };
        let parts = [("needs", needed), (excludes, list(excluded, "or"))];
        let parts =
            parts.iter().filter(|(_, what)| !what.is_empty()).map(|(verb, what)| format!("{verb} {what}"));
        format!("{subject} {}", parts.collect::<Vec<_>>().join(", and "))
    }

    /// What follows the word "needs".
    fn need(&self, condition: &Condition) -> String {
        let fact = self.fact(condition.name()).ok();
        let name = fact.as_ref().map_or(condition.name().to_owned(), |fact| fact.origin.name());
        let instead = match fact.as_ref().filter(|fact| fact.source().origin.is_given() && fact.is_set()) {
            Some(fact) if fact.cause.is_some() => format!(" (not {})", shown(&fact.source())),
            Some(fact) => format!(" (not {})", fact.words().unwrap_or_default().join(" ")),
            None => String::new(),
        };
        let sign = if fact.is_some_and(|fact| fact.origin.role == Role::Env) { "=" } else { " " };
        match (&condition.test, &condition.left[..]) {
            (Test::Set(true), _) => name,
            (Test::Among(true, values), _) => format!("{name}{sign}{}{instead}", list(values, "or")),
            (Test::Has(true, values), _) => format!("{} in {name}", list(values, "or")),
            (Test::Compare(relation, right), left) => {
                let (after_name, verb) = match relation {
                    Relation::Equal => ("", "equal"),
                    Relation::Unequal => ("other than ", "differ from"),
                    Relation::Below => ("below ", "be below"),
                    Relation::AtMost => ("of at most ", "be at most"),
                    Relation::Above => ("above ", "be above"),
                    Relation::AtLeast => ("of at least ", "be at least"),
                    Relation::Divides => ("that divides ", "divide"),
                };
                match (left, &right[..]) {
                    ([Term::Setting(_)], [Term::Number(bound)]) => {
                        format!("{name} {after_name}{bound}{instead}")
                    }
                    _ => format!("{} to {verb} {}", self.product(left), self.product(right)),
                }
            }
            _ => format!("no {name}"),
        }
    }

    fn product(&self, terms: &[Term]) -> String {
        let factor = |&term: &Term| match (term, self.fact(term.name().unwrap_or_default())) {
            (Term::Number(number), _) => number.to_string(),
            (Term::Count(_), Ok(fact)) => {
                format!("the length of {} ({})", fact.origin.name(), fact.words().unwrap_or_default().len())
            }
            (_, fact) => fact.map(|fact| shown(&fact.source())).unwrap_or_default(),
        };
        terms.iter().map(factor).collect::<Vec<_>>().join(" x ")
    }
}
