//! DeepSpeed's JSON and Accelerate's YAML, given as files or named by a command or by one another.

use std::sync::Arc;

use pipeplan_job::{
    Document, Entry, Flaw, FlawKind, Framework, GIVE_FLAGS, Key, Namespace, Refusal, Source, Value,
};

use crate::nested;
use crate::reading::Reading;
use crate::text::Text;

/// Keys that a file has only if it is DeepSpeed's, or Accelerate's.
const DEEPSPEED: [&str; 11] = [
    "train_batch_size",
    "train_micro_batch_size_per_gpu",
    "gradient_accumulation_steps",
    "zero_optimization",
    "zero_allow_untested_optimizer",
    "gradient_clipping",
    "steps_per_print",
    "wall_clock_breakdown",
    "quantize_training",
    "fp16.enabled",
    "bf16.enabled",
];
const ACCELERATE: [&str; 3] =
    ["distributed_type", "compute_environment", "deepspeed_config.deepspeed_config_file"];

/// Keys of the Trainer's own argument files, which share gradient_accumulation_steps with DeepSpeed's.
const TRAINER: [&str; 4] =
    ["per_device_train_batch_size", "output_dir", "model_name_or_path", "learning_rate"];

type Parser = fn(&Arc<Source>) -> Result<Document, Refusal>;

/// Reads a file as the frameworks do, which open it as UTF-8.
fn parse(text: &Text, parser: Parser) -> Result<Document, Refusal> {
    let mut document = parser(&text.source)?;
    let start = text.source.span(0..0);
    if let Some(flaw) = text.encoding_flaw() {
        document.flaws.push(flaw);
    } else if text.has_bom && document.namespace == Namespace::Json {
        let flaw =
            Flaw::new(FlawKind::NotJson, "a byte order mark", start, "save the file as UTF-8 without one");
        document.flaws.push(flaw);
    }
    for flaw in document.flaws.iter_mut().filter(|flaw| flaw.kind == FlawKind::Unreadable) {
        name_pasting(flaw, &text.source);
    }
    // What a script leaves open may be the very part that makes the text whole.
    if let Some(gap) = text.gap() {
        let is_lost = document.flaws.iter().any(|flaw| flaw.kind != FlawKind::Duplicate);
        document.unseen = is_lost.then_some(gap);
    }
    text.place(&mut document);
    if let Some(entry) =
        document.get("compute_environment").filter(|entry| entry.value == "AMAZON_SAGEMAKER".into())
    {
        let refusal = Refusal::new("pipeplan does not know Accelerate's configuration for SageMaker");
        return Err(refusal.at(&entry.span).help(format!("leave out the file and {GIVE_FLAGS}")));
    }
    Ok(document)
}

/// Points at what copying from a web page leaves behind, since the parser stops somewhere after it.
fn name_pasting(flaw: &mut Flaw, source: &Arc<Source>) {
    for (bytes, name) in crate::text::pasted(source.text()) {
        *flaw = flaw.clone().and(source.span(bytes), &format!("{name}, the likely cause"));
    }
}

/// Whether a file has one of these keys, or where it does not parse, one of their names.
fn has_any(document: &Document, text: &Text, keys: &[&str]) -> bool {
    let is_lost = document.flaws.iter().any(|flaw| flaw.kind == FlawKind::Unreadable);
    keys.iter().any(|key| document.get(key).is_some() || (is_lost && text.source.text().contains(key)))
}

