//! Simple commands: their words and assignments, and what their name stands for.

use std::rc::Rc;
use std::sync::Arc;

use crate::declare::DECLARATIONS;
use crate::disk::file_name;
use crate::flow::Flow;
use crate::launchers::Started;
use crate::limits::Result;
use crate::shell::Shell;
use crate::state::{Function, Hidden};
use crate::status::{Status, Truth};
use crate::syntax::{Redirect, Word};
use crate::text::Text;
use crate::unknown::Unknown;
use crate::variable::TEMPORARY;

/// Programs that leave their standard input alone. Any other may use it up.
const READ_NO_INPUT: [&str; 7] = ["python", "python3", "date", "hostname", "nvidia-smi", "ls", "nproc"];

/// Commands that are taken for programs, even after unread code that could have defined a function of that name.
#[rustfmt::skip]
const COMMON_PROGRAMS: [&str; 61] = [
    "conda", "mamba", "micromamba", "module", "ml", "spack", "pip", "pip3", "uv", "git", "make", "wget", "curl", "tar",
    "unzip", "gzip", "rsync", "scp", "ssh", "pdsh", "srun", "sbatch", "scontrol", "squeue", "sinfo", "scancel",
    "mpirun", "mpiexec", "bash", "sh", "env", "printenv", "nohup", "timeout", "docker", "singularity", "apptainer",
    "ray", "wandb", "ds_report", "nvcc", "grep", "sed", "awk", "cat", "head", "tail", "find", "which", "type", "cp",
    "mv", "ln", "pkill", "kill", "ps", "df", "du", "free", "uname", "whoami",
];

