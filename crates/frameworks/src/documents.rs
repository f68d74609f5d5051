//! What a user asked for, as read and not yet judged.

use std::collections::BTreeSet;
use std::sync::Arc;

use pipeplan_core::MeasuredRun;
use pipeplan_diagnostics::{Document, Entry, Missing, Role, Span, Syntax, Value};
use pipeplan_job::{Edit, Finding, Key, RawSetting, Setting, Unmodelled, Version};

use crate::planning::flag_words;
use crate::{Framework, GivenOrder, Inputs, LoggedRun, Target};

/// The front end's file, with all that it inherits.
pub(crate) const CONFIG: Role = Role::File { title: "configuration", syntax: Syntax::Yaml };
/// The `key=value` words of its command.
pub(crate) const OVERRIDES: Role = Role::File { title: "overrides", syntax: Syntax::Overrides };

/// The front end that a job is written for, where that has a spelling of its own.
#[derive(Clone, Debug)]
pub(crate) struct FrontEndUse {
    pub(crate) target: Target,
    /// Which of its mappings the job is in.
    pub(crate) mapping: usize,
    /// The section of its file that has the job's keys, with the dot after it.
    pub(crate) section: String,
    /// The word of its command that says what kind of training it is, such as `sft`.
    pub(crate) verb: Option<&'static str>,
}

/// How an engine comes by its settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Invocation {
    /// Its own parser reads them.
    #[default]
    Directly,
    /// A front end hands them to the engine's training program, which checks them.
    AsProgram,
    /// A front end builds the engine's objects itself.
    AsLibrary,
}

/// The launchers that start a job from a script.
#[derive(Debug)]
pub(crate) struct Launched {
    /// What their rules found.
    pub(crate) findings: Vec<Finding>,
    pub(crate) options: Document,
}

/// The documents of one run, in the words that they were written in.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Documents {
    /// The framework, given or detected. Under a front end with a spelling of its own, it is the engine's.
    pub target: Option<Target>,
    pub(crate) front_end: Option<FrontEndUse>,
    pub(crate) invocation: Invocation,
    /// The command of a script that starts it.
    pub launch: Option<Launch>,
    /// What the readers found wrong on the way.
    pub findings: Vec<Finding>,
    /// How a script starts it.
    pub(crate) launched: Option<Arc<Launched>>,
    /// What it was read from, less its traces, so that it can be read again after an edit.
    pub inputs: Option<Arc<Inputs>>,
    /// The orders that schedule files and traces spell out. Only `compare` takes more than one.
    pub given: Vec<Arc<GivenOrder>>,
    /// Whether its order is to be optimised, whatever schedule it names.
    pub optimizing: bool,
    /// The run that traces show.
    pub measured: Option<Arc<MeasuredRun>>,
    /// The length of each sample, if `--seq-lengths` gives them.
    pub lengths: Option<Arc<[u32]>>,
    /// The run that logs show.
    pub log: Option<Arc<LoggedRun>>,
    /// Whether that run's description is the job, since no other file has one.
    pub(crate) is_from_log: bool,
    /// The settings that the readers met and that no prediction follows, such as a model's.
    pub unmodelled: Vec<Unmodelled>,
    /// The requirements that a script installs before it starts the job, such as `transformers==4.28.1`.
    pub(crate) requirements: Vec<String>,
    documents: Vec<Document>,
}

/// One of the training commands of a script.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// Which one, from 1.
    pub number: usize,
    /// How many the script has.
    pub count: usize,
    /// Where its program is named.
    pub span: Option<Span>,
    /// What decides whether it starts, if that is only known when the script runs.
    pub condition: Option<Missing>,
}

impl Launch {
    /// The launch of this number among `count`.
    pub fn new(number: usize, count: usize, span: Option<Span>, condition: Option<Missing>) -> Self {
        Self { number, count, span, condition }
    }
}

impl Documents {
    /// Adds a document. Its entries override those that the namespace has already.
    pub fn add(&mut self, document: Document) {
        match self.documents.iter_mut().find(|held| held.role == document.role) {
            Some(held) => {
                held.entries.extend(document.entries);
                held.flaws.extend(document.flaws);
                held.further_words.extend(document.further_words);
                held.span = held.span.take().or(document.span);
                held.body = held.body.take().or(document.body);
                held.unseen = held.unseen.take().or(document.unseen);
                held.not_given = held.not_given.take().or(document.not_given);
            }
            None => self.documents.push(document),
        }
    }

    /// Adds an order. The first one gives the job its size, where nothing else does.
    pub fn add_order(&mut self, given: GivenOrder) {
        if let Some(schedule) =
            given.schedule.as_ref().filter(|_| self.entry(Role::Implied, Key::Pp.name()).is_none())
        {
            let size = [(Key::Pp, schedule.ranks()), (Key::Microbatches, schedule.microbatches())];
            let entries = size.map(|(key, count)| Entry::new(key.name(), u64::from(count)));
            self.add(Document::new(Role::Implied, entries.into()));
        }
        self.given.push(Arc::new(given));
    }

    /// The given order that is to run. It overrides a schedule that a file names, but not `--schedule`.
    pub(crate) fn given_order(&self) -> Option<&GivenOrder> {
        self.given
            .first()
            .filter(|_| self.entry(Role::Flags, Key::Schedule.name()).is_none())
            .map(Arc::as_ref)
    }

    /// The framework that the user launches.
    pub fn named_target(&self) -> Option<Target> {
        self.front_end.as_ref().map(|front_end| front_end.target).or(self.target)
    }

    /// Makes the job one for this release of the framework that the user launches.
    pub(crate) fn set_release(&mut self, release: Version) {
        let named = self.front_end.as_mut().map(|front_end| &mut front_end.target).or(self.target.as_mut());
        named.into_iter().for_each(|target| target.version = Some(release));
    }

