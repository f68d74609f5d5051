//! Runs a command in a terminal: parses, calls, prints.

use std::ffi::OsString;
use std::path::Path;

use clap::Parser;
use pipeplan_api::{self as api, Files, Options, Refusal, Verdict};

use crate::command::{Cli, Job, Verb};
use crate::interrupt;
use crate::output::{complain, print};
use crate::progress::Progress;

/// Runs one command, whose first word is the program's name, and returns its exit status.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(error) => {
            // With the terminal gone there is nobody left to tell.
            let _ = error.print();
            return if error.use_stderr() { Verdict::CannotTell } else { Verdict::Runs }.status();
        }
    };
    match cli.verb {
        Verb::Check { job, each: true } => check_each(&job),
        verb => status(call(verb)),
    }
}

fn check_each(job: &Job) -> u8 {
    let check = |(file, job): (&Path, Job)| {
        let heading = print(&format!("==> {} <==\n", file.to_string_lossy().escape_debug()));
        status(heading.and_then(|()| call(Verb::Check { job, each: false })))
    };
    match job.each_file() {
        Ok(jobs) => jobs.map(check).max().unwrap_or_default(),
        Err(refusal) => status(Err(refusal)),
    }
}

fn status(outcome: Result<Verdict, Refusal>) -> u8 {
    outcome
        .inspect_err(|refusal| complain(&api::refusal_text(refusal)))
        .unwrap_or(Verdict::CannotTell)
        .status()
}

fn call(verb: Verb) -> Result<Verdict, Refusal> {
    let work = || {
        let progress = Progress::new();
        let mut options = Options::default();
        options.progress = Some(progress.callback());
        if matches!(verb, Verb::Optimize(_) | Verb::Plan(_)) {
            options = interrupt::cancels(&options);
        }
        verb.report(Files::default(), options)
    };
    match (&verb, verb.output()) {
        (_, Some(output)) => output.deliver(&verb.view(), verb.job().map_or(&[], |job| &job.files), work),
        (&Verb::Completions { shell }, _) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut crate::command(), "pipeplan", &mut script);
            print(&String::from_utf8_lossy(&script)).map(|()| Verdict::Runs)
        }
        _ => print(&format!("{:#}\n", api::scenario_schema())).map(|()| Verdict::Runs),
    }
}
