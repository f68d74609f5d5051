//! From a parsed command line to its result, with nothing printed or written.

use std::path::PathBuf;

use clap::{CommandFactory, Parser};
use pipeplan_api::{self as api, Files, Options, Patch, Refusal, Report, View};

use crate::command::{Cli, Job, Verb};
use crate::editing::Editing;
use crate::output::Output;

/// The grammar of the command line.
pub fn command() -> clap::Command {
    Cli::command()
}

/// A command line, for a shell that delivers results in its own way.
pub struct Request(Verb);

impl Request {
    /// Parses the words after the program's name.
    pub fn parse(words: &[String]) -> Result<Self, clap::Error> {
        let words = ["pipeplan"].into_iter().chain(words.iter().map(String::as_str));
        Cli::try_parse_from(words).map(|cli| Self(cli.verb))
    }

    /// Calls the verb, which reads its files from `storage`.
    pub fn report(&self, storage: Files, options: Options) -> Result<Box<dyn Report>, Refusal> {
        self.0.report(storage, options)
    }

    /// What the command prints for this report, with ANSI styles.
    pub fn printed(&self, report: &dyn Report) -> Result<String, Refusal> {
        match self.0.editing().filter(|editing| editing.is_diff) {
            Some(editing) => editing.patch(report)?.diff(),
            None => self.0.output().map_or(Ok(String::new()), |output| output.printed(report)),
        }
    }

    /// The edited files that `--fix`, `--apply` or `--diff` asks for. None without those.
    pub fn patch(&self, report: &dyn Report) -> Option<Result<Patch, Refusal>> {
        self.0.editing().map(|editing| editing.patch(report))
    }

    /// The files that `-o` names.
    pub fn outputs(&self) -> &[PathBuf] {
        self.0.output().map_or(&[], |output| &output.outputs)
    }

    /// What their pictures show.
    pub fn view(&self) -> View {
        self.0.view()
    }
}

impl Verb {
    pub(crate) fn report(&self, storage: Files, mut options: Options) -> Result<Box<dyn Report>, Refusal> {
        options.actions = self.job().is_some_and(|job| job.actions);
        Ok(match self {
            Self::Check { job, .. } if self.editing().is_some() => Box::new(api::fix(&job.inputs(storage))?),
            Self::Check { job, .. } => Box::new(api::check(&job.inputs(storage))?),
            Self::Simulate(job) => Box::new(api::simulate(&job.inputs(storage), &options)?),
            Self::Compare(job) => Box::new(api::compare(&job.inputs(storage), &options)?),
            Self::Optimize(job) => Box::new(api::optimize(&job.inputs(storage), &options)?),
            Self::Plan { job, .. } => Box::new(api::plan(&job.inputs(storage), &options)?),
            Self::Calibrate(job) => Box::new(api::calibrate(&job.inputs(storage))?),
            Self::Schedules(_) => Box::new(api::schedules()),
            Self::Models(_) => Box::new(api::models()?),
            Self::Gpus(_) => Box::new(api::gpus()?),
            Self::Explain { rule: Some(rule), .. } => Box::new(api::explain(rule)?),
            Self::Explain { rule: None, .. } => Box::new(api::rules()),
            Self::Schema | Self::Completions { .. } => {
                return Err(Refusal::new("this verb needs a terminal"));
            }
        })
    }

    pub(crate) fn job(&self) -> Option<&Job> {
        match self {
            Self::Check { job, .. } | Self::Plan { job, .. } => Some(job),
            Self::Simulate(job) | Self::Compare(job) | Self::Optimize(job) | Self::Calibrate(job) => {
                Some(job)
            }
            _ => None,
        }
    }

    pub(crate) fn editing(&self) -> Option<Editing> {
        match self {
            Self::Check { fixing, .. } => fixing.editing(),
            Self::Plan { applying, .. } => applying.editing(),
            _ => None,
        }
    }

    /// None for the verbs that have no report.
    pub(crate) fn output(&self) -> Option<&Output> {
        match self {
            Self::Schedules(output) | Self::Models(output) | Self::Gpus(output) => Some(output),
            Self::Explain { output, .. } => Some(output),
            _ => self.job().map(|job| &job.output),
        }
    }

    pub(crate) fn view(&self) -> View {
        self.job().map(|job| job.view.clone().into()).unwrap_or_default()
    }
}
