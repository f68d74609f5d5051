//! Judges a job's documents by the engine that they are for, and asks that engine for their words.

use pipeplan_diagnostics::{Entry, Refusal, Role, Value};
use pipeplan_job::{Change, Edit, EngineTraits, Job, Key, Origin, Provenance, Setting};

use crate::planning::flag_words;
use crate::registry::engine_of;
use crate::{Documents, Freedom, Grid, Pasted, Review, rules};

impl<'j> Review<'j> {
    /// Judges a job by its framework's rules and the shared ones. Runs no schedule.
    pub fn of(docs: &'j Documents) -> Result<Self, Refusal> {
        let mut review = Self {
            docs,
            job: own_settings(docs)?,
            findings: [&docs.findings, docs.launcher_findings()].concat(),
            skipped: vec![],
            unmodelled: docs.unmodelled.clone(),
            checked: 0,
            order: Err(Key::Pp.missing()),
            search: None,
        };
        let (engine, framework) = (engine_of(docs), docs.target.map(|target| target.framework));
        review.job.engine = framework.map_or(EngineTraits::PLAIN, |framework| framework.traits);
        engine.review(&mut review)?;
        for &(key, is_on) in framework.into_iter().flat_map(|framework| framework.defaults) {
            if !review.job.field(key).is_mentioned() {
                let origin = Origin::default_of(Role::Flags, key.name());
                review.job.field_mut(key).set_value(Ok(Setting { value: is_on.into(), origin }));
            }
        }
        rules::layout::derive(&mut review.job);
        rules::schedule::choose(&mut review)?;
        rules::sharding::check(&mut review);
        rules::precision::check(&mut review);
        engine.account(&mut review);
        review.account_for_environment();
        let ignored = review.job.ignore_settings.get().unwrap_or_default();
        review.unmodelled.retain(|setting| !ignored.split(',').any(|name| setting.is_named(name)));
        Ok(review)
    }

    /// The rules that apply, as `--framework` would name them.
    pub fn framework(&self) -> Option<String> {
        let name = self.docs.target?.framework.name;
        Some(engine_of(self.docs).variant(self).unwrap_or_else(|| format!("{name}@{}", self.release())))
    }

    /// What a plan or a fix may change.
    pub fn freedom(&self) -> Freedom {
        engine_of(self.docs).freedom(self)
    }

    /// The edits that a planned layout needs beside those of its own settings.
    pub fn companions(&self, grid: &Grid) -> Vec<Edit> {
        engine_of(self.docs).companions(self, grid)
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
                edits.retain(|earlier: &Edit| (earlier.role, &earlier.key) != (edit.role, &edit.key));
                edits.push(edit);
            }
        }
        edits
    }

    fn spell_one(&self, key: Key, value: &Value, all: &[Change]) -> Vec<Edit> {
        if self
            .job
            .field(key)
            .value()
            .ok()
            .flatten()
            .is_some_and(|held| held.to_string() == value.to_string())
        {
            return vec![];
        }
        let origin = self.job.field(key).origin();
        let stated = origin
            .is_some_and(|origin| origin.is_given() && origin.role.is_own() && origin.role != Role::Implied);
        if !stated
            && self.docs.has_native()
            && let Some(edits) = engine_of(self.docs).spell(self, key, value, all)
        {
            return edits;
        }
        let value = match (key, self.docs.target) {
            (Key::Schedule, Some(target)) => {
                target.framework.schedule_spelling(&value.to_string()).map_or(value.clone(), Value::from)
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

/// Arguments that pipeplan writes come in the order of these words.
const LEADING: [&str; 8] = [
    "tensor-model",
    "pipeline-model-parallel-size",
    "parallel-size",
    "micro-batch",
    "batch",
    "accumulation",
    "pipeline",
    "recompute",
];

impl Documents {
    /// The same job with its framework's documents, blank if it has none yet.
    #[must_use]
    pub fn or_blank(&self) -> Self {
        let mut docs = self.clone();
        if let Some(target) = self.target.filter(|_| !self.has_native()) {
            engine_of(self).blank(target.release()).into_iter().for_each(|document| docs.add(document));
        }
        docs
    }

    /// The edits that take a job whose batch grows straight to its full batch.
    pub fn at_full_batch(&self) -> Vec<Edit> {
        engine_of(self).at_full_batch(self)
    }

    /// The training program's arguments, in the order written.
    pub fn arguments(&self) -> Vec<String> {
        let further = self.document(Role::Args).into_iter().flat_map(|args| args.further_words.clone());
        self.settings(Role::Args)
            .flat_map(|entry| flag_words(&entry.key, &entry.value))
            .chain(further)
            .collect()
    }

    /// The text of documents that began [blank](Documents::or_blank).
    pub fn pasted(&self) -> Pasted {
        let mut flags: Vec<&Entry> = self.settings(Role::Args).collect();
        flags.sort_by_key(|flag| {
            (LEADING.iter().position(|word| flag.key.contains(word)).unwrap_or(LEADING.len()), &flag.key)
        });
        engine_of(self)
            .paste(self, flags.iter().flat_map(|flag| flag_words(&flag.key, &flag.value)).collect())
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