impl Shell<'_> {
    pub(crate) fn simple(
        &mut self,
        assignments: &[Word],
        written: &[Word],
        redirects: &[Redirect],
    ) -> Result<Flow> {
        let none = Text::default();
        let name = written.first().map_or(&none, |word| &word.text);
        self.budget.at = self.place(name);
        if self.state.aliases.contains(name.as_str()) && !self.option("expand_aliases").is(false) {
            return self.run_unread(&Text::hole(self.unsupported(&format!("alias {}", name.as_str()))));
        } else if DECLARATIONS.contains(&name.as_str()) && !self.state.functions.contains_key(name.as_str()) {
            let mut operands = self.expand_operands(&written[1..])?;
            return self.redirected(redirects, &mut |shell| {
                shell.declaration(name.as_str(), std::mem::take(&mut operands)).map(|()| Flow::Next)
            });
        }
        let substitutions = self.counts.substitutions;
        let words = self.expand_words(written)?;
        let hidden = self.assign_prefix(assignments, !words.is_empty())?;
        if words.is_empty() && self.counts.substitutions == substitutions {
            self.state.status = Status::default();
        }
        self.budget.at = self.place(name);
        let flow = match words.is_empty() {
            false if words[0].as_str() == "exec" && words.len() == 1 => self.redirect_for_good(redirects)?,
            _ => self.redirected(redirects, &mut |shell| shell.run(&words))?,
        };
        // Bash keeps one that the command has exported or set anew.
        let kept: Vec<_> = hidden.keys().filter(|name| !self.find(name).has(TEMPORARY)).collect();
        self.state.reveal(&hidden);
        for name in kept {
            self.forget(name, &self.unsupported(&format!("{name}=... before a command that redefines it")))?;
        }
        // An unknown that `eval` or `source` takes for a command may be any code.
        if name.holes().next().is_some() && (name.as_str().contains('=') || !name.as_str().contains('/')) {
            self.run_unread(name)?;
        }
        Ok(flow)
    }

    fn expand_words(&mut self, written: &[Word]) -> Result<Vec<Text>> {
        let mut words = vec![];
        for word in written {
            let Some(elements) = &word.elements else {
                words.extend(self.expand_fields(&word.text)?);
                continue;
            };
            let list = [word.text.clone().followed_by("("), Text::join(elements, " ").followed_by(")")];
            words.extend(self.expand_fields(&Text::join(&list, ""))?);
        }
        Ok(words)
    }

    /// Before a command, assignments hold only for it. Returns what they hide.
    fn assign_prefix(&mut self, assignments: &[Word], is_temporary: bool) -> Result<Hidden> {
        let mut hidden = Hidden::new();
        for word in assignments {
            let assignment = self.expand_assignment(word)?;
            if is_temporary {
                let name = self.resolve(&assignment.name).unwrap_or_else(|_| assignment.name.clone());
                if self.find(&name).has('r') {
                    continue;
                }
                hidden
                    .entry(name.as_str().into())
                    .or_insert_with(|| self.state.variables.get(&*name).cloned());
                let variable = self.variable(&name)?;
                variable.exported = true;
                if !assignment.append || variable.is_array() {
                    variable.attributes.clear();
                    variable.clear();
                }
                variable.attributes.insert(TEMPORARY);
            }
            self.assign(assignment)?;
        }
        Ok(hidden)
    }

    /// Runs a command whose words are expanded.
    fn run(&mut self, words: &[Text]) -> Result<Flow> {
        let Some(name) = words.first() else { return Ok(Flow::Next) };
        match self.state.functions.get(name.as_str()).cloned() {
            Some(function) => self.call_one_of(&function, 0, words),
            None => self.run_builtin_or_program(words),
        }
    }

    fn call_one_of(&mut self, function: &Function, index: usize, words: &[Text]) -> Result<Flow> {
        let choice = function.choice.clone().filter(|_| index + 1 < function.definitions.len());
        self.branch(choice.map_or(Truth::Known(true), Truth::Unknown), |shell, is_chosen| {
            match &function.definitions[index] {
                _ if !is_chosen => shell.nested(|shell| shell.call_one_of(function, index + 1, words)),
                Some(definition) => shell.call(definition, &words[1..]),
                None => shell.run_builtin_or_program(words),
            }
        })
    }

    pub(crate) fn run_builtin_or_program(&mut self, words: &[Text]) -> Result<Flow> {
        let [name, arguments @ ..] = words else { return Ok(Flow::Next) };
        if let Some(flow) = self.builtin(name, arguments)? {
            return Ok(flow);
        }
        let input = self.state.input.clone();
        let flow = self.external(words)?;
        if let Status::Unknown(cause) = self.state.status.clone() {
            let is_unused = input.zip(self.state.input.as_ref()).is_some_and(|(a, b)| Rc::ptr_eq(&a, b));
            if is_unused && !self.reads_no_input(file_name(name.as_str())) && !name.as_str().ends_with(".py")
            {
                self.state.input = Some(Rc::new(Text::hole(cause.clone())));
            }
            self.may_be_function(words, &cause)?;
        }
        Ok(flow)
    }

    /// A launcher of Python programs leaves its input alone as they do. One of any commands, as `srun` is, may not.
    fn reads_no_input(&self, name: &str) -> bool {
        READ_NO_INPUT.contains(&name)
            || matches!(self.script.launchers.started(name, &[]), Some(Started::Program(_)))
    }

    /// A command that was taken for a program may be a function: one of the script's if its name is partly
    /// unknown, or one from code that was not read.
    fn may_be_function(&mut self, words: &[Text], cause: &Arc<Unknown>) -> Result<()> {
        let (name, text) = (&words[0], words[0].as_str());
        let (Some((first, _)), Some((last, _))) = (name.holes().next(), name.holes().last()) else {
            let is_program = text.contains(['/', '.'])
                || text.starts_with('-')
                || COMMON_PROGRAMS.contains(&text)
                || self.reads_no_input(text);
            let unread = self.state.unread.clone().filter(|_| !is_program && !self.context.in_tool_setup);
            return unread.map_or(Ok(()), |code| self.forget_all(&code));
        };
        // `$PYTHON train.py` and `$SUDO mkdir d` start programs.
        if name.is_hole()
            && (name.is_not_given() || words.iter().any(|word| word.as_str().contains(['.', '/'])))
        {
            return Ok(());
        }
        let (start, end) = (&text[..first.start], &text[last.end..]);
        self.budget.spend(self.state.weight())?;
        for (name, function) in self.state.functions.clone() {
            if name.starts_with(start) && name.ends_with(end) {
                self.may_run(cause, &mut |shell| shell.call_one_of(&function, 0, words))?;
            }
        }
        Ok(())
    }
}
