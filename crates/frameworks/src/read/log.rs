//! Tells logs from other files, and adds what they say to a job.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pipeplan_diagnostics::{Document, Refusal, Role, Value};
use pipeplan_job::Key;
use pipeplan_measure::log::opening;
use pipeplan_syntax::Files;

use super::script::is_script;
use crate::Documents;
use crate::log::run::LoggedRun;
use crate::log::scan::{Run, Scanner};
use crate::registry::LOG_FORMATS;

/// The endings of files that have readers of their own.
const OTHERS: [&str; 9] = ["toml", "json", "hjson", "jsonc", "yaml", "yml", "py", "csv", "tsv"];
/// The endings of files that can be nothing but logs.
const LOGS: [&str; 3] = ["log", "out", "err"];

/// The run in the logs among a user's files, and the other files.
pub(super) fn separate(
    files: &Files,
    paths: &[PathBuf],
) -> Result<(Option<LoggedRun>, Vec<PathBuf>), Refusal> {
    let (candidates, mut others): (Vec<_>, Vec<_>) =
        paths.iter().cloned().partition(|path| may_be_log(files, path));
    if candidates.is_empty() {
        return Ok((None, others));
    }
    let scanner = Scanner::new(LOG_FORMATS)?;
    let (mut joined, mut names, mut silent) = (None::<Run>, Vec::new(), None);
    for path in candidates {
        let Some(run) = scanner.scan(files, &path, names.len())? else {
            // A job's standard error, or a middle node's output, often has nothing.
            if LOGS.contains(&ending(&path).as_str()) {
                silent = Some(path)
            } else {
                others.push(path)
            }
            continue;
        };
        names.push(path.display().to_string());
        match &mut joined {
            None => joined = Some(run),
            Some(held) => held.join(run).map_or(Ok(()), |name| Err(two_runs(&names, &name)))?,
        }
    }
    if let (None, Some(path)) = (&joined, silent) {
        return Err(Refusal::new(format!("{} has no training step that pipeplan can read", path.display()))
            .help("it reads the logs of Megatron-LM, Megatron-DeepSpeed, Megatron-Bridge, DeepSpeed, torchtitan and NeMo".to_owned())
            .help(format!("for another, give the job and {}", Key::MeasuredStepTimeMs.flag())));
    }
    others.sort_by_key(|other| paths.iter().position(|path| path == other));
    Ok((joined.map(|run| scanner.conclude(&run, &names)), others))
}

fn two_runs(names: &[String], setting: &str) -> Refusal {
    let [first, last] = [names.first(), names.last()].map(|name| name.cloned().unwrap_or_default());
    Refusal::new(format!("{first} and {last} are logs of two runs, which differ in {setting}"))
        .help("give the logs of one run, or give both to `pipeplan calibrate`".to_owned())
}

/// `log` for `train.log.gz` too.
fn ending(path: &Path) -> String {
    let last = |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if last(path) == "gz" { last(&path.with_extension("")) } else { last(path) }
}

fn may_be_log(files: &Files, path: &Path) -> bool {
    let ending = ending(path);
    !OTHERS.contains(&ending.as_str())
        && opening(files, path).is_ok_and(|first| {
            LOGS.contains(&ending.as_str())
                || !(is_script(&ending, &first) || first.trim_start().starts_with('{'))
        })
}

/// Makes the log's job the job, unless other files describe one.
pub(super) fn add(docs: &mut Documents, log: &Arc<LoggedRun>) {
    let description = &log.description;
    let is_same = description.target.is_some_and(|target| docs.is_for(target.framework));
    let is_described =
        docs.launch.is_some() || (docs.has_native() && (is_same || description.native.is_empty()));
    (docs.log, docs.is_from_log) = (Some(Arc::clone(log)), !is_described);
    if is_described {
        return;
    }
    description.native.iter().for_each(|document| docs.add(document.clone()));
    docs.add(Document::new(Role::Implied, description.implied.clone()));
    if docs.stated(Key::Framework).is_none() {
        docs.target = description.target.or(docs.target);
    }
}

/// Takes from the log what a script or a configuration leaves until the job runs.
pub(super) fn complete(docs: &mut Documents) {
    let Some(log) = docs.log.clone() else { return };
    let is_open = |key: &str| {
        [Key::Gpu, Key::Gpus, Key::Vocab].map(Key::name).contains(&key)
            && docs.entry(Role::Implied, key).is_none_or(|held| matches!(held.value, Value::Unknown(_)))
    };
    let entries = log.description.implied.iter().filter(|entry| is_open(&entry.key)).cloned().collect();
    docs.add(Document::new(Role::Implied, entries));
}
