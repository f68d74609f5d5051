//! The evaluator's own state, and the ways into a new piece of shell.

use std::rc::Rc;
use std::sync::Arc;

use crate::disk::Files;
use crate::flow::{Flow, Jump};
use crate::launchers::Surroundings;
use crate::limits::{Budget, DEPTH, Error, Result};
use crate::span::Span;
use crate::state::State;
use crate::status::Status;
use crate::text::Text;
use crate::unknown::{Cause, Unknown};
use crate::{Evaluation, Script, prepare, syntax};

/// What the current command lies within.
#[derive(Clone, Copy, Default)]
pub(crate) struct Context {
    /// The loops that `break` can leave.
    pub(crate) loops: usize,
    pub(crate) can_return: bool,
    /// Something asks for the status, so a failure ends nothing.
    pub(crate) is_tested: bool,
    pub(crate) in_subshell: bool,
    /// An `exit` is the script's logic and not a guard, as inside a loop or `$(...)`.
    pub(crate) exits_count: bool,
    /// Code is run only to see what it could change.
    pub(crate) is_trial: bool,
    /// In a file such as `bin/activate`, or in one of its functions.
    pub(crate) in_tool_setup: bool,
}

/// How often something has happened. A command compares a count before and after its parts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub(crate) substitutions: usize,
    pub(crate) processes: usize,
    pub(crate) sleeps: usize,
    /// Expansions of a variable or argument that is empty or not given.
    pub(crate) missing_values: usize,
    /// Writes to descriptors other than standard output.
    pub(crate) side_writes: usize,
}

pub(crate) struct Shell<'a> {
    pub(crate) script: &'a Script,
    pub(crate) disk: &'a mut dyn Files,
    pub(crate) budget: Budget,
    pub(crate) state: State,
    pub(crate) evaluation: Evaluation,
    pub(crate) context: Context,
    pub(crate) counts: Counts,
    /// Jumps taken on one side of an unknown condition, waiting for their loop or function to end.
    pub(crate) jumps: Vec<Jump>,
    /// The unknown condition that the current command runs under.
    pub(crate) condition: Option<Arc<Unknown>>,
    /// Where bash goes after the error that the current command has met. Nothing is assigned until then.
    pub(crate) fault: Option<Flow>,
    pub(crate) surroundings: Surroundings,
    /// `$0` and `$BASH_SOURCE`.
    pub(crate) name: Text,
    pub(crate) source: Text,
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
            context: Context::default(),
            counts: Counts::default(),
            jumps: vec![],
            condition: None,
            fault: None,
            surroundings: Surroundings::default(),
            source: name.clone(),
            name,
            depth: 0,
        };
        shell.budget.fits(script.file.text.len())?;
        let text = prepare::clean(&script.file);
        shell.allocate(&text, &[]);
        for (name, value) in &script.environment {
            shell.export(name, Text::plain(value));
        }
        shell.run_file(&text)?;
        let files = shell.state.files.iter();
        shell.evaluation.written = files.map(|(path, text)| (path.to_string(), Text::clone(text))).collect();
        shell.evaluation.work = shell.budget.spent;
        Ok(shell.evaluation)
    }

    pub(crate) fn run_file(&mut self, text: &Text) -> Result<Flow> {
        let lines = syntax::parse(&prepare::without_placeholders(text), self.depth, &mut self.budget)?;
        self.run_lines(&lines)
    }

    /// Runs text that the script has put together.
    pub(crate) fn run_text(&mut self, text: Text) -> Result<Flow> {
        self.parse(&text)?.map_or(Ok(Flow::Next), |lines| self.run_lines(&lines))
    }

    /// Bash goes on after a syntax error in text that it is given, and may have run any of the lines before it.
    pub(crate) fn parse(&mut self, text: &Text) -> Result<Option<Vec<syntax::List>>> {
        match syntax::parse(text, self.depth, &mut self.budget) {
            Err(error) if error.is_syntax() => {
                let cause = Cause::Unevaluated("text that is not valid bash".into());
                self.run_unread(&Text::hole(Unknown::new(cause, error.span)))?;
                self.evaluation.syntax_errors.push(error);
                Ok(None)
            }
            lines => lines.map(Some),
        }
    }

    /// After an error in an expansion, bash drops the rest of the line, or of the subshell.
    pub(crate) fn run_lines(&mut self, lines: &[syntax::List]) -> Result<Flow> {
        if lines.is_empty() {
            self.state.status = Status::default();
        }
        for line in lines {
            let mark = self.jumps.len();
            let flow = self.list(line)?;
            let flow = if self.context.in_subshell { flow } else { self.arrive(mark, flow, Flow::Abort)? };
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

    pub(crate) fn within<T>(&mut self, context: Context, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context, context);
        let result = body(self);
        self.context = outer;
        result
    }

    /// A copy of the state, kept off the stack.
    pub(crate) fn saved(&mut self) -> Result<Box<State>> {
        self.budget.spend(self.state.weight())?;
        Ok(Box::new(self.state.clone()))
    }

    pub(crate) fn swap(&mut self, mut state: Box<State>) -> Box<State> {
        std::mem::swap(&mut self.state, &mut state);
        state
    }

    /// Runs `body` in a copy of the shell, of which only files, streams and the status remain.
    pub(crate) fn subshell(&mut self, body: impl FnOnce(&mut Self) -> Result<Flow>) -> Result<Flow> {
        let (mut outer, mark, fault) = (self.saved()?, self.jumps.len(), self.fault.take());
        self.state.traps.remove("EXIT");
        self.within(Context { loops: 0, in_subshell: true, ..self.context }, body)?;
        self.land(mark, |_| true)?;
        self.fault = None;
        self.may_trap("EXIT")?;
        self.fault = fault;
        outer.take_over(&mut self.state);
        self.swap(outer);
        Ok(Flow::Next)
    }

    /// Runs `body` as a new bash process, which sees only what is exported.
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
            shell.budget.spend(shell.state.variables.values().map(|variable| variable.weight()).sum())?;
            shell.state.start_process(arguments);
            let exits_count = shell.context.exits_count && shell.state.output.is_some();
            shell
                .within(Context { is_trial: shell.context.is_trial, exits_count, ..Context::default() }, body)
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
        self.state.status = Status::Unknown(unknown.clone());
        self.print(&Text::hole(unknown))
    }

    /// Why `what` has no known result: the unknown that it holds, or else that it is not modelled.
    pub(crate) fn unevaluated(&self, what: &Text) -> Arc<Unknown> {
        let fallback = || {
            let shown = what.as_str().trim().chars().take(60).collect();
            Unknown::new(Cause::Unevaluated(shown), self.place(what))
        };
        what.cause().cloned().unwrap_or_else(fallback)
    }

    pub(crate) fn unsupported(&self, what: &str) -> Arc<Unknown> {
        self.unevaluated(&Text::plain(what))
    }

    pub(crate) fn place(&self, text: &Text) -> Option<Span> {
        text.span().or(self.budget.at)
    }
}
