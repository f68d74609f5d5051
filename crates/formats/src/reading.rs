//! Hands each file to its reader, and gathers what they find into one job.

use std::cell::OnceCell;
use std::path::Path;

use pipeplan_job::{
    Document, Entry, Framework, GIVE_FLAGS, Job, Key, Namespace, Refusal, Secrets, Target, Value,
};

use crate::text::{MAX_FILE_BYTES, Text, load};
use crate::{
    Files, Inputs, args, fairseq, foreign, merak, scenario, schedule_csv, script, toml_file, torchtitan,
};

/// A job in the making.
pub(crate) struct Reading<'i> {
    pub(crate) inputs: &'i Inputs,
    pub(crate) files: &'i Files,
    pub(crate) evaluated: &'i OnceCell<script::Evaluated>,
    /// Which of a script's jobs is meant, if one was picked.
    pub(crate) launch: Option<usize>,
    /// Holds the flags from the start, and the target that they name.
    pub(crate) job: Job,
    /// The Python file, module or executable that a script starts.
    pub(crate) program: Option<Entry>,
    pub(crate) written: Option<script::Written>,
    /// A Python file that was given, which is followed once the environment is known.
    pub(crate) python: Option<Text>,
    /// The words after `--` that no script has taken.
    pub(crate) args: &'i [String],
}

/// Reads the flags, the files, and the files that those name. Nothing is executed.
pub fn read(inputs: &Inputs) -> Result<Job, Refusal> {
    Reader::new(inputs).job(inputs.launch)
}

/// Reads the jobs of one set of inputs, which are several if a script starts several.
pub struct Reader<'i> {
    inputs: &'i Inputs,
    files: Files,
    script: OnceCell<script::Evaluated>,
}

impl<'i> Reader<'i> {
    /// A reader that has read nothing yet.
    pub fn new(inputs: &'i Inputs) -> Self {
        Self { inputs, files: inputs.storage.afresh(), script: OnceCell::new() }
    }

    /// The job of this number, from 1; by default the first.
    pub fn job(&self, launch: Option<usize>) -> Result<Job, Refusal> {
        let inputs = self.inputs;
        let mut reading = Reading {
            inputs,
            files: &self.files,
            evaluated: &self.script,
            launch,
            job: Job::default(),
            program: None,
            written: None,
            python: None,
            args: &inputs.args,
        };
        reading.add_own(flags(inputs)?)?;
        let (traces, others) = pipeplan_measure::separate(&self.files, &inputs.files)?;
        others.into_iter().try_for_each(|path| reading.file(path))?;
        pipeplan_measure::add(&mut reading.job, &self.files, &traces)?;
        for (name, ranks) in &inputs.schedules {
            reading.job.add_order(schedule_csv::from_lists(name, ranks)?);
        }
        reading.detect_configurations();
        reading.refuse_unrecognised()?;
        reading.framework_args()?;
        reading.follow()?;
        // A launcher may take its counts from a configuration.
        reading.job.judge_launchers(&[]);
        reading.stated_model()?;
        reading.job.infer_release();
        Ok(reading.job)
    }

    /// The files, which know what has been read.
    pub fn files(&self) -> &Files {
        &self.files
    }

