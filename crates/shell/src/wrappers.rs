//! Commands that run another command or a script: srun, containers, bash and sbatch.

use crate::branch::Flow;
use crate::files::file_name;
use crate::launch::{Launcher, is_python};
use crate::limits::Result;
use crate::options::{flags, is_flag};
use crate::pieces::is_name;
use crate::shell::Shell;
use crate::text::Text;
use crate::unknown::{Cause, Unknown};

/// Programs that run the rest of their command line unchanged.
pub(crate) const WRAPPERS: [&str; 21] = [
    "env",
    "nohup",
    "time",
    "timeout",
    "nice",
    "numactl",
    "taskset",
    "stdbuf",
    "setsid",
    "sudo",
    "unbuffer",
    "nsys",
    "singularity",
    "apptainer",
    "docker",
    "podman",
    "enroot",
    "conda",
    "uv",
    "poetry",
    "pixi",
];

/// Where the command begins among a wrapper's words, whose own options we cannot all know.
fn command_start(words: &[Text]) -> Option<usize> {
    (0..words.len()).find(|&index| {
        let (word, before) =
            (words[index].as_str(), index.checked_sub(1).map_or("", |before| words[before].as_str()));
        let name = file_name(word);
        let starts =
            ["torchrun", "deepspeed", "accelerate", "srun", "mpirun", "mpiexec", "bash", "sh", "swift"];
        let is_command = is_python(name)
            || starts.contains(&name)
            || WRAPPERS.contains(&name)
            || name.starts_with("fairseq-")
            || name.ends_with(".py")
            || name.ends_with(".sh");
        let is_value =
            matches!(before, "-J" | "--job-name" | "--name" | "-n" | "-w" | "--workdir" | "-v" | "--chdir");
        is_command && !is_value && !word.starts_with('-') && !word.contains(['=', ' '])
    })
}

/// Whether the arguments of a program that we do not know hold a launcher's or Python's own command line.
pub(crate) fn holds_launch(words: &[Text]) -> bool {
    let Some([command, rest @ ..]) = command_start(words).map(|start| &words[start..]) else { return false };
    let is_program =
        |word: &Text| word.as_str().ends_with(".py") || matches!(word.as_str(), "-m" | "--module");
    match file_name(command.as_str()) {
        name if name == "torchrun" || name.starts_with("fairseq-") => true,
        // `--strategy deepspeed` starts nothing.
        name => !name.ends_with(".py") && rest.iter().any(is_program),
    }
}

impl Shell<'_> {
    pub(crate) fn wrapper(&mut self, launcher: Option<Launcher>, first: &Text, words: &[Text]) -> Result<()> {
        let Some(start) = command_start(words) else {
            // `srun $PYTHON -m ...`, or a program that we do not know by name.
            let is_program =
                |index: &usize| !is_flag(words[*index].as_str()) && !words[*index].as_str().contains('=');
            let after_flag = |index: usize| {
                index > 0 && is_flag(words[index - 1].as_str()) && !words[index - 1].as_str().contains('=')
            };
            let start = (0..words.len()).filter(is_program).find(|index| !after_flag(*index));
            return match start.filter(|_| matches!(launcher, Some(Launcher::Srun | Launcher::Mpirun))) {
                Some(start) => self.wrapped(launcher, first, words, start),
                None if launcher.is_some() && words.first().is_some_and(|word| word.as_str() == "-m") => {
                    self.python(first, words)
                }
                None => Ok(()),
            };
        };
        if launcher == Some(Launcher::Unknown)
            && words[..start].iter().any(|word| word.as_str().starts_with("--nproc"))
        {
            let options = words.iter().position(|word| word.as_str().starts_with("--")).unwrap_or(0);
            return self.launcher(Launcher::Torchrun, first, &words[options..]);
        }
        self.wrapped(launcher, first, words, start)
    }

    fn wrapped(
        &mut self,
        launcher: Option<Launcher>,
        first: &Text,
        words: &[Text],
        start: usize,
    ) -> Result<()> {
        let outer = self.surroundings.tasks.clone();
        if let Some(launcher) = launcher.filter(|launcher| *launcher != Launcher::Unknown || outer.is_none())
        {
            let options = flags(&words[..start]);
            let gpus = self.count_gpus(launcher, first, &options)?;
            self.surroundings.tasks = Some((launcher, options, gpus));
        }
        self.subshell(|shell| {
            for word in &words[..start] {
                if let Some((name, value)) = word.as_str().split_once('=').filter(|(name, _)| is_name(name)) {
                    shell.export(name, word.part(value));
                }
            }
            shell.external(&words[start..])
        })?;
        self.surroundings.tasks = outer;
        Ok(())
    }

    pub(crate) fn bash(&mut self, first: &Text, mut words: &[Text]) -> Result<Flow> {
        let mut runs_text = false;
        while let Some((option, rest)) =
            words.split_first().filter(|(word, _)| word.as_str().starts_with('-'))
        {
            runs_text |= !option.as_str().starts_with("--") && option.as_str().contains('c');
            words = rest.get(usize::from(option.as_str().ends_with('o'))..).unwrap_or_default();
        }
        match words {
            [text, rest @ ..] if runs_text => {
                let (name, arguments) = rest.split_first().unwrap_or((first, rest));
                self.child(name, arguments, |shell| shell.run_text(text.clone()))
            }
            [path, arguments @ ..] => self.run_script(path, arguments, None),
            [] => {
                let text = self.input(&[])?;
                self.child(first, &[], |shell| shell.run_text(text))
            }
        }
    }

    pub(crate) fn sbatch(&mut self, first: &Text, words: &[Text]) -> Result<()> {
        let outer = self.surroundings.clone();
        let is_script =
            |word: &Text| [".sh", ".slurm", ".sbatch", ".sub"].iter().any(|end| word.as_str().ends_with(end));
        let script =
            words.iter().position(|word| !is_flag(word.as_str()) && (is_script(word) || self.exists(word)));
        if let Some(at) = script {
            self.run_script(&words[at], &words[at + 1..], Some(&words[..at]))?;
        } else {
            let text =
                crate::options::value(&flags(words), &["--wrap"]).map_or_else(|| self.input(&[]), Ok)?;
            self.child(first, &[], |shell| {
                shell.allocate(&text, words);
                shell.run_text(text)
            })?;
        }
        self.surroundings = outer;
        Ok(())
    }

    pub(crate) fn run_script(
        &mut self,
        path: &Text,
        arguments: &[Text],
        sbatch: Option<&[Text]>,
    ) -> Result<Flow> {
        if let Some(text) = self.read(path)?.filter(|text| !text.is_hole()) {
            return self.child(path, arguments, |shell| {
                sbatch.into_iter().for_each(|options| shell.allocate(&text, options));
                shell.run_file(&text)
            });
        }
        if file_name(path.as_str()) == "run_train.sh" {
            let gpus = self.count_gpus(Launcher::RunTrain, path, &[])?;
            self.record(Some((Launcher::RunTrain, vec![], gpus)), path, arguments)?;
        } else {
            self.evaluation.unread.push(path.clone());
            self.wrapper(Some(Launcher::Unknown), path, arguments)?;
        }
        self.finish_unknown(Unknown::new(Cause::File(path.as_str().to_owned()), path.span()))?;
        Ok(Flow::Next)
    }
}
