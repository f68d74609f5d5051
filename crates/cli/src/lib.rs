//! The command line: parses, calls, prints. The only crate that prints or picks an exit status.

mod command;
mod interrupt;
mod output;
mod progress;
mod settings;
mod view;

use std::ffi::OsString;
use std::path::Path;

use clap::{CommandFactory, Parser};
use pipeplan_api::{self as api, Refusal, Verdict};

use command::{Cli, Job, Verb};
use output::{complain, print};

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
    match verb {
        Verb::Check { job, .. } => job.run(|inputs, _| api::check(inputs)),
        Verb::Simulate(job) => job.run(api::simulate),
        Verb::Compare(job) => job.run(api::compare),
        Verb::Optimize(job) => job.run(|inputs, options| api::optimize(inputs, &interrupt::cancels(options))),
        Verb::Plan(job) => job.run(|inputs, options| api::plan(inputs, &interrupt::cancels(options))),
        Verb::Schedules(output) => output.deliver(|| Ok(api::schedules())),
        Verb::Models(output) => output.deliver(api::models),
        Verb::Gpus(output) => output.deliver(api::gpus),
        Verb::Explain { rule: Some(rule), output } => output.deliver(|| api::explain(&rule)),
        Verb::Explain { rule: None, output } => output.deliver(|| Ok(api::rules())),
        Verb::Schema => print(&format!("{:#}\n", api::scenario_schema())).map(|()| Verdict::Runs),
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "pipeplan", &mut script);
            print(&String::from_utf8_lossy(&script)).map(|()| Verdict::Runs)
        }
    }
}
