//! The state of judging one job: how rules read values and report what they find.

use crate::rules::{self, BAD_VALUE};
use crate::{
    Affects, Change, Edit, Entry, Facts, Finding, FromValue, Gap, Job, Key, Lookup, Namespace, Order, Origin,
    Provenance, Refusal, Rule, Setting, Severity, Skipped, Unmodelled, Value, Version,
};

/// A job with everything that its rules made of it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Review<'j> {
    /// The job.
    pub job: &'j Job,
    /// The job in pipeplan's own words.
    pub facts: Facts,
    /// What the rules found.
    pub findings: Vec<Finding>,
    /// The checks that lacked a value.
    pub skipped: Vec<Skipped>,
    /// The settings that move time or memory and that a prediction leaves out.
    pub unmodelled: Vec<Unmodelled>,
    /// How many checks ran to their end.
    pub checked: usize,
    /// The schedule to run, or why there is none.
    pub order: Result<Order, Gap>,
    /// The search that is to give the order, which needs the costs. Until then `order` is blocked.
    pub search: Option<crate::Search>,
}

impl<'j> Review<'j> {
    /// Judges a job by its framework's rules and the shared ones. Runs no schedule.
    pub fn of(job: &'j Job) -> Result<Self, Refusal> {
        let mut review = Self {
            job,
            facts: own_facts(job)?,
            findings: [&job.findings, job.launcher_findings()].concat(),
            skipped: vec![],
            unmodelled: job.unmodelled.clone(),
            checked: 0,
            order: Err(Key::Pp.gap()),
            search: None,
        };
        match job.target {
            Some(target) => target.framework.dialect().review(&mut review)?,
            None => rules::check_neutral(&mut review),
        }
        rules::layout::derive(&mut review.facts);
        rules::schedule::choose(&mut review)?;
        rules::sharding::check(&mut review);
        rules::precision::check(&mut review);
        job.target.inspect(|target| target.framework.dialect().account(&mut review));
        review.account_for_environment();
        let ignored = review.facts.get::<String>(Key::IgnoreSettings).unwrap_or_default();
        review.unmodelled.retain(|setting| !ignored.split(',').any(|name| setting.is_named(name)));
        Ok(review)
    }

    /// Whether no rule has found an error.
    pub fn passes(&self) -> bool {
        !self.findings.iter().any(Finding::is_error)
    }

    /// The release whose rules apply; zero without a framework.
    pub fn release(&self) -> Version {
        self.job.target.map(|target| target.release()).unwrap_or_default()
    }

    /// The rules that apply, as `--framework` would name them.
    pub fn framework(&self) -> Option<String> {
        let framework = self.job.target?.framework;
        let release = || format!("{}@{}", framework.name(), self.release());
        Some(framework.dialect().variant(self).unwrap_or_else(release))
    }

