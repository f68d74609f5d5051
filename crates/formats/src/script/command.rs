//! Turns a launch into documents: the program's arguments, the launcher's options and the environment.

use std::sync::Arc;

use pipeplan_job::{Document, Entry, Framework, Gap, Namespace, Value};
use pipeplan_shell::{Evaluation, Flag, Launch, Text, Unknown, flags};

use super::disk::Disk;
use crate::args::{self, Word};
use crate::launchers::{self, Start};
use crate::reading::Reading;

pub(super) fn add(reading: &mut Reading<'_>, launch: &Launch, evaluation: &Evaluation, disk: &Disk) {
    let mut program = Entry::new("program", launch.program.as_str());
    program.span = disk.span(launch.program.span());
    let mut arguments = document(Namespace::Args, &flags(&launch.arguments), disk);
    let mut options = document(Namespace::Launcher, &launchers::options(launch), disk);
    arguments.span.clone_from(&program.span);
    options.entries.push(program.clone());
    let is_accelerate = launchers::framework(launch) == Some(Framework::Accelerate);
    options.entries.extend(is_accelerate.then(|| Entry::new("accelerate", true)));
    let exported = launch.environment.iter().map(|(name, text)| entry(name, text, disk));
    for document in [arguments, options, Document::new(Namespace::Env, exported.collect())] {
        reading.job.add(document);
    }
    reading.program = Some(program);
    let mut files = disk.clone();
    let start = Start::read(launch, &mut files);
    let start = start.among(launch, evaluation, Arc::new(move |span| files.span(Some(span))));
    reading.job.launchers = Some(Arc::new(start));
    reading.job.judge_launchers(&[]);
}

/// The gap that an unknown makes in `what`.
pub(super) fn gap(what: &str, unknown: &Unknown) -> Gap {
    let supply = unknown.remedy().unwrap_or_else(|| format!("{what} a value that is written out"));
    Gap::new(format!("{what}: {unknown}"), supply).written_as("")
}

/// A word with each unknown part as the script spells it: `$DATA/train`.
fn as_written(word: &Text, disk: &Disk) -> String {
    let mut text = word.as_str().to_owned();
    for (range, _) in Vec::from_iter(word.holes()).into_iter().rev() {
        if let Some(span) = disk.span(word.slice(range.clone()).span()) {
            let spelled = &span.source().shown()[span.bytes()];
            // A variable that holds several words spells none of them alone.
            let is_whole = spelled.starts_with(['$', '`', '<']) && !spelled.contains(['@', '\n']);
            let name = format!("${{{}}}", text[range.clone()].trim_matches(['‹', '›']));
            text.replace_range(range, if is_whole { spelled } else { &name });
        }
    }
    text
}

fn entry(name: &str, text: &Text, disk: &Disk) -> Entry {
    let value =
        text.unknown().map_or_else(|| text.as_str().into(), |unknown| Value::Unknown(gap(name, unknown)));
    let mut entry = Entry::new(name, value);
    (entry.span, entry.assigned) = (disk.span(text.span()), disk.span(text.assigned()));
    entry
}

/// Whether an unknown word stands for further flags, and not for a value of `flag`.
fn is_stray(flag: &Flag, index: usize) -> bool {
    let word = &flag.values[index];
    let named_as_flags = ["ARG", "OPT", "FLAG", "EXTRA", "PARAM"]
        .iter()
        .any(|part| word.as_str().replace("argument", "").to_uppercase().contains(part));
    let name = flag.name.as_str();
    let takes_several = ["path", "dir", "data", "rampup", "tokens"].iter().any(|part| name.contains(part));
    word.is_hole() && (named_as_flags || name.is_empty() || (index > 0 && !takes_several))
}

fn document(namespace: Namespace, flags: &[Flag], disk: &Disk) -> Document {
    let (mut words, mut strays) = (vec![], vec![]);
    for flag in flags {
        let name = flag.name.as_str();
        let what = if name.is_empty() { "an argument" } else { name };
        let word = |text: &Text, unknown: Option<&Unknown>| Word {
            text: unknown.map_or_else(
                || Ok(text.as_str().to_owned()),
                |unknown| Err(gap(what, unknown).written_as(as_written(text, disk))),
            ),
            span: disk.span(text.span()),
            assigned: disk.span(text.assigned()),
        };
        words.extend((!name.is_empty()).then(|| word(&flag.name, None)));
        if let Some(doubt) = flag.name.doubt() {
            let written =
                flag.values.iter().map(|value| as_written(value, disk)).collect::<Vec<_>>().join(" ");
            words.push(Word { text: Err(gap(what, doubt).written_as(written)), ..word(&flag.name, None) });
            continue;
        }
        strays.extend(flag.name.unknown().map(|_| &flag.name));
        for (index, value) in flag.values.iter().enumerate() {
            match is_stray(flag, index) {
                true => strays.push(value),
                false => words.push(word(value, value.unknown())),
            }
        }
    }
    let mut document = args::document(namespace, &words);
    document.further_words = strays.iter().map(|word| as_written(word, disk)).collect();
    let (not_given, computed): (Vec<_>, Vec<_>) = strays.into_iter().partition(|word| word.is_not_given());
    let first = |words: Vec<&Text>| Some(gap("further arguments", words.first()?.unknown()?));
    (document.unseen, document.not_given) = (first(computed), first(not_given));
    document
}
