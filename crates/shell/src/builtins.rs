//! The commands that change the shell itself.

use std::rc::Rc;

use crate::declare::{DECLARATIONS, Operand};
use crate::flow::Flow;
use crate::limits::{DEPTH, Result};
use crate::shell::Shell;
use crate::status::{Status, Truth};
use crate::text::Text;
use crate::unknown::{Cause, Unknown};

/// Commands that print nothing, and without which the script would not go on.
const HOUSEKEEPING: [&str; 7] = [":", "true", "chmod", "clear", "sync", "disown", "deactivate"];
/// Commands that start no job and change no value, but whose status and output depend on the machine.
const QUERIES: [&str; 7] = ["ulimit", "umask", "hash", "module", "ml", "type", "wait"];

impl Shell<'_> {
    /// Runs `name` if it is a builtin.
    pub(crate) fn builtin(&mut self, name: &Text, arguments: &[Text]) -> Result<Option<Flow>> {
        let flow = match (name.as_str(), arguments) {
            ("break", _) => self.leave_loops(Flow::Break, arguments)?,
            ("continue", _) => self.leave_loops(Flow::Continue, arguments)?,
            ("exit", _) => self.leave(Flow::Exit, arguments),
            ("return", _) if self.context.can_return => self.leave(Flow::Return, arguments),
            ("eval", _) => self.eval(arguments)?,
            ("source" | ".", [path, arguments @ ..]) => self.source(path, arguments)?,
            ("builtin" | "command", [first, ..]) if !first.as_str().starts_with('-') => {
                self.nested(|shell| shell.run_builtin_or_program(arguments))?
            }
            ("exec", [_, ..]) => {
                self.state.status = Status::default();
                self.external(arguments).map(|_| Flow::Exit)?
            }
            _ => {
                self.state.status = Status::default();
                let fault = self.fault;
                let is_builtin = self.plain_builtin(name, arguments)?;
                // A builtin reports a refused assignment through its status alone.
                if std::mem::replace(&mut self.fault, fault).is_some() {
                    self.state.status = Status::Code(1);
                }
                return Ok(is_builtin.then_some(Flow::Next));
            }
        };
        Ok(Some(flow))
    }

    /// The builtins after which the next command runs.
    fn plain_builtin(&mut self, name: &Text, arguments: &[Text]) -> Result<bool> {
        let unknown = |name: &Text| Unknown::new(Cause::Command(name.as_str().into()), name.span());
        match (name.as_str(), arguments) {
            ("false", _) => self.state.status = Status::Code(1),
            ("return" | "source" | ".", _) => self.state.status = Status::Code(2),
            ("test", words) => self.state.status = self.test(words)?,
            ("[", [words @ .., end]) if end.as_str() == "]" => self.state.status = self.test(words)?,
            ("[", words) => self.state.status = Truth::of(&words.iter().collect::<Vec<_>>(), || false).into(),
            ("let", _) => {
                for expression in arguments {
                    self.state.status = self
                        .calculate(expression)?
                        .map_or_else(Status::Unknown, |n| Status::Code((n == 0).into()));
                }
            }
            (builtin, _) if DECLARATIONS.contains(&builtin) => {
                self.declaration(builtin, arguments.iter().cloned().map(Operand::Word).collect())?;
            }
            ("unset", _) => self.unset(arguments)?,
            ("set", _) => self.set_builtin(arguments)?,
            ("shopt", _) => self.shopt(arguments)?,
            ("trap", _) => self.trap(arguments)?,
            ("alias" | "unalias", _) => self.alias(name.as_str(), arguments)?,
            ("enable", _) => self.set_option("enable", true),
            ("kill", _) => self.may_signal().and_then(|()| self.finish_unknown(unknown(name)))?,
            ("shift", _) => self.shift(arguments)?,
            ("cd" | "pushd" | "popd", _) => self.change_directory(name.as_str(), arguments)?,
            ("read", _) => self.read_line(name, arguments)?,
            ("mapfile" | "readarray", _) => self.read_lines(name, arguments)?,
            ("getopts", [letters, name, rest @ ..]) => self.getopts(letters, name, rest)?,
            ("wait" | "exec" | "command" | "builtin", []) => {}
            (query, _) if QUERIES.contains(&query) || query == "command" => {
                self.finish_unknown(unknown(name))?
            }
            ("sleep", _) => self.counts.sleeps += 1,
            (other, _) => return Ok(HOUSEKEEPING.contains(&other)),
        }
        Ok(true)
    }

    fn leave(&mut self, flow: Flow, arguments: &[Text]) -> Flow {
        if let Some(code) = arguments.first() {
            let known = code.number::<i64>().map(|code| Status::Code(code as u8));
            self.state.status = known.unwrap_or_else(|| Status::Unknown(self.unevaluated(code)));
        }
        flow
    }

    fn leave_loops(&mut self, jump: fn(usize) -> Flow, arguments: &[Text]) -> Result<Flow> {
        self.state.status = Status::default();
        match arguments.first().map_or(Some(1), Text::number::<usize>) {
            _ if self.context.loops == 0 => Ok(Flow::Next),
            Some(count @ 1..) => Ok(jump(count.min(self.context.loops))),
            _ => self.run_unread(&arguments[0]).map(|_| jump(1)),
        }
    }

    fn shift(&mut self, words: &[Text]) -> Result<()> {
        let arguments = self.state.arguments.clone();
        self.budget.spend(arguments.iter().map(Text::weight).sum())?;
        let count = words.first().map_or(Some(1), Text::number::<usize>);
        let uncounted = arguments.iter().take(count.unwrap_or(0)).find(|word| word.is_uncounted());
        match (count, uncounted) {
            (Some(count), None) if count <= arguments.len() => {
                self.state.arguments = Rc::new(arguments[count..].to_vec());
                self.state.shifted = self.state.shifted.map(|shifted| shifted + count);
            }
            // The real run will have the arguments that were not given here.
            (Some(count), None) if arguments.is_empty() && self.state.shifted.is_some() => {
                self.counts.missing_values += 1;
                self.state.shifted = self.state.shifted.map(|shifted| shifted + count.min(DEPTH));
                self.state.status = Status::Code(self.context.is_tested.into());
            }
            (Some(_), None) => self.state.status = Status::Code(1),
            _ => {
                let cause = self.unevaluated(uncounted.unwrap_or(&Text::join(words, " ")));
                self.state.arguments = Rc::new(vec![Text::unknown_words(cause.clone())]);
                self.state.status = Status::Unknown(cause);
            }
        }
        Ok(())
    }

    /// The directory changes as asked. Whether that succeeds is known only for one that is here.
    fn change_directory(&mut self, builtin: &str, arguments: &[Text]) -> Result<()> {
        let target = arguments.iter().find(|word| !matches!(word.as_str(), "--" | "-P" | "-L"));
        let lost = Text::hole(self.unsupported(builtin));
        let directory = match (builtin, target.map(Text::as_str)) {
            ("popd", None) => self.state.pushed.pop().unwrap_or_else(|| Rc::new(lost.clone())),
            ("cd", None) => Rc::new(self.value_of("HOME")?),
            ("cd", Some("-")) => Rc::new(self.value_of("OLDPWD")?),
            ("cd" | "pushd", Some(path)) if !path.starts_with(['-', '+']) => {
                Rc::new(self.absolute(target.unwrap_or(&lost)))
            }
            _ => Rc::new(lost.clone()),
        };
        self.budget.spend(4 * directory.weight())?;
        if !self.is_directory(&directory) {
            self.state.status = Status::Unknown(self.missing(&directory));
        }
        if builtin != "cd" || target.is_some_and(|target| target.as_str() == "-") {
            self.print(&lost)?;
        }
        let old = std::mem::replace(&mut self.state.directory, directory);
        self.state.pushed.extend((builtin == "pushd").then(|| old.clone()));
        self.set("OLDPWD", Text::clone(&old))
    }
}
