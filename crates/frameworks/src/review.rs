//! The state of judging one job: how rules read values and report what they find.

use pipeplan_diagnostics::{Document, Entry, FromValue, Missing, Refusal, Role, Rule, Severity, Value};
use pipeplan_job::{
    Affects, EngineTraits, Finding, Job, Key, Lookup, Order, Origin, Search, Setting, Skipped, Unmodelled,
    Version,
};

use crate::effects::{self, Spelling};
use crate::{Documents, Effects};

pub(crate) static BAD_VALUE: Rule = Rule::new("bad-value");

/// A job with everything that its rules made of it.
#[derive(Debug)]
pub struct Review<'j> {
    /// The job as it is written.
    pub docs: &'j Documents,
    /// The job in pipeplan's own words.
    pub job: Job,
    /// What the rules found.
    pub findings: Vec<Finding>,
    /// The checks that lacked a value.
    pub skipped: Vec<Skipped>,
    /// The settings that move time or memory and that a prediction leaves out.
    pub unmodelled: Vec<Unmodelled>,
    /// How many checks ran to their end.
    pub checked: usize,
    /// The schedule to run, or why there is none.
    pub order: Result<Order, Missing>,
    /// The search that is to give the order, which needs the costs. Until then `order` is blocked.
    pub search: Option<Search>,
    /// The log that came with the job, if it is this job's.
    pub log: Option<&'j crate::LoggedRun>,
}

impl<'j> Review<'j> {
    /// A job as pipeplan's own settings give it, before any rule.
    pub(crate) fn begin(docs: &'j Documents) -> Result<Self, Refusal> {
        let mut review = Self {
            docs,
            job: own_settings(docs)?,
            findings: [&docs.findings, docs.launcher_findings()].concat(),
            skipped: vec![],
            unmodelled: docs.unmodelled.clone(),
            checked: 0,
            order: Err(Key::Pp.missing()),
            search: None,
            log: None,
        };
        let framework = docs.target.map(|target| target.framework);
        review.job.engine = framework.map_or(EngineTraits::PLAIN, |framework| framework.traits);
        Ok(review)
    }

    /// Whether no rule has found an error.
    pub fn passes(&self) -> bool {
        !self.findings.iter().any(Finding::is_error)
    }

    /// Gives the findings so far the severities that `--allow` and `--deny` ask for.
    pub fn apply_levels(&mut self) {
        self.findings.iter_mut().for_each(|finding| self.docs.apply_levels(finding));
    }

    /// The release whose rules apply; zero without a framework.
    pub fn release(&self) -> Version {
        self.docs.target.map(|target| target.release()).unwrap_or_default()
    }

