//! The launchers around one program, judged together.

use super::chain;
use std::collections::BTreeMap;
use std::sync::Arc;

use pipeplan_diagnostics::{Document, Entry, Missing, Role, Value};
use pipeplan_job::{Key, MAX_COUNT};
use pipeplan_shell::{Evaluation, Files, Flag, Launch, Text, flags};

use super::launcher::{Command, Launcher};
use super::report::{Report, Spans};
use super::rules::OPTION;
use super::setting::{Setting, unknown};
use super::site::{Copies, Processes, Site};
use super::{gpus, registry};
use crate::documents::Launched;
use crate::{Documents, Framework};

/// The innermost launcher that pipeplan knows.
fn innermost(launch: &Launch) -> Option<(&'static Launcher, &[Text])> {
    let all = launch.wrappers.iter().map(|wrapper| (registry::of(wrapper), chain::own_words(wrapper)));
    all.rev().find(|(launcher, _)| {
        launcher.directives.is_none() && (launcher.framework.is_some() || !launcher.syntax.tables.is_empty())
    })
}

pub(crate) fn has_launcher(launch: &Launch) -> bool {
    innermost(launch).is_some()
}

/// The framework that the launcher gives away.
pub(crate) fn framework(launch: &Launch) -> Option<&'static Framework> {
    innermost(launch)?.0.framework
}

/// The options of the innermost launcher.
pub(crate) fn options(launch: &Launch) -> Vec<Flag> {
    innermost(launch).map(|(_, words)| flags(words)).unwrap_or_default()
}

/// How a program is started.
pub(crate) struct Start {
    commands: Vec<Command>,
    /// The variables that the program has.
    environment: BTreeMap<String, Text>,
    /// The unknown condition under which the program starts.
    condition: Option<pipeplan_shell::Unknown>,
    spans: Arc<Spans>,
}

impl Start {
    pub(crate) fn read(launch: &Launch, files: &mut dyn Files) -> Self {
        let mut commands = chain::read(&launch.wrappers).0;
        for command in &mut commands {
            let Some(path) = command.launcher.hostfile.and_then(|name| command.options.written(name)) else {
                continue;
            };
            let path = path.value.as_str();
            command.hostfile = launch.written.get(path).cloned().or_else(|| {
                let file = files.read(launch.found.get(path)?)?;
                Some(Text::verbatim(&file.text, file.id, 0))
            });
        }
        let (environment, condition) = (launch.environment.clone(), launch.condition.clone());
        Self { commands, environment, condition, spans: Arc::new(|_| None) }
    }

    /// The same as one of a script's launches, whose places `spans` finds.
    pub(crate) fn among(mut self, launch: &Launch, evaluation: &Evaluation, spans: Arc<Spans>) -> Self {
        let is_partner = |other: &&Launch| {
            !std::ptr::eq(*other, launch)
                && (other.program.as_str() == launch.program.as_str() || other.program.is_hole())
                && other.wrappers.iter().any(|wrapper| registry::of(wrapper).reaches_other_nodes)
        };
        let is_alone =
            launch.condition.is_none() && !evaluation.launches.iter().any(|other| is_partner(&other));
        self.commands.iter_mut().for_each(|command| command.is_alone = is_alone);
        Self { spans, ..self }
    }

    /// The number of its processes and of its findings, as far as they follow without the job's other files.
    pub(crate) fn outcome(&self) -> (Option<u64>, usize) {
        let mut report = Report { docs: &Documents::default(), spans: &*self.spans, findings: vec![] };
        let processes = self.processes(&mut report).and_then(Result::ok);
        (processes.map(|processes| processes.total.value), report.findings.len())
    }

