//! Follows a command through Python and the launchers to the program that it starts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::branch::Flow;
use crate::files::file_name;
use crate::gpus::Gpus;
use crate::limits::Result;
use crate::options::{Flag, flags, is_flag};
use crate::shell::Shell;
use crate::text::Text;
use crate::unknown::{Cause, Unknown};
use crate::wrappers::{WRAPPERS, holds_launch};

/// What starts the processes of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Launcher {
    /// The program is started directly.
    None,
    /// `torchrun`, or `python -m torch.distributed.run` or `.launch`.
    Torchrun,
    /// `deepspeed`.
    DeepSpeed,
    /// `accelerate launch`.
    Accelerate,
    /// `srun`.
    Srun,
    /// `mpirun` or `mpiexec`.
    Mpirun,
    /// torchtitan's `run_train.sh`, where that file is not at hand.
    RunTrain,
    /// A command that is not known.
    Unknown,
}

/// A program that the script starts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// The innermost launcher.
    pub launcher: Launcher,
    /// The launcher's own options.
    pub options: Vec<Flag>,
    /// The number of processes.
    pub gpus: Gpus,
    /// The Python file, module or executable.
    pub program: Text,
    /// The program's arguments.
    pub arguments: Vec<Text>,
    /// The variables that the script exports to it.
    pub environment: BTreeMap<String, Text>,
    /// The content of each configuration file that the script wrote and the command names, by that word.
    pub written: BTreeMap<String, Text>,
    /// Where on disk each other configuration or Python file that the command names is, by that word.
    pub found: BTreeMap<String, PathBuf>,
    /// The unknown condition under which it starts.
    pub condition: Option<Unknown>,
}

impl Launch {
    /// Whether the two run the same command on as many GPUs, as a retry does.
    pub fn is_like(&self, other: &Self) -> bool {
        let count =
            |launch: &Self| if let Gpus::Known { count, .. } = launch.gpus { Some(count) } else { None };
        count(self) == count(other)
            && self.program.same(&other.program)
            && self.arguments.iter().map(Text::as_str).eq(other.arguments.iter().map(Text::as_str))
    }
}

/// What lies around the current command.
#[derive(Clone, Default)]
pub(crate) struct Surroundings {
    /// The `#SBATCH` options.
    pub(crate) allocation: Vec<Flag>,
    /// The `srun` or `mpirun` that runs it.
    pub(crate) tasks: Option<(Launcher, Vec<Flag>, Gpus)>,
}

/// Programs whose operands may look like a command, but are not run.
const INERT: [&str; 16] = [
    "pip", "pip3", "git", "wget", "curl", "ls", "grep", "find", "cp", "mv", "rsync", "scp", "tar", "pkill",
    "killall", "which",
];
/// The options of torchrun, deepspeed and `accelerate launch` that take no value.
const SWITCHES: [&str; 28] = [
    "standalone",
    "use-env",
    "no-python",
    "run-path",
    "m",
    "module",
    "no-local-rank",
    "no-ssh",
    "no-ssh-check",
    "force-multi",
    "save-pid",
    "elastic-training",
    "bind-cores-to-rank",
    "multi-gpu",
    "cpu",
    "tpu",
    "use-deepspeed",
    "use-fsdp",
    "use-megatron-lm",
    "use-parallelism-config",
    "same-network",
    "debug",
    "quiet",
    "q",
    "enable-cpu-affinity",
    "downcast-bf16",
    "dynamo-use-dynamic",
    "virtual-local-rank",
];

pub(crate) fn is_python(name: &str) -> bool {
    name.strip_prefix("python").is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || c == '.'))
}

