//! Runs a command in a terminal: parses, calls, prints.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{CommandFactory, FromArgMatches};
use pipeplan_api::{self as api, Annotations, Files, Options, Refusal, Report, Verdict};

use crate::command::{Cli, Job, Verb};
use crate::editing::{Editing, Fixing};
use crate::interrupt;
use crate::output::{complain, print, print_patch, write_edits};
use crate::progress::Progress;
use crate::short_help::shorten;

/// Runs one command, whose first word is the program's name, and returns its exit status.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let matches = Cli::command().mut_subcommands(shorten).try_get_matches_from(args);
    let cli = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(error) => {
            // With the terminal gone there is nobody left to tell.
            let _ = error.print();
            return if error.use_stderr() { Verdict::CannotTell } else { Verdict::Runs }.status();
        }
    };
    match &cli.verb {
        Verb::Check { job, each: true, fixing } => check_each(job, *fixing),
        verb => status(call(verb), verb),
    }
}

fn check_each(job: &Job, fixing: Fixing) -> u8 {
    // SARIF is one document for all files, and a patch has room for nothing else.
    let mut log = job.output.is_sarif().then(Annotations::default);
    let has_headings = log.is_none() && fixing.editing().is_none_or(|editing| !editing.is_diff);
    let say = |text: &str| if has_headings { drop(print(text)) } else { complain(text) };
    let check = |(file, job): (&Path, Job)| {
        say(&format!("==> {} <==\n", file.to_string_lossy().escape_debug()));
        let verb = Verb::Check { job, each: false, fixing };
        let outcome = match &mut log {
            None => call(&verb),
            Some(log) => work(&verb).and_then(|report| {
                complain(&write_edits(&*report, verb.editing())?);
                log.extend(report.annotated());
                Ok(report.verdict())
            }),
        };
        match (outcome, &mut log) {
            (Err(refusal), _) if refusal.has_no_job => {
                say("passed over: it launches no training\n");
                Verdict::Runs.status()
            }
            (Err(refusal), Some(log)) => {
                log.extend(Annotations::of_refusal(&refusal, Some(file)));
                refuse(&refusal)
            }
            (outcome, _) => status(outcome, &verb),
        }
    };
    let worst = job.each_file().map(|jobs| jobs.map(check).max().unwrap_or_default());
    let printed = log.map_or(Ok(()), |log| print(&api::sarif(&log)));
    printed.and(worst).unwrap_or_else(|refusal| refuse(&refusal))
}

fn status(outcome: Result<Verdict, Refusal>, verb: &Verb) -> u8 {
    outcome.map(Verdict::status).unwrap_or_else(|refusal| {
        let file = verb.job().and_then(|job| job.files.first()).map(PathBuf::as_path);
        // The refusal itself still reaches standard error.
        let _ = verb.output().map(|output| print(&output.refused(&refusal, file)));
        refuse(&refusal)
    })
}

fn refuse(refusal: &Refusal) -> u8 {
    complain(&api::refusal_text(refusal));
    Verdict::CannotTell.status()
}

fn work(verb: &Verb) -> Result<Box<dyn Report>, Refusal> {
    let progress = Progress::new();
    let mut options = Options::default();
    options.progress = Some(progress.callback());
    if matches!(verb, Verb::Optimize(_) | Verb::Plan { .. }) {
        options = interrupt::cancels(&options);
    }
    verb.report(Files::default(), options)
}

fn call(verb: &Verb) -> Result<Verdict, Refusal> {
    match (verb, verb.output(), verb.editing()) {
        (_, _, Some(editing)) if editing.is_diff => diff(verb, editing),
        (_, Some(output), editing) => {
            output.deliver(&verb.view(), verb.job().map_or(&[], |job| &job.files), editing, || work(verb))
        }
        (&Verb::Completions { shell }, ..) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut crate::command(), "pipeplan", &mut script);
            print(&String::from_utf8_lossy(&script)).map(|()| Verdict::Runs)
        }
        _ => print(&format!("{:#}\n", api::scenario_schema())).map(|()| Verdict::Runs),
    }
}

/// Prints the patch alone, and the report on standard error.
fn diff(verb: &Verb, editing: Editing) -> Result<Verdict, Refusal> {
    let report = work(verb)?;
    let patch = editing.patch(&*report)?;
    let diff = patch.diff()?;
    complain(&report.text());
    print_patch(&diff)?;
    if let Some(folder) = patch.other_folder() {
        complain(&format!("apply the patch in {}\n", folder.to_string_lossy().escape_debug()));
    }
    // The files on the disk still have the errors.
    let still_fails = matches!(verb, Verb::Check { .. }) && !patch.files.is_empty();
    Ok(if still_fails { Verdict::Fails } else { report.verdict() })
}