    /// Runs one rule's check. If a value is missing, the rule is listed as skipped.
    pub fn check(
        &mut self,
        rule: &'static Rule,
        body: impl FnOnce(&mut Reporter<'_>) -> Result<(), Missing>,
    ) {
        match body(&mut Reporter { job: &self.job, rule, findings: &mut self.findings }) {
            Ok(()) => self.checked += 1,
            Err(missing) => self.skip(rule, &missing),
        }
    }

    /// Runs a check that works out a value. After an error it is to end on [`Missing::after_error`].
    pub(crate) fn check_value<T>(
        &mut self,
        rule: &'static Rule,
        body: impl FnOnce(&mut Reporter<'_>) -> Result<T, Missing>,
    ) -> Result<T, Missing> {
        let outcome = body(&mut Reporter { job: &self.job, rule, findings: &mut self.findings });
        self.check(rule, |_| outcome.as_ref().map(drop).map_err(Missing::from));
        outcome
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

    /// [Reports](Review::report) that the job fails.
    pub fn error(&mut self, rule: &'static Rule, message: impl Into<String>) -> &mut Finding {
        self.report(rule, Severity::Error, message)
    }

    /// [Reports](Review::report) that the job starts, but not as written.
    pub fn warning(&mut self, rule: &'static Rule, message: impl Into<String>) -> &mut Finding {
        self.report(rule, Severity::Warning, message)
    }

    /// [Reports](Review::report) something worth knowing.
    pub fn note(&mut self, rule: &'static Rule, message: impl Into<String>) -> &mut Finding {
        self.report(rule, Severity::Note, message)
    }

    /// Reports each flaw in a document's syntax as an error.
    pub(crate) fn report_flaws(&mut self, rule: &'static Rule, role: Role) {
        for flaw in self.docs.document(role).into_iter().flat_map(|document| &document.flaws) {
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

    /// Lists the settings of a document that a prediction leaves out. The first table that has a name decides.
    /// The job is to be filled first, since an effect may depend on it.
    pub(crate) fn account_for(&mut self, role: Role, tables: &[&Effects], spelling: Spelling) {
        if let Some(document) = self.docs.document(role) {
            self.account_in(document, tables, spelling);
        }
    }

    /// The same for a document that is not the job's own.
    pub(crate) fn account_in(&mut self, document: &Document, tables: &[&Effects], spelling: Spelling) {
        let mut found = effects::unmodelled(document, &self.job, tables, spelling);
        found.retain(|new| self.unmodelled.iter().all(|listed| listed.setting != new.setting));
        self.unmodelled.extend(found);
    }

    /// Lists a rule as skipped.
    pub fn skip(&mut self, rule: &Rule, missing: &Missing) {
        if !missing.is_after_error() && !self.skipped.iter().any(|skipped| skipped.rule == rule.id) {
            self.skipped.push(Skipped::new(rule, missing));
        }
    }

    /// Looks up a framework's key. A value of the wrong type is reported, and reads as unknown.
    pub fn read<T: FromValue>(&mut self, role: Role, key: &str) -> Lookup<T> {
        let unseen = self.docs.document(role).and_then(|document| document.unseen.clone());
        if let (None, Some(missing)) = (self.docs.entry(role, key), unseen) {
            return Lookup::Unknown(missing);
        }
        match self.docs.entry(role, key) {
            None | Some(Entry { value: Value::Null, .. }) => Lookup::Absent(Origin::default_of(role, key)),
            Some(Entry { value: Value::Unknown(missing), .. }) => Lookup::Unknown(missing.clone()),
            Some(entry) => self.convert(role, entry),
        }
    }

    /// Looks up a framework's key that stands for `own`: a flag or a scenario overrides it, and a preset stands in for it.
    pub fn read_as<T: FromValue>(&mut self, own: Key, role: Role, key: &str) -> Lookup<T> {
        if let Some((role, entry)) = self.docs.stated(own) {
            return self.convert(role, entry);
        }
        match (self.read(role, key), self.docs.entry(Role::Implied, own.name())) {
            (Lookup::Absent(_) | Lookup::Unknown(_), Some(entry)) => self.convert(Role::Implied, entry),
            (Lookup::Unknown(missing), None) if !missing.is_after_error() => {
                Lookup::Unknown(missing.supplied_by(own.flag()))
            }
            (found, _) => found,
        }
    }

    fn convert<T: FromValue>(&mut self, role: Role, entry: &Entry) -> Lookup<T> {
        let origin = Origin::given(role, entry);
        if let Some(value) = entry.value.to().filter(|_| !matches!(entry.value, Value::Unknown(_))) {
            return Lookup::Found(Setting { value, origin });
        }
        if let Some(Value::Unknown(missing)) =
            entry.value.items().iter().find(|item| matches!(item, Value::Unknown(_)))
        {
            return Lookup::Unknown(missing.clone());
        }
        let found = match (&entry.value, role) {
            (Value::Bool(true), Role::Args | Role::Launcher) => "but has no value".into(),
            (value, _) => format!("not `{value}`"),
        };
        let message = format!("{} must be {}, {found}", origin.name(), T::EXPECTED);
        if !self.findings.iter().any(|finding| finding.message == message) {
            self.report(&BAD_VALUE, Severity::Error, message).at(&origin, "");
        }
        Lookup::Unknown(Missing::after_error())
    }
}

/// The job as far as pipeplan's own flags, scenarios and presets give it.
fn own_settings(docs: &Documents) -> Result<Job, Refusal> {
    let mut job = Job::default();
    for role in [Role::Implied, Role::Scenario, Role::Flags] {
        for entry in docs.document(role).into_iter().flat_map(|document| &document.entries) {
            let Some(key) = Key::named(&entry.key) else { continue };
            job.field_mut(key).set_value(match &entry.value {
                Value::Unknown(missing) => Err(missing.clone()),
                Value::List(only) if only.len() == 1 => {
                    Ok(Setting { value: only[0].clone(), origin: Origin::given(role, entry) })
                }
                value => Ok(Setting { value: value.clone(), origin: Origin::given(role, entry) }),
            });
        }
    }
    let swept =
        Key::ALL.iter().find(|&&key| job.field(key).is_mentioned() && docs.alternatives(key).is_some());
    let Some((role, entry)) = swept.and_then(|&key| docs.stated(key)) else { return Ok(job) };
    let list = Setting { value: &entry.value, origin: Origin::given(role, entry) };
    Err(Refusal::new(format!("{list} is a list, and one value is needed here"))
        .at(&entry.span)
        .help("`pipeplan compare` tries each value of a list".to_owned()))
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
    pub job: &'r Job,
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