    /// The same job without some of its documents.
    pub(crate) fn without(&self, roles: &[Role]) -> Self {
        let mut docs = self.clone();
        docs.documents.retain(|document| !roles.contains(&document.role));
        docs
    }

    /// Whether the job is this framework's.
    pub fn is_for(&self, framework: &Framework) -> bool {
        self.target.is_some_and(|target| target.framework == framework)
    }

    /// The release of this framework that the job names, if it names one.
    pub(crate) fn release_of(&self, framework: &Framework) -> Option<Version> {
        self.target.filter(|_| self.is_for(framework))?.version
    }

    /// The entries of a document that count, in the order written.
    pub fn settings(&self, role: Role) -> impl Iterator<Item = &Entry> {
        self.document(role).into_iter().flat_map(Document::settings)
    }

    /// The release of a Python package that the script installs, if it names one.
    pub(crate) fn installed(&self, package: &str) -> Option<Version> {
        let pins = self.requirements.iter().rev().filter_map(|requirement| requirement.split_once("=="));
        pins.into_iter()
            .find(|(name, _)| name.split('[').next() == Some(package))
            .and_then(|(_, release)| Version::parse(release))
    }

    /// Every document.
    pub fn documents(&self) -> &[Document] {
        &self.documents
    }

    /// The document of a namespace.
    pub fn document(&self, role: Role) -> Option<&Document> {
        self.documents.iter().find(|document| document.role == role)
    }

    /// The entry that counts for a key.
    pub fn entry(&self, role: Role, key: &str) -> Option<&Entry> {
        self.document(role)?.get(key)
    }

    /// All the entries of a document, with those that later ones override.
    pub fn entries(&self, role: Role) -> &[Entry] {
        self.document(role).map_or(&[], |document| &document.entries)
    }

    /// Whether a document has a key.
    pub(crate) fn has(&self, role: Role, key: &str) -> bool {
        self.entry(role, key).is_some()
    }

    /// The value of a key, with its origin.
    pub(crate) fn setting(&self, role: Role, key: &str) -> Option<RawSetting> {
        self.entry(role, key).map(|entry| Setting::given(role, entry))
    }

    /// A command's flag, written with underscores or with dashes.
    pub(crate) fn flag(&self, role: Role, name: &str) -> Option<&Entry> {
        let find = |name: &str| self.entry(role, &format!("--{name}"));
        find(name).or_else(|| find(&name.replace('_', "-")))
    }

    /// The training program's arguments, in the order written.
    pub fn arguments(&self) -> Vec<String> {
        let further = self.document(Role::Args).into_iter().flat_map(|args| args.further_words.clone());
        self.settings(Role::Args)
            .flat_map(|entry| flag_words(&entry.key, &entry.value))
            .chain(further)
            .collect()
    }

    /// One of pipeplan's own settings, where a flag or else a scenario states it.
    pub fn stated(&self, key: Key) -> Option<(Role, &Entry)> {
        let find = |role| Some((role, self.entry(role, key.name())?));
        find(Role::Flags).or_else(|| find(Role::Scenario))
    }

    /// Whether any document is in a framework's words.
    pub fn has_native(&self) -> bool {
        self.documents.iter().any(|document| !document.role.is_own())
    }

    /// The values to try in turn for a key that was given a list of them.
    pub fn alternatives(&self, key: Key) -> Option<&[Value]> {
        match &self.stated(key)?.1.value {
            Value::List(items) if key.domain().is_sweepable() => Some(items),
            Value::List(items)
                if items.len() > 1 && items.iter().any(|item| matches!(item, Value::List(_))) =>
            {
                Some(items)
            }
            _ => None,
        }
    }

    /// The same in a comparison, where a list that could also be [by place](pipeplan_job::Domain::is_by_place) is
    /// one of alternatives unless it repeats a value.
    pub fn compared(&self, key: Key) -> Option<&[Value]> {
        let items = self.stated(key)?.1.value.items();
        let differ = || items.iter().map(Value::to_string).collect::<BTreeSet<_>>().len() == items.len();
        self.alternatives(key)
            .or((key.domain().is_by_place() && items.len() > 1 && differ()).then_some(items))
    }

    /// The job after these edits. Its launchers are not judged again: that takes reading the edited text.
    #[must_use]
    pub fn edited<'e>(&self, edits: impl IntoIterator<Item = &'e Edit>) -> Self {
        let mut docs = self.clone();
        for edit in edits {
            docs.add(Document::new(edit.role, vec![]));
            for document in docs.documents.iter_mut().filter(|document| document.role == edit.role) {
                let span = document.get(&edit.key).and_then(|entry| entry.span.clone());
                // No edit touches a base, so a removal brings its value back.
                let is_below = |entry: &&Entry| entry.key == edit.key && document.inherits(entry);
                let below = document.entries.iter().rfind(is_below).cloned();
                document.remove(&edit.key);
                document.entries.extend(below);
                document
                    .entries
                    .extend(edit.value.clone().map(|value| Entry { span, ..Entry::new(&edit.key, value) }));
            }
        }
        docs
    }

    /// Gives a finding the severity that `--allow` and `--deny` ask for.
    pub fn apply_levels(&self, finding: &mut Finding) {
        if let Some(inputs) = &self.inputs {
            inputs.levels.apply(finding);
        }
    }

    /// What the launchers' rules found.
    pub fn launcher_findings(&self) -> &[Finding] {
        self.launched.as_ref().map_or(&[], |launched| &launched.findings)
    }

    /// The options of all its launchers, under the keys that fixes use, such as `#SBATCH --nodes`.
    pub fn launcher_options(&self) -> Option<&Document> {
        self.launched.as_ref().map(|launched| &launched.options)
    }
}