    /// Applies the rules, from the outermost launcher inwards. `None` if no launcher gives a count.
    fn processes(&self, report: &mut Report<'_>) -> Option<Result<Processes, Missing>> {
        let (mut site, mut outer) = (Site::default(), None);
        for command in &self.commands {
            // A test between srun and the launcher may let only some tasks through.
            if matches!(site.copies, Copies::Step(_)) && outer != Some(&command.wrapper.condition) {
                site.copies = Copies::Unknown;
            }
            outer = Some(&command.wrapper.condition);
            if !command.options.faults.is_empty() {
                report_faults(command, report);
                return Some(Err(Missing::after_error()));
            }
            (command.launcher.start)(command, &mut site, report);
        }
        // A program of no known framework may not use a GPU in each task.
        if report.docs.target.is_some() && outer == Some(&self.condition) {
            gpus::check_tasks(&site, &self.environment, report);
        }
        // The launcher of a framework sets the variable anew.
        let exported = self
            .environment
            .get("WORLD_SIZE")
            .filter(|_| self.commands.iter().all(|command| command.launcher.framework.is_none()));
        site.processes.or_else(|| Some(Processes::in_all(Setting::variable("WORLD_SIZE", exported?).count())))
    }

    /// Whether a launcher starts it as several processes.
    pub(crate) fn has_launcher(&self) -> bool {
        self.commands.iter().any(|command| {
            command.launcher.directives.is_none() && !command.launcher.syntax.tables.is_empty()
        })
    }

    /// Applies the launchers' rules, and gives the job their GPU count.
    pub(crate) fn judge(&self, docs: &mut Documents) {
        let mut report = Report { docs, spans: &*self.spans, findings: vec![] };
        let entries = self.processes(&mut report).map_or(vec![], |processes| entries(processes, &report));
        let launched = Launched { options: self.options(&report), findings: report.findings };
        let held = docs.entry(Role::Implied, Key::Gpus.name()).map(|entry| &entry.value);
        if entries.first().map(|entry| &entry.value) != held {
            docs.add(Document::new(Role::Implied, entries));
        }
        docs.launched = Some(Arc::new(launched));
    }

    /// The options of every launcher. Before each one's is the word that they follow, under the key of no flag.
    fn options(&self, report: &Report<'_>) -> Document {
        let mut entries = vec![];
        for command in self.commands.iter().filter(|command| !command.launcher.syntax.tables.is_empty()) {
            let verb =
                command.wrapper.options.first().filter(|word| Some(word.as_str()) == command.launcher.verb);
            let name = verb.unwrap_or(&command.wrapper.name).span().and_then(report.spans);
            entries.push(Entry { span: name, ..Entry::new(chain::prefix(command.launcher), true) });
            let given = || command.options.all().map(|(_, setting)| setting);
            let refused = command.options.faults.iter().map(|fault| &fault.at);
            let unknown = refused.filter(|setting| given().all(|given| given.key != setting.key));
            entries.extend(given().chain(unknown).map(|setting| report.entry(setting)));
        }
        Document::new(Role::Launcher, entries)
    }
}

fn report_faults(command: &Command, report: &mut Report<'_>) {
    for fault in &command.options.faults {
        let finding =
            report.error(&OPTION, format!("{} {}", command.title(), fault.what), &[(&fault.at, "")]);
        match (fault.respelled(), &fault.meant) {
            (Some(edits), _) => drop(finding.fix(edits, "")),
            (None, Some(meant)) => drop(finding.note(format!("did you mean `{meant}`?"))),
            (None, None) => {}
        }
    }
}

/// The GPU count and the GPUs on a node, as pipeplan's own settings.
fn entries(processes: Result<Processes, Missing>, report: &Report<'_>) -> Vec<Entry> {
    let processes = processes.and_then(|processes| match processes.total.value {
        1..=MAX_COUNT => Ok(processes),
        count => Err(unknown(format!("the launcher's options make {count} processes"))),
    });
    let Processes { total, per_node } = match processes {
        Ok(processes) => processes,
        Err(missing) => return vec![Entry::new(Key::Gpus.name(), Value::Unknown(missing))],
    };
    let placed = |key: Key, count: u64| {
        let mut entry = Entry::new(key.name(), count);
        entry.span = total.from.value.span().and_then(report.spans);
        entry.assigned = total.from.value.assigned().and_then(report.spans);
        entry
    };
    // One node may well have more GPUs than the job uses.
    let per_node = per_node.filter(|each| *each < total.value).map(|each| placed(Key::GpusPerNode, each));
    [placed(Key::Gpus, total.value)].into_iter().chain(per_node).collect()
}