impl Shell<'_> {
    /// Runs a command that is not part of the shell.
    pub(crate) fn external(&mut self, words: &[Text]) -> Result<Flow> {
        let [first, arguments @ ..] = words else { return Ok(Flow::Next) };
        let name = file_name(first.as_str());
        self.budget.spend(words.iter().map(Text::weight).sum())?;
        if let Some(printed) = self.tool(name, arguments)? {
            return self.print(&printed).map(|()| Flow::Next);
        }
        if matches!(name, "bash" | "sh" | "zsh") {
            return self.nested(|shell| shell.bash(first, arguments));
        }
        if name.ends_with(".sh") || name.ends_with(".slurm") {
            return self.run_script(first, arguments, None);
        }
        self.nested(|shell| shell.start(first, arguments))?;
        let cause = first.cause().filter(|_| first.is_hole()).cloned();
        self.finish_unknown(
            cause.unwrap_or_else(|| Unknown::new(Cause::Command(name.to_owned()), self.place(first))),
        )?;
        Ok(Flow::Next)
    }

    fn start(&mut self, first: &Text, arguments: &[Text]) -> Result<()> {
        match file_name(first.as_str()) {
            "torchrun" | "ft_launcher" => self.launcher(Launcher::Torchrun, first, arguments),
            "deepspeed" | "ds" => self.launcher(Launcher::DeepSpeed, first, arguments),
            "accelerate-launch" => self.launcher(Launcher::Accelerate, first, arguments),
            "accelerate" => match arguments {
                [verb, rest @ ..] if verb.as_str() == "launch" => {
                    self.launcher(Launcher::Accelerate, first, rest)
                }
                _ => Ok(()),
            },
            "srun" => self.wrapper(Some(Launcher::Srun), first, arguments),
            "mpirun" | "mpiexec" => self.wrapper(Some(Launcher::Mpirun), first, arguments),
            "sbatch" => self.sbatch(first, arguments),
            "ssh" | "pdsh" => match arguments.last().filter(|command| command.as_str().contains(' ')) {
                Some(command) => self.child(first, &[], |shell| shell.run_text(command.clone())).map(drop),
                None => self.wrapper(None, first, arguments),
            },
            name if is_python(name) => self.python(first, arguments),
            name if WRAPPERS.contains(&name) => self.wrapper(None, first, arguments),
            name if INERT.contains(&name) => Ok(()),
            name if !name.ends_with(".py")
                && !name.starts_with("fairseq")
                && (first.is_hole() || holds_launch(arguments)) =>
            {
                self.wrapper(Some(Launcher::Unknown), first, arguments)
            }
            name if arguments.is_empty() && !is_flag(name) => Ok(()),
            _ => self.record(None, first, arguments),
        }
    }

    pub(crate) fn python(&mut self, first: &Text, words: &[Text]) -> Result<()> {
        match python_program(words) {
            [] => Ok(()),
            [program, arguments @ ..] => match program.as_str() {
                "torch.distributed.run" | "torch.distributed.launch" => {
                    self.launcher(Launcher::Torchrun, program, arguments)
                }
                "deepspeed.launcher.runner" => self.launcher(Launcher::DeepSpeed, program, arguments),
                "accelerate.commands.launch" => self.launcher(Launcher::Accelerate, program, arguments),
                "pip" | "venv" => Ok(()),
                name if matches!(file_name(name), "torchrun" | "deepspeed") && first.known().is_some() => {
                    self.start(program, arguments)
                }
                _ => self.record(None, program, arguments),
            },
        }
    }

    pub(crate) fn launcher(&mut self, launcher: Launcher, first: &Text, words: &[Text]) -> Result<()> {
        let mut start = 0;
        while let Some(word) = words.get(start) {
            let name = word.as_str().trim_start_matches('-').replace('_', "-");
            let next = words.get(start + 1).map_or("", Text::as_str);
            if is_flag(word.as_str()) {
                let is_whole = name.contains('=') || SWITCHES.contains(&name.as_str());
                start += if is_whole || is_flag(next) || next.ends_with(".py") { 1 } else { 2 };
            } else if word.as_str() == "--" || (word.is_hole() && hides_options(&words[start + 1..])) {
                start += 1;
            } else {
                break;
            }
        }
        let (options, mut command) = words.split_at(start.min(words.len()));
        let options = flags(options);
        let gpus = self.count_gpus(launcher, first, &options)?;
        if command.first().is_some_and(|program| is_python(file_name(program.as_str()))) {
            command = python_program(&command[1..]);
        }
        let [program, arguments @ ..] = command else { return Ok(()) };
        if program.as_str().ends_with(".sh") || program.as_str() == "bash" {
            let outer = self.surroundings.tasks.replace((launcher, options, gpus));
            self.external(command)?;
            self.surroundings.tasks = outer;
            return Ok(());
        }
        self.record(Some((launcher, options, gpus)), program, arguments)
    }

    pub(crate) fn record(
        &mut self,
        by: Option<(Launcher, Vec<Flag>, Gpus)>,
        program: &Text,
        arguments: &[Text],
    ) -> Result<()> {
        let (launcher, options, gpus) = match by.or_else(|| self.surroundings.tasks.clone()) {
            Some(by) => by,
            None => (Launcher::None, vec![], self.count_gpus(Launcher::None, program, &[])?),
        };
        let exported = self.state.variables.iter().filter(|(_, variable)| variable.exported);
        let environment: BTreeMap<_, _> = exported
            .filter_map(|(name, variable)| Some((name.to_string(), variable.scalar()?.clone())))
            .collect();
        let own = flags(arguments);
        let words = own.iter().chain(&options).flat_map(|flag| &flag.values).chain(environment.values());
        let (mut written, mut found) = (BTreeMap::new(), BTreeMap::new());
        for word in words.chain([program]) {
            self.budget.spend(4 * (word.weight() + self.state.directory.weight()))?;
            let is_configuration = [".json", ".hjson", ".yaml", ".yml", ".toml", ".py"]
                .iter()
                .any(|end| word.as_str().ends_with(end));
            if let Some(text) = self.written(word).cloned() {
                self.budget.spend(text.weight())?;
                written.insert(word.as_str().to_owned(), Text::clone(&text));
            } else if is_configuration || word.as_str().contains("config") {
                found.extend(self.on_disk(word).map(|path| (word.as_str().to_owned(), path)));
            }
        }
        let (program, arguments, condition) =
            (program.clone(), arguments.to_vec(), self.condition.as_deref().cloned());
        let launch =
            Launch { launcher, options, gpus, program, arguments, environment, written, found, condition };
        self.evaluation.launches.push(launch);
        Ok(())
    }
}

/// Whether the program is still to come, so that an unknown word before `rest` stands for options.
fn hides_options(rest: &[Text]) -> bool {
    let before_flags = rest.iter().take(24).take_while(|word| !word.as_str().starts_with("--micro"));
    before_flags.into_iter().any(|word| word.as_str().ends_with(".py") || word.as_str() == "-m")
}

/// The words from the file or module on. Empty for `python -c`.
fn python_program(mut words: &[Text]) -> &[Text] {
    while let [option, rest @ ..] = words {
        match option.as_str() {
            "-c" | "-" => return &[],
            "-W" | "-X" => words = rest.get(1..).unwrap_or_default(),
            option if option.starts_with('-') => words = rest,
            _ => break,
        }
    }
    words
}
