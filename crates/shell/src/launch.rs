//! Follows a command through Python and the launchers to the program that it starts.

use std::collections::BTreeMap;

use crate::disk::file_name;
use crate::flow::Flow;
use crate::launchers::{Launch, Started};
use crate::limits::Result;
use crate::options::{flags, is_setting};
use crate::shell::Shell;
use crate::text::Text;
use crate::unknown::{Cause, Unknown};
use crate::wrappers::{CONTAINERS, WRAPPERS, is_python};

/// Programs whose operands may look like a command, but are not run.
const INERT: [&str; 16] = [
    "pip", "pip3", "git", "wget", "curl", "ls", "grep", "find", "cp", "mv", "rsync", "scp", "tar", "pkill",
    "killall", "which",
];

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
        let name = file_name(first.as_str());
        if let Some(started) = self.script.launchers.started(name, arguments) {
            return self.launcher(first, arguments, started);
        }
        // `${BIN}python` has its folder in a variable.
        let known_end = first.holes().last().map_or(name, |(hole, _)| file_name(&first.as_str()[hole.end..]));
        match name {
            "sbatch" => self.sbatch(first, arguments),
            "ssh" | "pdsh" => self.remote(first, arguments),
            _ if is_python(known_end) => self.python(arguments),
            name if CONTAINERS.contains(&name) => self.unknown_wrapper(first, arguments),
            name if WRAPPERS.contains(&name) => self.plain_wrapper(arguments),
            "pip" | "pip3" | "uv" if self.installs(arguments) => Ok(()),
            name if INERT.contains(&name) => Ok(()),
            name if !name.ends_with(".py")
                && !self.script.launchers.trains(name)
                && (first.is_hole() || self.holds_launch(arguments)) =>
            {
                self.unknown_wrapper(first, arguments)
            }
            _ if arguments.is_empty() && !is_setting(first.as_str()) => Ok(()),
            _ => self.record(first, arguments),
        }
    }

    /// Records what a command of pip's installs, and says whether it installs anything.
    fn installs(&mut self, arguments: &[Text]) -> bool {
        let Some(verb) = arguments.iter().take(2).position(|word| word.as_str() == "install") else {
            return false;
        };
        self.evaluation
            .requirements
            .extend(arguments[verb + 1..].iter().map(|word| word.as_str().to_owned()));
        true
    }

    pub(crate) fn python(&mut self, words: &[Text]) -> Result<()> {
        let [program, arguments @ ..] = python_program(words) else { return Ok(()) };
        match self.script.launchers.started(file_name(program.as_str()), arguments) {
            Some(started) => self.launcher(program, arguments, started),
            None if program.as_str() == "pip" && self.installs(arguments) => Ok(()),
            None if matches!(program.as_str(), "pip" | "venv") => Ok(()),
            None => self.record(program, arguments),
        }
    }

    fn launcher(&mut self, first: &Text, words: &[Text], started: Started) -> Result<()> {
        let (Started::Program(start) | Started::Command(start)) = started;
        let (options, command) = words.split_at(start.min(words.len()));
        let [program, arguments @ ..] = command else { return Ok(()) };
        let name = file_name(program.as_str());
        let is_program = started == Started::Program(start)
            && !(is_python(name) || name.ends_with(".sh") || matches!(name, "bash" | "sh"));
        self.inside(self.wrapper(first, options, command), |shell| match is_program {
            true => shell.record(program, arguments),
            false => shell.external(command).map(drop),
        })
    }

    pub(crate) fn environment(&self) -> BTreeMap<String, Text> {
        let exported = self.state.variables.iter().filter(|(_, variable)| variable.exported);
        exported.filter_map(|(name, variable)| Some((name.to_string(), variable.scalar()?.clone()))).collect()
    }

    pub(crate) fn record(&mut self, program: &Text, arguments: &[Text]) -> Result<()> {
        let (wrappers, environment) = (self.surroundings.clone(), self.environment());
        let values = |words: &[Text]| flags(words).into_iter().flat_map(|flag| flag.values);
        let of_wrappers = wrappers.iter().flat_map(|wrapper| values(&wrapper.options));
        let others = values(arguments).chain(environment.values().cloned()).chain([program.clone()]);
        let (mut written, mut found) = (BTreeMap::new(), BTreeMap::new());
        for (word, is_wrappers) in
            of_wrappers.map(|word| (word, true)).chain(others.map(|word| (word, false)))
        {
            self.budget.spend(4 * (word.weight() + self.state.directory.weight()))?;
            let is_configuration = [".json", ".hjson", ".yaml", ".yml", ".toml", ".py"]
                .iter()
                .any(|end| word.as_str().ends_with(end));
            if let Some(text) = self.written(&word).cloned() {
                self.budget.spend(text.weight())?;
                written.insert(word.as_str().to_owned(), Text::clone(&text));
            } else if is_wrappers || is_configuration || word.as_str().contains("config") {
                found.extend(self.on_disk(&word).map(|path| (word.as_str().to_owned(), path)));
            }
        }
        let (program, arguments, condition) =
            (program.clone(), arguments.to_vec(), self.condition.as_deref().cloned());
        let place = self.budget.at;
        let launch = Launch { wrappers, program, place, arguments, environment, written, found, condition };
        self.evaluation.launches.push(launch);
        Ok(())
    }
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