impl Reading<'_> {
    /// Reads a JSON or YAML file that the user gave.
    pub(crate) fn configuration(&mut self, text: &Text, is_yaml: bool) -> Result<(), Refusal> {
        let mut document = parse(text, if is_yaml { nested::yaml } else { nested::json })?;
        let name = text.source.name();
        if text.source.text().trim().is_empty() {
            return Err(Refusal::new(format!("{name} is empty")));
        }
        let named = self.job.stated(Key::Framework).and(self.job.target).map(|target| target.framework);
        let has = |keys: &[&str]| has_any(&document, text, keys);
        let is_accelerates = has(&ACCELERATE)
            || (is_yaml && (named == Some(Framework::Accelerate) || has(&["num_processes", "num_machines"])));
        let is_deepspeeds =
            matches!(named, Some(Framework::DeepSpeed | Framework::Accelerate)) || has(&DEEPSPEED);
        let is_model = has(&["model_type", "architectures", "num_hidden_layers"]);
        document.namespace = if is_accelerates && !has(&TRAINER) {
            Namespace::Yaml
        } else if !is_yaml && is_deepspeeds && !is_model && (has(&DEEPSPEED[1..2]) || !has(&TRAINER)) {
            Namespace::Json
        } else {
            let is_model = is_model && !is_yaml;
            nested::well_formed(document)?;
            return Err(Refusal::new(format!(
                "{name} is neither a DeepSpeed nor an Accelerate configuration"
            ))
            .help(is_model.then(|| format!("to use it as the model, give --model {name}")))
            .help(format!("for another framework, {GIVE_FLAGS}")));
        };
        if self.job.document(document.namespace).is_some() {
            let refusal = Refusal::new(format!("{name} is a second configuration of its kind"));
            return Err(refusal.help("give one job at a time".to_owned()));
        }
        self.job.add(document);
        Ok(())
    }

    /// Notes whose job the configurations make, where no script has told. Accelerate stands in front of DeepSpeed.
    pub(crate) fn detect_configurations(&mut self) {
        let has_yaml = self.job.document(Namespace::Yaml).is_some();
        let is_launched = ["config_file", "use_deepspeed"]
            .iter()
            .any(|name| self.flag(Namespace::Launcher, name).is_some());
        let has_flag =
            ["deepspeed", "deepspeed_config"].iter().any(|name| self.flag(Namespace::Args, name).is_some());
        let has_auto = |json: &Document| json.entries.iter().any(|entry| entry.value == "auto".into());
        // Only the Trainer fills in every "auto".
        let is_trainers = self.job.target.is_none()
            && !has_flag
            && self.job.document(Namespace::Json).is_some_and(has_auto);
        let shown = if has_yaml || is_launched || is_trainers || self.trainers_file().is_some() {
            Framework::Accelerate
        } else if has_flag || (self.job.target.is_none() && self.job.document(Namespace::Json).is_some()) {
            Framework::DeepSpeed
        } else {
            return;
        };
        let is_either = |framework| matches!(framework, Framework::DeepSpeed | Framework::Accelerate);
        if self.job.stated(Key::Framework).is_none()
            && self.job.target.is_none_or(|target| is_either(target.framework))
        {
            self.job.target = Some(shown.into());
        }
    }

    fn flag(&self, namespace: Namespace, name: &str) -> Option<Entry> {
        let find = |name: &str| self.job.entry(namespace, &format!("--{name}"));
        find(name).or_else(|| find(&name.replace('_', "-"))).cloned()
    }

    /// The Trainer's `--deepspeed FILE`. Elsewhere that flag is a switch.
    fn trainers_file(&self) -> Option<Entry> {
        let entry =
            self.flag(Namespace::Args, "deepspeed").filter(|entry| entry.value.to::<bool>().is_none());
        entry.filter(|_| self.flag(Namespace::Args, "deepspeed_config").is_none())
    }

    /// Reads the configurations that the command and the YAML name, unless the user gave them.
    pub(crate) fn follow_configurations(&mut self, framework: Framework) -> Result<(), Refusal> {
        let own = self.flag(Namespace::Args, "deepspeed_config");
        if !matches!(framework, Framework::Accelerate | Framework::DeepSpeed) {
            return self.follow_one(
                own.filter(|_| framework == Framework::Megatron),
                Namespace::Json,
                nested::json,
            );
        }
        // Without a script, the words after `--` are the launcher's.
        let launcher = if self.program.is_some() { Namespace::Launcher } else { Namespace::Args };
        self.follow_one(self.flag(launcher, "config_file"), Namespace::Yaml, nested::yaml)?;
        let in_yaml = self.job.entry(Namespace::Yaml, "deepspeed_config.deepspeed_config_file");
        let in_yaml =
            in_yaml.filter(|entry| entry.value != Value::Null && entry.value != "none".into()).cloned();
        let named = self.trainers_file().or(self.flag(launcher, "deepspeed_config_file")).or(in_yaml).or(own);
        self.follow_one(named, Namespace::Json, nested::json)
    }

    fn follow_one(
        &mut self,
        entry: Option<Entry>,
        namespace: Namespace,
        parser: Parser,
    ) -> Result<(), Refusal> {
        let (Some(entry), None) = (entry, self.job.document(namespace)) else { return Ok(()) };
        let mut document = Document::new(namespace, vec![]);
        match self.named(&entry)? {
            Ok(text) => document = parse(&text, parser)?,
            Err(gap) => document.unseen = Some(gap),
        }
        self.job.add(document);
        Ok(())
    }
}
