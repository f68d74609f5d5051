//! Commands that run another command or a script: ssh, containers, bash and their like.

use std::sync::Arc;

use crate::disk::file_name;
use crate::flow::Flow;
use crate::launchers::Wrapper;
use crate::limits::Result;
use crate::options::short_options;
use crate::pieces::is_name;
use crate::shell::Shell;
use crate::text::Text;
use crate::unknown::{Cause, Unknown};

/// Programs that run the rest of their command line once, and on the same GPUs.
pub(crate) const WRAPPERS: [&str; 19] = [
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
    "enroot",
    "conda",
    "uv",
    "poetry",
    "pixi",
];
/// Programs that run it with GPUs of their own choice.
pub(crate) const CONTAINERS: [&str; 2] = ["docker", "podman"];

/// Whether a word looks like a command, and not like the value of an option.
pub fn is_command(word: &str) -> bool {
    let name = file_name(word);
    let is_known = is_python(name)
        || matches!(name, "bash" | "sh")
        || WRAPPERS.contains(&name)
        || CONTAINERS.contains(&name)
        || name.ends_with(".py")
        || name.ends_with(".sh");
    is_known && !word.starts_with('-') && !word.contains(['=', ' '])
}

impl Shell<'_> {
    /// Whether a launcher or a training command has this name.
    pub(crate) fn is_installed(&self, name: &str) -> bool {
        self.script.launchers.started(name, &[]).is_some() || self.script.launchers.trains(name)
    }

    /// Where the command begins among a wrapper's words, whose own options we cannot all know.
    fn command_start(&self, words: &[Text]) -> Option<usize> {
        // A package or an image may have a launcher's name.
        let end =
            words.iter().position(|word| matches!(word.as_str(), "install" | "add" | "build" | "create"));
        (0..end.unwrap_or(words.len())).find(|&index| {
            let (word, before) =
                (words[index].as_str(), index.checked_sub(1).map_or("", |before| words[before].as_str()));
            ((!word.contains(['=', ' ']) && self.is_installed(file_name(word))) || is_command(word))
                && !matches!(before, "--name" | "-n" | "-w" | "--workdir" | "-v")
        })
    }

    /// Whether the arguments of a program that we do not know hold a launcher's or Python's own command line.
    pub(crate) fn holds_launch(&self, words: &[Text]) -> bool {
        let Some([command, rest @ ..]) = self.command_start(words).map(|start| &words[start..]) else {
            return false;
        };
        let is_program =
            |word: &Text| word.as_str().ends_with(".py") || matches!(word.as_str(), "-m" | "--module");
        // A plain word may be an option's value, as in `--strategy deepspeed`.
        let name = file_name(command.as_str());
        (self.script.launchers.trains(name) && name.contains('-'))
            || (!name.ends_with(".py") && rest.iter().any(is_program))
    }

    pub(crate) fn wrapper(&self, name: &Text, options: &[Text], command: &[Text]) -> Wrapper {
        Wrapper {
            name: name.clone(),
            options: options.to_vec(),
            command: command.to_vec(),
            script: None,
            directory: Text::clone(&self.state.directory),
            environment: self.environment(),
            condition: self.condition.as_deref().cloned(),
        }
    }

    /// Puts a wrapper around the commands from here on, with the variables that it sets.
    pub(crate) fn enter(&mut self, wrapper: Wrapper) {
        self.surroundings.push(Arc::new(wrapper));
        for (name, value) in self.script.launchers.variables(&self.surroundings) {
            match value {
                Some(value) => self.export(name, value),
                None => drop(self.state.variables.remove(name)),
            }
        }
    }

    /// Runs `body` as what a wrapper starts.
    pub(crate) fn inside(
        &mut self,
        wrapper: Wrapper,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        // Each wrapper has the launchers read all those around it again.
        let around = self.surroundings.iter().map(Arc::as_ref).chain([&wrapper]);
        let read = |wrapper: &Wrapper| {
            let texts = wrapper.options.iter().chain(wrapper.environment.values());
            texts.map(Text::weight).sum::<usize>()
                + wrapper.script.as_ref().map_or(0, |script| script.len() / 16)
        };
        self.budget.spend(around.map(read).sum())?;
        self.subshell(|shell| {
            shell.enter(wrapper);
            body(shell).map(|()| Flow::Next)
        })?;
        self.surroundings.pop();
        Ok(())
    }

    /// Runs `command` with each `NAME=VALUE` among the `options` of its wrapper.
    fn run_with(&mut self, options: &[Text], command: &[Text]) -> Result<Flow> {
        for word in options {
            if let Some((name, value)) = word.as_str().split_once('=').filter(|(name, _)| is_name(name)) {
                self.export(name, word.part(value));
            }
        }
        self.external(command)
    }

    pub(crate) fn plain_wrapper(&mut self, words: &[Text]) -> Result<()> {
        let Some((options, command)) = self.command_start(words).map(|start| words.split_at(start)) else {
            return Ok(());
        };
        self.subshell(|shell| {
            // `env -i` and `env -u NAME`.
            for (letter, name) in short_options(options, "u-").0 {
                shell.state.variables.retain(|held, _| letter != 'i' && **held != *name.as_str());
            }
            shell.run_with(options, command)
        })
        .map(drop)
    }

    pub(crate) fn unknown_wrapper(&mut self, first: &Text, words: &[Text]) -> Result<()> {
        // `$PYTHON -m MODULE`.
        if words.iter().find(|word| word.as_str() != "-u").is_some_and(|word| word.as_str() == "-m") {
            return self.python(words);
        }
        let Some((options, command)) = self.command_start(words).map(|start| words.split_at(start)) else {
            return Ok(());
        };
        self.inside(self.wrapper(first, options, command), |shell| shell.run_with(options, command).map(drop))
    }

    pub(crate) fn remote(&mut self, first: &Text, words: &[Text]) -> Result<()> {
        match words.split_last().filter(|(text, _)| text.as_str().contains(' ')) {
            Some((text, options)) => self.inside(self.wrapper(first, options, &[]), |shell| {
                shell.child(first, &[], |shell| shell.run_text(text.clone())).map(drop)
            }),
            None => self.unknown_wrapper(first, words),
        }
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

    /// Runs a script, which `sbatch` submits with these options if there are any.
    pub(crate) fn run_script(
        &mut self,
        path: &Text,
        arguments: &[Text],
        sbatch: Option<&[Text]>,
    ) -> Result<Flow> {
        if let Some(text) = self.read(path)?.filter(|text| !text.is_hole()) {
            let run =
                |shell: &mut Self| shell.child(path, arguments, |shell| shell.run_file(&text)).map(drop);
            match sbatch {
                Some(options) => self.submit(&text, options, run)?,
                None => run(self)?,
            }
            return Ok(Flow::Next);
        }
        // A launcher that is a script, and whose workings are known without it.
        if self.script.launchers.started(file_name(path.as_str()), arguments).is_some() {
            self.inside(self.wrapper(path, &[], arguments), |shell| shell.record(path, arguments))?;
        } else {
            self.evaluation.unread.push(path.clone());
            self.unknown_wrapper(path, arguments)?;
        }
        self.finish_unknown(Unknown::new(Cause::File(path.as_str().to_owned()), path.span()))?;
        Ok(Flow::Next)
    }
}

pub(crate) fn is_python(name: &str) -> bool {
    name.strip_prefix("python").is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || c == '.'))
}