    /// The secrets among what has been read.
    pub fn secrets(&self, job: Option<&Job>) -> Secrets {
        let mut secrets = Secrets::default();
        self.script
            .get()
            .into_iter()
            .flat_map(script::Evaluated::sources)
            .for_each(|source| secrets.find_in(source.text()));
        secrets.find_in(&self.inputs.args.join(" "));
        self.inputs.env.iter().for_each(|(name, value)| secrets.note(name, value));
        for entry in job.into_iter().flat_map(Job::documents).flat_map(|document| &document.entries) {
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
    Ok(Document::new(Namespace::Flags, inputs.settings.iter().map(entry).collect::<Result<_, _>>()?))
}

impl Reading<'_> {
    /// Notes the framework that a file is for, unless one is named or detected already.
    pub(crate) fn detect(&mut self, framework: Framework) {
        self.job.target.get_or_insert(framework.into());
    }

    fn add_own(&mut self, document: Document) -> Result<(), Refusal> {
        self.job.add(document);
        if let Some((_, entry)) = self.job.stated(Key::Framework) {
            self.job.target =
                Some(Target::parse(&entry.value.to_string()).map_err(|refusal| refusal.at(&entry.span))?);
        }
        Ok(())
    }

    fn file(&mut self, path: &Path) -> Result<(), Refusal> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if matches!(extension.as_str(), "yaml" | "yml" | "json" | "py")
            && let Ok(text) = load(self.files, path, MAX_FILE_BYTES)
        {
            foreign::refuse(&text.source)?;
        }
        match extension.as_str() {
            "toml" => self.toml(path),
            "json" | "hjson" | "jsonc" => self.configuration(&load(self.files, path, MAX_FILE_BYTES)?, false),
            "yaml" | "yml" => self.configuration(&load(self.files, path, MAX_FILE_BYTES)?, true),
            "csv" | "tsv" => schedule_csv::read(self.files, path).map(|given| self.job.add_order(given)),
            _ => {
                let text = load(self.files, path, MAX_FILE_BYTES)?;
                if script::is_script(&extension, text.source.text()) {
                    return self.script(path, &text);
                }
                if extension == "py" {
                    return self.python(text);
                }
                if text.source.text().trim_start().starts_with('{') {
                    return self.configuration(&text, false);
                }
                if merak::is_log(text.source.text()) {
                    merak::read_log(self, &text.source);
                    return Ok(());
                }
                Err(Refusal::new(format!("pipeplan does not understand {}", path.display()))
                    .help(GIVE_FLAGS.to_owned()))
            }
        }
    }

    fn toml(&mut self, path: &Path) -> Result<(), Refusal> {
        let text = load(self.files, path, MAX_FILE_BYTES)?;
        let named = self.job.target.is_some_and(|target| target.framework == Framework::Torchtitan);
        if torchtitan::is_config(text.source.text(), named) {
            return torchtitan::read_toml(self, &text);
        }
        self.add_own(scenario::document(toml_file::entries(&text.source)?)?)
    }

    fn python(&mut self, text: Text) -> Result<(), Refusal> {
        let (name, code) = (text.source.name(), text.source.text());
        if foreign::imports(code, "Merak") {
            self.detect(Framework::Merak);
        } else if torchtitan::is_recipe(code) {
            self.detect(Framework::Torchtitan);
        }
        match self.job.target.map(|target| target.framework) {
            Some(Framework::Merak | Framework::Torchtitan) if self.python.is_none() => {
                self.python = Some(text);
                Ok(())
            }
            _ => Err(Refusal::new(format!("pipeplan does not understand {name}"))
                .help(
                    "it reads one Python file: a torchtitan recipe, or a script that calls Merak.init"
                        .to_owned(),
                )
                .help(format!("give the script that launches it, or {GIVE_FLAGS}"))),
        }
    }

    /// Reads the files that the framework's arguments and configurations name.
    fn follow(&mut self) -> Result<(), Refusal> {
        let Some(target) = self.job.target else { return Ok(()) };
        self.follow_configurations(target.framework)?;
        match target.framework {
            Framework::Fairseq => {
                fairseq::follow(self);
                Ok(())
            }
            Framework::Merak => merak::follow(self),
            Framework::Torchtitan => torchtitan::follow(self),
            _ => Ok(()),
        }
    }

    fn framework_args(&mut self) -> Result<(), Refusal> {
        if self.args.is_empty() {
            return Ok(());
        }
        if self.job.target.is_none() {
            let refusal = Refusal::new("pipeplan cannot tell whose arguments follow `--`");
            return Err(refusal.help("name the framework, as in --framework megatron".to_owned()));
        }
        self.job.add(args::document(Namespace::Args, &args::command_line(self.args)));
        Ok(())
    }
}