    /// Runs one rule's check. If it ends on a gap, the rule is listed as skipped.
    pub fn check(&mut self, rule: &'static Rule, body: impl FnOnce(&mut Reporter<'_>) -> Result<(), Gap>) {
        match body(&mut Reporter { facts: &self.facts, rule, findings: &mut self.findings }) {
            Ok(()) => self.checked += 1,
            Err(gap) => self.skip(rule, &gap),
        }
    }

    /// Reports outside a [check](Review::check), for what does not count as one: hints, and rules that read as they go.
    pub fn report(
        &mut self,
        rule: &'static Rule,
        severity: Severity,
        message: impl Into<String>,
    ) -> &mut Finding {
        push(&mut self.findings, Finding::new(rule, severity, message))
    }

    /// Reports each flaw in a document's syntax as an error.
    pub(crate) fn report_flaws(&mut self, rule: &'static Rule, namespace: Namespace) {
        for flaw in self.job.document(namespace).into_iter().flat_map(|document| &document.flaws) {
            self.report(rule, Severity::Error, &flaw.what).labels.clone_from(&flaw.labels);
        }
    }

    /// Lists a setting as one that a prediction leaves out.
    pub fn not_modelled(&mut self, origin: &Origin, affects: Affects) {
        let setting = origin.name();
        if self.unmodelled.iter().all(|listed| listed.setting != setting) {
            self.unmodelled.push(Unmodelled::new(setting, affects, origin.span.clone()));
        }
    }

    /// Lists a rule as skipped.
    pub fn skip(&mut self, rule: &Rule, gap: &Gap) {
        if !gap.is_blocked() && !self.skipped.iter().any(|skipped| skipped.rule == rule.id) {
            let (needs, flag) = (gap.what.clone(), gap.supply.clone());
            self.skipped.push(Skipped { rule: rule.id, needs, flag, at_run_time: gap.written.is_some() });
        }
    }

    /// Looks up a framework's key. A value of the wrong type is reported, and reads as unknown.
    pub fn read<T: FromValue>(&mut self, namespace: Namespace, key: &str) -> Lookup<T> {
        let unseen = self.job.document(namespace).and_then(|document| document.unseen.clone());
        if let (None, Some(gap)) = (self.job.entry(namespace, key), unseen) {
            return Lookup::Unknown(gap);
        }
        match self.job.entry(namespace, key) {
            None | Some(Entry { value: Value::Null, .. }) => {
                Lookup::Absent(Origin::default_of(namespace, key))
            }
            Some(Entry { value: Value::Unknown(gap), .. }) => Lookup::Unknown(gap.clone()),
            Some(entry) => self.convert(namespace, entry),
        }
    }

    /// Looks up a framework's key that stands for `own`: a flag or a scenario overrides it, and a preset stands in for it.
    pub fn read_as<T: FromValue>(&mut self, own: Key, namespace: Namespace, key: &str) -> Lookup<T> {
        if let Some((namespace, entry)) = self.job.stated(own) {
            return self.convert(namespace, entry);
        }
        match (self.read(namespace, key), self.job.entry(Namespace::Implied, own.name())) {
            (Lookup::Absent(_) | Lookup::Unknown(_), Some(entry)) => self.convert(Namespace::Implied, entry),
            (Lookup::Unknown(gap), None) if !gap.is_blocked() => Lookup::Unknown(gap.supplied_by(own.flag())),
            (found, _) => found,
        }
    }

    fn convert<T: FromValue>(&mut self, namespace: Namespace, entry: &Entry) -> Lookup<T> {
        let origin = Origin::given(namespace, entry);
        if let Some(value) = entry.value.to().filter(|_| !matches!(entry.value, Value::Unknown(_))) {
            return Lookup::Found(Setting { value, origin });
        }
        if let Some(Value::Unknown(gap)) =
            entry.value.items().iter().find(|item| matches!(item, Value::Unknown(_)))
        {
            return Lookup::Unknown(gap.clone());
        }
        let found = match (&entry.value, namespace) {
            (Value::Bool(true), Namespace::Args | Namespace::Launcher) => "but has no value".into(),
            (value, _) => format!("not `{value}`"),
        };
        let message = format!("{} must be {}, {found}", origin.name(), T::EXPECTED);
        if !self.findings.iter().any(|finding| finding.message == message) {
            self.report(&BAD_VALUE, Severity::Error, message).at(&origin, "");
        }
        Lookup::Unknown(Gap::blocked())
    }

    /// The edits that make these changes, in the words that the job is written in.
    pub fn spell(&self, changes: &[Change]) -> Vec<Edit> {
        let mut edits = Vec::new();
        for change in changes {
            let spelled = match change {
                Change::Edit(edit) => vec![edit.clone()],
                Change::Set(key, value) => self.spell_one(*key, value, changes),
            };
            for edit in spelled {
                edits.retain(|earlier: &Edit| {
                    (earlier.namespace, &earlier.key) != (edit.namespace, &edit.key)
                });
                edits.push(edit);
            }
        }
        edits
    }

    fn spell_one(&self, key: Key, value: &Value, all: &[Change]) -> Vec<Edit> {
        if self.facts.get::<Value>(key).is_some_and(|held| held.to_string() == value.to_string()) {
            return vec![];
        }
        let dialect = self.job.target.map(|target| target.framework.dialect());
        let origin = self.facts.origin(key);
        let stated = origin.is_some_and(|origin| {
            origin.is_given() && origin.namespace.is_own() && origin.namespace != Namespace::Implied
        });
        if !stated
            && self.job.has_native()
            && let Some(edits) = dialect.and_then(|dialect| dialect.spell(self, key, value, all))
        {
            return edits;
        }
        let value = match (key, dialect) {
            (Key::Schedule, Some(dialect)) => {
                dialect.schedule_spelling(&value.to_string()).map_or(value.clone(), Value::from)
            }
            _ => value.clone(),
        };
        match origin {
            // It follows from the other changes of the same fix.
            Some(origin) if origin.provenance == Provenance::Derived => vec![],
            Some(origin) => vec![Edit::at(origin, value)],
            None => vec![Edit::flag(key, value)],
        }
    }
}

fn own_facts(job: &Job) -> Result<Facts, Refusal> {
    let mut facts = Facts::default();
    for namespace in [Namespace::Implied, Namespace::Scenario, Namespace::Flags] {
        for entry in job.document(namespace).into_iter().flat_map(|document| &document.entries) {
            if let (Some(key), Value::Unknown(gap)) = (Key::named(&entry.key), &entry.value) {
                facts.set::<Value>(key, &Err(gap.clone()));
            } else if let Some(key) = Key::named(&entry.key) {
                let known = match &entry.value {
                    Value::Unknown(gap) => Err(gap.clone()),
                    value => Ok(Setting { value: value.clone(), origin: Origin::given(namespace, entry) }),
                };
                facts.set(key, &known);
            }
        }
    }
    for &key in Key::ALL.iter().filter(|&&key| facts.mentions(key) && job.alternatives(key).is_some()) {
        if let Ok(list) = facts.need::<Value>(key) {
            let refusal = Refusal::new(format!("{list} is a list, and one value is needed here"));
            return Err(refusal
                .at(&list.origin.span)
                .help("`pipeplan compare` tries each value of a list".to_owned()));
        }
    }
    Ok(facts)
}

fn push(findings: &mut Vec<Finding>, finding: Finding) -> &mut Finding {
    let index = findings.len();
    findings.push(finding);
    &mut findings[index]
}

/// Where one rule's check reports.
#[derive(Debug)]
pub struct Reporter<'r> {
    /// The neutral settings so far.
    pub facts: &'r Facts,
    rule: &'static Rule,
    findings: &'r mut Vec<Finding>,
}

impl Reporter<'_> {
    /// The job fails.
    pub fn error(&mut self, message: impl Into<String>) -> &mut Finding {
        push(self.findings, Finding::new(self.rule, Severity::Error, message))
    }

    /// The job starts, but not as written.
    pub fn warning(&mut self, message: impl Into<String>) -> &mut Finding {
        push(self.findings, Finding::new(self.rule, Severity::Warning, message))
    }

    /// Worth knowing.
    pub fn note(&mut self, message: impl Into<String>) -> &mut Finding {
        push(self.findings, Finding::new(self.rule, Severity::Note, message))
    }
}
