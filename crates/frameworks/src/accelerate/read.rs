//! Accelerate's YAML, and the DeepSpeed JSON that it or the Trainer names.

use pipeplan_diagnostics::{Document, Entry, GIVE_FLAGS, Refusal, Role, Value};
use pipeplan_job::Key;
use pipeplan_syntax::Text;

use super::about::{ACCELERATE_YAML, FRAMEWORK, FSDP_JSON};
use super::command::trainers_file;
use super::fsdp;
use super::options::Options;
use crate::deepspeed;
use crate::deepspeed::about::DEEPSPEED_JSON;
use crate::deepspeed::read::{TRAINER_KEYS, has_flag};
use crate::front_end::FileKind;
use crate::read::configuration::{self, has_any, parse};
use crate::read::reading::Reading;

/// Keys that a file has only if it is Accelerate's.
const TELLTALES: [&str; 3] =
    ["distributed_type", "compute_environment", "deepspeed_config.deepspeed_config_file"];

pub(super) fn read(reading: &mut Reading<'_>, text: &Text, kind: FileKind) -> Result<bool, Refusal> {
    if !matches!(kind, FileKind::Json | FileKind::Yaml) {
        return Ok(false);
    }
    let (document, is_named) = (parse(text, kind, ACCELERATE_YAML)?, reading.names(&FRAMEWORK));
    let has = |keys: &[&str]| has_any(&document, text, keys);
    let is_own =
        has(&TELLTALES) || (kind == FileKind::Yaml && (is_named || has(&["num_processes", "num_machines"])));
    if is_own && !has(&TRAINER_KEYS) {
        refuse_sagemaker(&document)?;
        return configuration::add(reading, document, text).map(|()| true);
    }
    Ok(is_named && deepspeed::read::read(reading, text, kind, true)?)
}

fn refuse_sagemaker(document: &Document) -> Result<(), Refusal> {
    if let Some(entry) =
        document.get("compute_environment").filter(|entry| entry.value.is("AMAZON_SAGEMAKER"))
    {
        let refusal = Refusal::new("pipeplan does not know Accelerate's configuration for SageMaker");
        return Err(refusal.at(&entry.span).help(format!("leave out the file and {GIVE_FLAGS}")));
    }
    Ok(())
}

/// Accelerate stands in front of DeepSpeed, so a job of either is whichever its files and flags show.
pub(super) fn claim(reading: &mut Reading<'_>) {
    let docs = &reading.docs;
    let is_either =
        docs.target.is_none() || docs.is_for(&FRAMEWORK) || docs.is_for(&deepspeed::about::FRAMEWORK);
    if !is_either || docs.stated(Key::Framework).is_some() {
        return;
    }
    let is_launched =
        ["config_file", "use_deepspeed"].iter().any(|name| reading.docs.flag(Role::Launcher, name).is_some());
    // Only the Trainer fills in every "auto".
    let has_auto = docs.settings(DEEPSPEED_JSON).any(|entry| entry.value.is("auto"));
    let is_trainers =
        trainers_file(docs).is_some() || (docs.target.is_none() && !has_flag(reading) && has_auto);
    if docs.document(ACCELERATE_YAML).is_some() || is_launched || is_trainers {
        reading.docs.target = Some((&FRAMEWORK).into());
    } else if has_flag(reading) {
        reading.docs.target = Some((&deepspeed::about::FRAMEWORK).into());
    }
}

/// Reads the configurations that the command and the YAML name, unless the user gave them.
pub(super) fn follow(reading: &mut Reading<'_>) -> Result<(), Refusal> {
    follow_with(reading, trainers_file(&reading.docs).cloned())
}

/// The same for a program whose own setting may name DeepSpeed's.
pub(super) fn follow_with(reading: &mut Reading<'_>, of_program: Option<Entry>) -> Result<(), Refusal> {
    // Without a script, the words after `--` are the launcher's.
    let launcher = if reading.program.is_some() { Role::Launcher } else { Role::Args };
    configuration::follow(
        reading,
        reading.docs.flag(launcher, "config_file").cloned(),
        FileKind::Yaml,
        ACCELERATE_YAML,
    )?;
    reading.docs.document(ACCELERATE_YAML).map_or(Ok(()), refuse_sagemaker)?;
    // The Trainer opens that file only under its own `--fsdp`.
    let fsdp = fsdp::of_trainer(Options::of(&reading.docs)).and(reading.docs.flag(Role::Args, "fsdp_config"));
    configuration::follow(reading, fsdp.cloned(), FileKind::Json, FSDP_JSON)?;
    let in_yaml = reading.docs.entry(ACCELERATE_YAML, "deepspeed_config.deepspeed_config_file");
    let in_yaml = in_yaml.filter(|entry| entry.value != Value::Null && !entry.value.is("none")).cloned();
    let named = of_program.or(reading.docs.flag(launcher, "deepspeed_config_file").cloned()).or(in_yaml);
    deepspeed::read::follow(reading, named)
}
