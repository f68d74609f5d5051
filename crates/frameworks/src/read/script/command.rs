//! Turns a launch into documents: the program's arguments, the launcher's options and the environment.

use std::sync::Arc;

use pipeplan_diagnostics::{Document, Entry, Role};
use pipeplan_shell::{Evaluation, Launch, flags};
use pipeplan_syntax::ScriptFiles;
use pipeplan_syntax::script_words::{document, entry, words};

use crate::launchers::{self, Start};
use crate::read::reading::Reading;

pub(super) fn add(reading: &mut Reading<'_>, launch: &Launch, evaluation: &Evaluation, files: &ScriptFiles) {
    let mut program = Entry::new("program", launch.program.as_str());
    program.span = files.span(launch.program.span());
    let mut arguments = document(Role::Args, &flags(&launch.arguments), files);
    let mut options = document(Role::Launcher, &launchers::options(launch), files);
    arguments.span.clone_from(&program.span);
    options.entries.push(program.clone());
    options.entries.extend(launchers::framework(launch).map(|framework| Entry::new(framework.name, true)));
    let exported = launch.environment.iter().map(|(name, text)| entry(name, text, files));
    for document in [arguments, options, Document::new(Role::Env, exported.collect())] {
        reading.docs.add(document);
    }
    reading.docs.requirements.clone_from(&evaluation.requirements);
    reading.program = Some(program);
    reading.words = words(&launch.arguments, files);
    let mut files = files.clone();
    let start = Start::read(launch, &mut files);
    let start = start.among(launch, evaluation, Arc::new(move |span| files.span(Some(span))));
    start.judge(&mut reading.docs);
    reading.start = Some(start);
}
