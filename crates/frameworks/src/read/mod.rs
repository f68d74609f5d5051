//! Hands each file to its reader, and gathers what they find into one job's documents.

pub(crate) mod command;
mod comments;
mod composed;
pub(crate) mod configuration;
mod foreign;
pub(crate) mod inputs;
mod lengths;
mod log;
pub(crate) mod model;
mod pins;
pub(crate) mod reading;
pub(crate) mod scenario;
pub(crate) mod schedule_csv;
pub(crate) mod script;
pub(crate) mod trace;
mod written;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pipeplan_diagnostics::{Document, Entry, GIVE_FLAGS, Refusal, Role, Secrets, Value};
use pipeplan_job::Key;
use pipeplan_syntax::{Files, MAX_FILE_BYTES, args, load, toml_file};

use self::reading::Reading;
use self::script::ScriptRun;
use crate::front_end::FileKind;
use crate::registry::{FRONT_ENDS, engine_of, parse_target};
use crate::{Documents, Inputs, LoggedRun};

/// Reads the flags, the files, and the files that those name. Nothing is executed.
pub fn read(inputs: &Inputs) -> Result<Documents, Refusal> {
    Reader::new(inputs).job(inputs.launch)
}

/// The run in the logs among some files, and the other files.
type LogsAndOthers = (Option<Arc<LoggedRun>>, Vec<PathBuf>);

/// Reads the jobs of one set of inputs, which are several if a script starts several.
pub struct Reader<'i> {
    inputs: &'i Inputs,
    /// The same with the flags of their comments.
    commented: OnceCell<Inputs>,
    files: Files,
    script: OnceCell<script::Evaluated>,
    logs: OnceCell<Result<LogsAndOthers, Refusal>>,
}

impl<'i> Reader<'i> {
    /// A reader that has read nothing yet.
    pub fn new(inputs: &'i Inputs) -> Self {
        let files = inputs.storage.afresh();
        Self { inputs, commented: OnceCell::new(), files, script: OnceCell::new(), logs: OnceCell::new() }
    }

    /// The job of this number, from 1; by default the first.
    pub fn job(&self, launch: Option<usize>) -> Result<Documents, Refusal> {
        let (log, others) = self.logs.get_or_init(|| self.read_logs()).clone()?;
        let (traces, others) = pipeplan_measure::separate(&self.files, &others)?;
        let inputs = match self.commented.get() {
            _ if self.inputs.is_reread => self.inputs,
            Some(inputs) => inputs,
            None => {
                let inputs = comments::with_comments(self.inputs, &self.files, &others)?;
                self.commented.get_or_init(|| inputs)
            }
        };
        let mut reading = Reading {
            inputs,
            files: &self.files,
            launch,
            docs: Documents::default(),
            program: None,
            written: None,
            start: None,
            python: None,
            args: &inputs.args,
            words: vec![],
            configurations: vec![],
        };
        add_own(&mut reading, flags(inputs)?)?;
        others.iter().try_for_each(|path| file(&mut reading, path, &self.script))?;
        log.iter().for_each(|log| log::add(&mut reading.docs, log));
        trace::add(&mut reading.docs, &self.files, &traces)?;
        for (name, ranks) in &inputs.schedules {
            reading.docs.add_order(schedule_csv::from_lists(name, ranks)?);
        }
        FRONT_ENDS.iter().for_each(|front_end| front_end.claim(&mut reading));
        script::refuse_unrecognised(&reading)?;
        framework_args(&mut reading)?;
        if let Some(front_end) = FRONT_ENDS.iter().find(|front_end| front_end.judges(&reading.docs)) {
            front_end.follow(&mut reading)?;
        }
        // A launcher may take its counts from a configuration.
        if let Some(start) = &reading.start {
            start.judge(&mut reading.docs);
        }
        log::complete(&mut reading.docs);
        scenario::imply_cluster(&mut reading.docs);
        reading.stated_model()?;
        reading.stated_lengths()?;
        let inferred = engine_of(&reading.docs).infer_release(&reading.docs);
        if let Some(target) = &mut reading.docs.target {
            target.version = target.version.or(inferred);
        }
        // A log is a record, so the job that it describes has no text to edit.
        let files = others.into_iter().filter(|_| !reading.docs.is_from_log).cloned().collect();
        let storage = self.files.clone();
        reading.docs.inputs =
            Some(Arc::new(Inputs { files, storage, launch, log, is_reread: true, ..inputs.clone() }));
        Ok(reading.docs)
    }

    fn read_logs(&self) -> Result<LogsAndOthers, Refusal> {
        let (Some(mut run), others) = log::separate(&self.files, &self.inputs.files)? else {
            return Ok((self.inputs.log.clone(), self.inputs.files.clone()));
        };
        let alone =
            Inputs { log: Some(Arc::new(run.clone())), storage: Files::in_memory(), ..Inputs::default() };
        let mut docs = read(&alone)?;
        docs.log = None;
        let review = crate::apply_rules(&docs)?;
        run.errors = review.findings.into_iter().filter(|finding| finding.is_error()).collect();
        run.job = review.job;
        Ok((Some(Arc::new(run)), others))
    }

