//! The verbs and their arguments.

use std::path::{Path, PathBuf};

use clap::{Args, Parser, Subcommand};
use pipeplan_api::{Files, Inputs, Refusal};

use crate::editing::{Applying, Fixing};
use crate::output::Output;
use crate::settings::Settings;
use crate::view::ViewFlags;

/// Checks, simulates, draws and optimises pipeline-parallel training schedules.
#[derive(Parser)]
#[command(name = "pipeplan", bin_name = "pipeplan", version, max_term_width = 120)]
#[command(
    after_help = "Exit status: 0 the job runs; 1 it would fail, hang or not fit; 2 pipeplan cannot tell."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) verb: Verb,
}

#[derive(Subcommand)]
pub(crate) enum Verb {
    /// Say whether a job runs, and if not, why and what would
    #[command(after_help = "Examples:\n  pipeplan check train.sh\n  \
        pipeplan check --framework merak --gpus 8 --dp 2 --tp 2 --pp 2 --accum 2 --schedule shifted_critical_path")]
    Check {
        #[command(flatten)]
        job: Job,
        /// Check each file as a job of its own, pass over those that launch none, and end with the worst status
        #[arg(long, conflicts_with = "outputs", requires = "files", help_heading = None::<&str>)]
        each: bool,
        #[command(flatten)]
        fixing: Fixing,
    },
    /// Time one step and draw its timeline
    #[command(
        after_help = "Example:\n  pipeplan simulate --schedule 1f1b --pp 4 --microbatches 8 -o timeline.svg"
    )]
    Simulate(Job),
    /// Rank schedules, at every combination of the settings that are lists
    #[command(after_help = "Example:\n  pipeplan compare --pp 8 --microbatches 16,32,64 -o compare.svg")]
    Compare(Job),
    /// Find the fastest schedule for these stage times and this much memory
    #[command(after_help = "Examples:\n  \
        pipeplan optimize --pp 4 --microbatches 16 --forward 10,10,10,15 -o best.csv\n  \
        pipeplan optimize --pp 8 --microbatches 32 --placement v --max-activations 3,4,6,8 -o frontier.svg\n\n\
        Ctrl-C ends the search and keeps the best schedule so far.")]
    Optimize(Job),
    /// Find the fastest layouts of a model on these GPUs, in the framework's own words
    #[command(after_help = "Examples:\n  \
        pipeplan plan train.sh --gpu h100 --tp 4,8 -o plan.svg\n  \
        pipeplan plan --model llama3-70b --gpu h100 --gpus 256 --global-batch 1024 --seq 8192 --framework megatron\n\n\
        A setting that is given is kept, and a list narrows it. Ctrl-C ends the search and keeps the best so far.")]
    Plan {
        #[command(flatten)]
        job: Job,
        #[command(flatten)]
        applying: Applying,
    },
    /// Learn how your cluster differs from the defaults, from runs on it
    #[command(
        after_help = "Example:\n  pipeplan calibrate run1.log run2.log run3.log --gpu h100 -o cluster.toml\n\n\
        Each file or folder is one run: a log, a trace, or a scenario with [measured]. The flags go for all of them."
    )]
    Calibrate(Job),
    /// List the schedules with their frameworks, limits and formulas
    #[command(after_help = "Example:\n  pipeplan schedules --format json")]
    Schedules(Output),
    /// List the model presets with their shapes and parameter counts
    #[command(after_help = "Example:\n  pipeplan models --format json")]
    Models(Output),
    /// List the GPU presets with their data sheets
    #[command(after_help = "Example:\n  pipeplan gpus --format json")]
    Gpus(Output),
    /// Explain a rule, or list them all
    #[command(after_help = "Example:\n  pipeplan explain too-few-microbatches")]
    Explain {
        /// The id in a finding's brackets
        rule: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Print the JSON Schema of scenario files
    #[command(after_help = "Example:\n  pipeplan schema > scenario.schema.json")]
    Schema,
    /// Print a completion script
    #[command(after_help = "Example:\n  source <(pipeplan completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// What every verb on a job takes.
#[derive(Args, Clone)]
pub(crate) struct Job {
    /// Scenarios, launch scripts, configurations, schedules, logs or traces; they are read and never run
    #[arg(value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,
    /// A launch script's arguments, then the framework's own
    #[arg(last = true, value_name = "ARGS")]
    args: Vec<String>,
    /// Give a launch script a variable that it inherits or computes at run time
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment, help_heading = "Launch script")]
    env: Vec<(String, String)>,
    /// Take only this job from a script that starts several, counting from 1
    #[arg(long, value_name = "N", help_heading = "Launch script")]
    launch: Option<usize>,
    /// Make this rule's findings notes; `warnings` stands for all of those (repeatable)
    #[arg(long, value_name = "RULE", value_delimiter = ',', help_heading = "Rules")]
    allow: Vec<String>,
    /// Make this rule's findings errors; `warnings` stands for all of those (repeatable)
    #[arg(long, value_name = "RULE", value_delimiter = ',', help_heading = "Rules")]
    deny: Vec<String>,
    #[command(flatten)]
    settings: Settings,
    /// List each rank's actions, and the critical path
    #[arg(long, help_heading = "Output")]
    pub(crate) actions: bool,
    #[command(flatten)]
    pub(crate) output: Output,
    #[command(flatten)]
    pub(crate) view: ViewFlags,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Job {
    /// The same job once for each of its files, with that file alone.
    pub(crate) fn each_file(&self) -> Result<impl Iterator<Item = (&Path, Self)>, Refusal> {
        if self.output.is_json() {
            return Err(Refusal::new("--each prints a report for each file, and JSON is one document")
                .help("use --format text, github or sarif, or check one file at a time".to_owned()));
        }
        Ok(self.files.iter().map(|file| (file.as_path(), Self { files: vec![file.clone()], ..self.clone() })))
    }

    pub(crate) fn inputs(&self, storage: Files) -> Inputs {
        let Self { files, settings, args, env, launch, allow, deny, .. } = self.clone();
        let mut inputs = Inputs::default();
        inputs.files = files;
        inputs.settings = settings.0;
        inputs.args = args;
        inputs.env = env;
        inputs.launch = launch;
        (inputs.levels.allow, inputs.levels.deny) = (allow, deny);
        inputs.storage = storage;
        inputs
    }
}
