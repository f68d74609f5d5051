//! The evaluator's own state, and the ways into a new piece of shell.

use std::rc::Rc;
use std::sync::Arc;

use crate::branch::{Flow, Jump};
use crate::files::Files;
use crate::launch::Surroundings;
use crate::limits::{Budget, DEPTH, Error, Result};
use crate::parse::{self, Unit};
use crate::state::{State, Truth, Variable};
use crate::text::{Span, Text};
use crate::unknown::{Cause, Unknown};
use crate::{Evaluation, Script};

/// The values that `local` or a command's prefix has hidden.
pub(crate) type Hidden = Vec<(Rc<str>, Option<Rc<Variable>>)>;

pub(crate) struct Shell<'a> {
    pub(crate) script: &'a Script,
    pub(crate) disk: &'a mut dyn Files,
    pub(crate) budget: Budget,
    pub(crate) state: State,
    pub(crate) evaluation: Evaluation,
    /// Jumps taken on one side of an unknown condition, waiting for their loop or function to end.
    pub(crate) jumps: Vec<Jump>,
    /// The unknown condition that the current command runs under.
    pub(crate) condition: Option<Arc<Unknown>>,
    pub(crate) locals: Vec<Hidden>,
    pub(crate) directories: Vec<Rc<Text>>,
    pub(crate) surroundings: Surroundings,
    /// `$0` and `$BASH_SOURCE`.
    pub(crate) name: Text,
    pub(crate) source: Text,
    /// An unread sourced file that may hold settings.
    pub(crate) unread_settings: Option<String>,
    /// Inside a loop or `$(...)`, an `exit` is the script's logic and not a guard.
    pub(crate) exits_count: bool,
    depth: usize,
}

impl<'a> Shell<'a> {
    pub(crate) fn evaluate(script: &'a Script, disk: &'a mut dyn Files) -> Result<Evaluation> {
        let name = Text::plain(script.path.to_string_lossy());
        let state = State {
            arguments: Rc::new(script.arguments.iter().map(Text::plain).collect()),
            shifted: Some(0),
            directory: Rc::new(Text::plain(script.directory.to_string_lossy())),
            ..State::default()
        };
        let mut shell = Self {
            script,
            disk,
            budget: Budget::default(),
            state,
            evaluation: Evaluation::default(),
            jumps: vec![],
            condition: None,
            locals: vec![],
            directories: vec![],
            surroundings: Surroundings::default(),
            source: name.clone(),
            name,
            unread_settings: None,
            exits_count: false,
            depth: 0,
        };
        shell.budget.fits(script.file.text.len())?;
        let text = parse::clean(&script.file);
        shell.allocate(&text, &[]);
        for (name, value) in &script.environment {
            shell.export(name, Text::plain(value));
        }
        shell.run_file(&text)?;
        let files = shell.state.files.iter();
        shell.evaluation.written = files.map(|(path, text)| (path.to_string(), Text::clone(text))).collect();
        Ok(shell.evaluation)
    }

    pub(crate) fn run_file(&mut self, text: &Text) -> Result<Flow> {
        self.budget.spend(text.weight())?;
        let unit = Unit::parse(parse::without_placeholders(text), &mut self.budget)?;
        self.run_unit(unit)
    }

    /// Runs text that the script has put together. Bash goes on after a syntax error in it, and so do we.
    pub(crate) fn run_text(&mut self, text: Text) -> Result<Flow> {
        match Unit::parse(text, &mut self.budget) {
            Ok(unit) => self.run_unit(unit),
            Err(error) if error.is_syntax() => {
                let unknown =
                    Unknown::new(Cause::Unevaluated("text that is not valid bash".into()), error.span);
                self.evaluation.syntax_errors.push(error);
                self.finish_unknown(unknown)?;
                Ok(Flow::Next)
            }
            Err(error) => Err(error),
        }
    }

    fn run_unit(&mut self, unit: Unit) -> Result<Flow> {
        let unit = Rc::new(unit);
        for list in &unit.program.complete_commands {
            let flow = self.list(&unit, list)?;
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    pub(crate) fn nested<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= DEPTH {
            return Err(Error::too_deep(self.budget.at));
        }
        self.depth += 1;
        let result = body(self);
        self.depth -= 1;
        result
    }

    /// Runs `body` in a copy of the shell, of which only files, streams and the status remain.
    pub(crate) fn subshell(&mut self, body: impl FnOnce(&mut Self) -> Result<Flow>) -> Result<Flow> {
        self.budget.spend(self.state.weight())?;
        let (outer, mark) = (self.state.clone(), self.jumps.len());
        let (locals, unread) = (std::mem::take(&mut self.locals), self.unread_settings.clone());
        body(self)?;
        self.land(mark, |_| true)?;
        (self.locals, self.unread_settings) = (locals, unread);
        let State { files, status, input, output, .. } = std::mem::take(&mut self.state);
        self.state = State { files, status, input, output, ..outer };
        Ok(Flow::Next)
    }

    /// Runs `body` as a new bash process, which sees only exported variables.
    pub(crate) fn child(
        &mut self,
        name: &Text,
        arguments: &[Text],
        body: impl FnOnce(&mut Self) -> Result<Flow>,
    ) -> Result<Flow> {
        let outer = (
            std::mem::replace(&mut self.name, name.clone()),
            std::mem::replace(&mut self.source, name.clone()),
        );
        self.subshell(|shell| {
            shell.state.variables.retain(|_, variable| variable.exported);
            (shell.state.arguments, shell.state.shifted) = (Rc::new(arguments.to_vec()), None);
            body(shell)
        })?;
        (self.name, self.source) = outer;
        Ok(Flow::Next)
    }

    /// Runs `body` and returns what it prints.
    pub(crate) fn capture(&mut self, body: impl FnOnce(&mut Self) -> Result<Flow>) -> Result<(Flow, Text)> {
        let outer = self.state.output.replace(Rc::default());
        let mark = self.jumps.len();
        let flow = body(self)?;
        for jump in self.jumps.iter_mut().skip(mark) {
            jump.state.output.clone_from(&outer);
        }
        let printed = std::mem::replace(&mut self.state.output, outer);
        Ok((flow, printed.map(Rc::unwrap_or_clone).unwrap_or_default()))
    }

    pub(crate) fn print(&mut self, text: &Text) -> Result<()> {
        let Some(output) = &mut self.state.output else { return Ok(()) };
        if Rc::strong_count(output) > 1 {
            self.budget.spend(output.weight())?;
        }
        self.budget.append(Rc::make_mut(output), text)
    }

    /// Ends a command whose output and status are unknown.
    pub(crate) fn finish_unknown(&mut self, unknown: Arc<Unknown>) -> Result<()> {
        self.state.status = Truth::Unknown(unknown.clone());
        self.print(&Text::hole(unknown))
    }

    pub(crate) fn unevaluated(&self, what: &Text) -> Arc<Unknown> {
        let fallback = || {
            let shown = what.as_str().trim().chars().take(60).collect();
            Unknown::new(Cause::Unevaluated(shown), self.place(what))
        };
        what.cause().cloned().unwrap_or_else(fallback)
    }

    pub(crate) fn place(&self, text: &Text) -> Option<Span> {
        text.span().or(self.budget.at)
    }
}