    /// What the script does around the job of this number, if a script has been read.
    pub fn script_run(&self, launch: Option<usize>) -> Option<ScriptRun> {
        self.script.get()?.run(launch.unwrap_or(1))
    }

    /// The work that its evaluation took, of which a command is about 400.
    pub fn script_work(&self) -> usize {
        self.script.get().map_or(0, script::Evaluated::work)
    }

    /// The files, which know what has been read.
    pub fn files(&self) -> &Files {
        &self.files
    }

    /// The secrets among what has been read.
    pub fn secrets(&self, docs: Option<&Documents>) -> Secrets {
        let mut secrets = Secrets::default();
        self.script
            .get()
            .into_iter()
            .flat_map(script::Evaluated::sources)
            .for_each(|source| secrets.find_in(source.text()));
        let excerpts = docs.and_then(|docs| docs.log.as_ref()).into_iter().flat_map(|log| &log.excerpts);
        excerpts.for_each(|source| secrets.find_in(source.text()));
        let inputs = self.commented.get().unwrap_or(self.inputs);
        secrets.find_in(&inputs.args.join(" "));
        inputs.env.iter().for_each(|(name, value)| secrets.note(name, value));
        for entry in docs.into_iter().flat_map(Documents::documents).flat_map(|document| &document.entries) {
            if let Value::Text(value) = &entry.value {
                secrets.note(&entry.key, value);
            }
        }
        secrets
    }
}

fn flags(inputs: &Inputs) -> Result<Document, Refusal> {
    let entry = |(key, value): &(Key, _)| match key.domain().parse(value) {
        Ok(value) => Ok(Entry::new(key.name(), value)),
        Err(complaint) => Err(Refusal::new(format!("{} {complaint}", key.flag()))),
    };
    Ok(Document::new(Role::Flags, inputs.settings.iter().map(entry).collect::<Result<_, _>>()?))
}

fn add_own(reading: &mut Reading<'_>, document: Document) -> Result<(), Refusal> {
    reading.docs.add(document);
    if let Some((_, entry)) = reading.docs.stated(Key::Framework) {
        reading.docs.target =
            Some(parse_target(&entry.value.to_string()).map_err(|refusal| refusal.at(&entry.span))?);
    }
    Ok(())
}

fn file(
    reading: &mut Reading<'_>,
    path: &Path,
    evaluated: &OnceCell<script::Evaluated>,
) -> Result<(), Refusal> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if matches!(extension.as_str(), "csv" | "tsv") {
        return schedule_csv::read(reading.files, path).map(|given| reading.docs.add_order(given));
    }
    let text = load(reading.files, path, MAX_FILE_BYTES)?;
    let kind = match extension.as_str() {
        "toml" => FileKind::Toml,
        "json" | "hjson" | "jsonc" => FileKind::Json,
        "yaml" | "yml" => FileKind::Yaml,
        _ if script::is_script(&extension, text.source.text()) => {
            return script::read(reading, path, &text, evaluated);
        }
        "py" => FileKind::Python,
        _ if text.source.text().trim_start().starts_with('{') => FileKind::Json,
        _ => FileKind::Other,
    };
    if matches!(kind, FileKind::Json | FileKind::Yaml | FileKind::Python) {
        foreign::refuse(&text.source)?;
    }
    for front_end in FRONT_ENDS {
        if front_end.read(reading, &text, kind)? {
            return Ok(());
        }
    }
    let refusal = Refusal::new(format!("pipeplan does not understand {}", path.display())).for_no_job(true);
    match kind {
        FileKind::Toml => add_own(reading, scenario::document(toml_file::entries(&text.source)?)?),
        FileKind::Json | FileKind::Yaml => Err(configuration::refuse(&text, kind)),
        FileKind::Python => Err(refusal
            .help(
                "it reads one Python file, and only one that configures a framework that it knows".to_owned(),
            )
            .help(format!("give the script that launches it, or {GIVE_FLAGS}"))),
        FileKind::Other => Err(refusal.help(GIVE_FLAGS.to_owned())),
    }
}

fn framework_args(reading: &mut Reading<'_>) -> Result<(), Refusal> {
    if reading.args.is_empty() {
        return Ok(());
    }
    if reading.docs.target.is_none() {
        let refusal = Refusal::new("pipeplan cannot tell whose arguments follow `--`");
        return Err(refusal.help("name the framework, as in --framework megatron".to_owned()));
    }
    let words = args::command_line(reading.args);
    reading.docs.add(args::document(Role::Args, &words));
    reading.words.extend(words);
    Ok(())
}
