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

/// What an unknown word after a flag stands for.
#[derive(PartialEq, Eq)]
enum Meaning {
    Value,
    FurtherFlags,
    Either,
}

/// Goes by the last word of the variable's name, so `$EXTRA_ARGS` holds flags and `$TARGET_PP` does not.
fn meaning(flag: &Flag, index: usize) -> Meaning {
    let (word, name) = (&flag.values[index], flag.name.as_str());
    let variable = word.as_str().trim_matches(['‹', '›']).to_uppercase();
    let variable = variable.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    let last = variable.rsplit('_').next().unwrap_or_default();
    let takes_several = ["path", "dir", "data", "rampup", "tokens"].iter().any(|part| name.contains(part));
    let is_plural =
        ["ARGS", "ARGUMENTS", "OPTS", "OPTIONS", "FLAGS", "PARAMS"].iter().any(|end| last.ends_with(end));
    let is_singular = ["ARG", "OPT", "OPTION", "FLAG", "PARAM"].contains(&last) || variable.contains("EXTRA");
    match word.is_hole() {
        true if is_plural || name.is_empty() || (index > 0 && (is_singular || !takes_several)) => {
            Meaning::FurtherFlags
        }
        true if is_singular => Meaning::Either,
        _ => Meaning::Value,
    }
}

fn document(namespace: Namespace, flags: &[Flag], disk: &Disk) -> Document {
    let (mut words, mut strays, mut further) = (vec![], vec![], vec![]);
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
        further.extend(flag.name.unknown().map(|_| as_written(&flag.name, disk)));
        for (index, value) in flag.values.iter().enumerate() {
            let meaning = meaning(flag, index);
            words.extend((meaning != Meaning::FurtherFlags).then(|| word(value, value.unknown())));
            strays.extend((meaning != Meaning::Value).then_some(value));
            further.extend((meaning == Meaning::FurtherFlags).then(|| as_written(value, disk)));
        }
    }
    let mut document = args::document(namespace, &words);
    document.further_words = further;
    let (not_given, computed): (Vec<_>, Vec<_>) = strays.into_iter().partition(|word| word.is_not_given());
    let first = |words: Vec<&Text>| Some(gap("further arguments", words.first()?.unknown()?));
    (document.unseen, document.not_given) = (first(computed), first(not_given));
    document
}
