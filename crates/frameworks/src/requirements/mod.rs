//! Tables of what a framework's settings require of each other. Messages and fixes follow from the conditions.
//!
//! A table is tab-separated text under a header, with comments after `# `. Its rows are applied in order.
//!
//! | Column | It holds |
//! |---|---|
//! | `rule` | the id of the rule, which the folder's `rules.toml` explains |
//! | `releases` | the [`Releases`] in which the row holds |
//! | `when` | the conditions under which it applies. A fix may withdraw any of them, and tries the first one first. |
//! | `then` | `needs` and conditions that have to hold; `wants`, for a warning; or `sets`, for what the framework makes hold by itself, which later rows see |
//! | `reason` | one sentence for the user |
//!
//! Conditions joined by `, ` all have to hold, and of those joined by ` | `, which binds tighter, one has to.
//!
//! | Condition | It holds if |
//! |---|---|
//! | `A`, `!A` | the setting is on or has a value; or it has not |
//! | `A = x/y`, `A != x/y` | it is set, and all of its values are among these; or not |
//! | `A has x/y`, `A lacks x/y` | one of its values is among these; or none is |
//! | `A * B <= C` | the products compare so, also by `<`, `>`, `>=`, `==`, `<>` or `divides`. With a setting that is left out, a comparison causes nothing and needs nothing. |
//!
//! A name is one of the framework's [`Settings`], `@tp` for a setting of the [`Job`](pipeplan_job::Job), or `$NAME`
//! for a variable of the environment. `#A` is the number of A's values, and `A(4)` gives a fix a value for A.
//! `sets A == B` makes A another spelling of B.

mod condition;
mod fixes;
mod message;
mod releases;
mod state;

use std::sync::OnceLock;

use pipeplan_diagnostics::{Missing, Role, Rule, Severity, Value};
use pipeplan_job::{Finding, Proposal, Setting, Version};

use self::condition::{Clauses, Condition, parse_clauses};
use self::fixes::Repair;
pub(crate) use self::releases::Releases;
pub(crate) use self::state::Settings;
use self::state::State;
use crate::Review;

/// One table, parsed when it is first used.
pub(crate) struct Requirements {
    text: &'static str,
    rows: OnceLock<Vec<Row>>,
}

struct Row {
    rule: Rule,
    releases: Releases,
    when: Clauses,
    /// How bad it is if `then` does not hold. None if the framework makes it hold.
    severity: Option<Severity>,
    then: Clauses,
    reason: &'static str,
}

impl Requirements {
    pub(crate) const fn new(text: &'static str) -> Self {
        Self { text, rows: OnceLock::new() }
    }

    fn rows(&self) -> &[Row] {
        let lines = self.text.lines().filter(|line| !line.is_empty() && !line.starts_with("# ")).skip(1);
        let row = |line| Row::parse(line).unwrap_or_else(|| panic!("a built-in table has the row `{line}`"));
        self.rows.get_or_init(|| lines.map(row).collect())
    }

    /// The rules that its rows report, and the settings that they read, for a framework's tests to hold them to.
    #[cfg(test)]
    pub(crate) fn rules_and_names(&self) -> (Vec<&'static str>, Vec<&'static str>) {
        let rules = self.rows().iter().filter(|row| row.severity.is_some()).map(|row| row.rule.id);
        let conditions = self.rows().iter().flat_map(|row| row.when.iter().chain(&row.then)).flatten();
        (rules.collect(), conditions.flat_map(Condition::names).collect())
    }
}

impl Review<'_> {
    /// Applies the rows of these tables that hold in a release. The job is to be filled first.
    pub(crate) fn require(&mut self, tables: &[&Requirements], release: Version, settings: &dyn Settings) {
        let mut state = State { docs: self.docs, job: &self.job, settings, rewritten: Default::default() };
        let rows = tables.iter().flat_map(|table| table.rows()).filter(|row| row.releases.contains(release));
        let outcomes: Vec<_> = rows.filter_map(|row| Some((row, row.apply(&mut state)?))).collect();
        for (row, outcome) in outcomes {
            match outcome {
                Ok(finding) => {
                    self.checked += 1;
                    self.findings.extend(finding);
                }
                Err(missing) => self.skip(&row.rule, &missing),
            }
        }
    }
}

impl Row {
    fn parse(line: &'static str) -> Option<Self> {
        let mut cells = line.split('\t');
        let (rule, releases) = (Rule::new(cells.next()?), Releases::parse(cells.next()?)?);
        let (when, (verb, then)) = (parse_clauses(cells.next()?)?, cells.next()?.split_once(' ')?);
        let verbs = [("needs", Some(Severity::Error)), ("wants", Some(Severity::Warning)), ("sets", None)];
        let (_, severity) = verbs.into_iter().find(|(name, _)| *name == verb)?;
        Some(Self {
            rule,
            releases,
            when,
            severity,
            then: parse_clauses(then)?,
            reason: cells.next().unwrap_or_default(),
        })
    }

    /// None if nothing that the user gave makes this a check: it is then neither counted nor listed as skipped.
    fn apply(&self, state: &mut State<'_>) -> Option<Result<Option<Finding>, Missing>> {
        let (mut held, mut doubt) = (vec![], None);
        for clause in &self.when {
            match state.first_held(clause, false) {
                Ok(condition) => held.push(condition?),
                Err(missing) => doubt = doubt.or(Some(missing)),
            }
        }
        let is_written = |name| match state.fact(name) {
            Ok(fact) => fact.source().origin.is_given(),
            Err(missing) => missing.may_be_absent,
        };
        let is_asked = |condition: &Condition| condition.names().any(is_written);
        let is_asked = self.when.first().is_some_and(|clause| clause.iter().any(is_asked));
        let facts = held.iter().flat_map(|condition| state.facts(condition)).filter(|fact| fact.is_set());
        let causes: Vec<_> =
            facts.map(|fact| fact.source()).filter(|cause| cause.origin.is_given()).collect();
        let Some(severity) = self.severity else {
            let cause = doubt.map_or(Ok(causes.into_iter().next()), Err);
            self.then.iter().flatten().for_each(|condition| state.rewrite(condition, &cause));
            return None;
        };
        let (mut unmet, mut open) = (vec![], None);
        for clause in &self.then {
            match state.first_held(clause, true) {
                Ok(Some(_)) => {}
                Ok(None) => unmet.push(&clause[..]),
                Err(missing) => open = open.or(Some(missing)),
            }
        }
        match (doubt, open) {
            (None, _) if !unmet.is_empty() => Some(Ok(self.finding(state, severity, &held, &causes, &unmet))),
            (_, None) if unmet.is_empty() => is_asked.then_some(Ok(None)),
            (doubt, open) => doubt.or(open).filter(|_| is_asked).map(Err),
        }
    }

    fn finding(
        &self,
        state: &State<'_>,
        severity: Severity,
        held: &[&Condition],
        causes: &[Setting<Value>],
        unmet: &[&[Condition]],
    ) -> Option<Finding> {
        let faults: Vec<_> =
            unmet.iter().flat_map(|clause| state.facts(&clause[0])).map(|fact| fact.source()).collect();
        let mut finding = Finding::new(&self.rule, severity, state.message(causes, unmet));
        // A variable that a script leaves alone may be set by the cluster. Without a script, nothing is known of it.
        if faults.iter().all(|fault| fault.origin.role == Role::Env && !fault.origin.is_given()) {
            state.docs.document(Role::Env)?;
            finding.severity = Severity::Note;
            finding.message += ", which the script does not export";
        }
        for setting in causes.iter().chain(&faults) {
            finding.at(&setting.origin, "");
        }
        finding.note(self.reason);

        let mut ways: Vec<Vec<Repair>> = unmet
            .iter()
            .map(|clause| clause.iter().flat_map(|condition| state.repairs(condition)).collect())
            .collect();
        ways.iter_mut().for_each(|ways| ways.sort_by_key(|way| way.changes_result));
        let mut fixes = match &ways[..] {
            [only] => vec![only.clone()],
            all => vec![Vec::from_iter(
                all.iter().map(|ways| ways.first().cloned()).collect::<Option<Vec<_>>>().map(Repair::joined),
            )],
        };
        let withdrawals = held.iter().filter_map(|condition| state.withdrawal(condition));
        fixes.extend(withdrawals.filter(|_| finding.severity != Severity::Note).map(|way| vec![way]));
        fixes.retain(|ways| !ways.is_empty());
        fixes.sort_by_key(|ways| ways[0].changes_result);
        finding.companions = fixes.iter().filter_map(|ways| ways[0].incidental()).collect();
        for ways in fixes {
            let reason = |way: &Repair| if way.changes_result { "which changes what is trained" } else { "" };
            finding.fix_first_of(ways.iter().map(|way| Proposal::new(way.changes.clone(), reason(way))));
        }
        Some(finding)
    }
}
