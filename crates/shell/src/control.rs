//! Lists, pipelines, compound commands and functions.

use std::rc::Rc;

use crate::flow::Flow;
use crate::limits::{Result, STEP};
use crate::settings::LOCAL_OPTIONS;
use crate::shell::{Context, Shell};
use crate::state::{Definition, Function};
use crate::status::{Status, Truth};
use crate::syntax::{Arm, ArmEnd, Chain, Command, Form, List, Pipeline};
use crate::text::Text;

impl Shell<'_> {
    pub(crate) fn list(&mut self, list: &List) -> Result<Flow> {
        for chain in list {
            if chain.in_background {
                self.subshell(|shell| shell.chain(chain))?;
                self.state.status = Status::default();
                continue;
            }
            let flow = self.chain(chain)?;
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    pub(crate) fn tested<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        self.within(Context { is_tested: true, ..self.context }, body)
    }

    fn chain(&mut self, chain: &Chain) -> Result<Flow> {
        let missing = self.counts.missing_values;
        let mut flow = self.pipeline(&chain.first, !chain.rest.is_empty())?;
        for (index, (wanted, pipeline)) in chain.rest.iter().enumerate() {
            if flow != Flow::Next {
                break;
            }
            flow = self.guarded_branch(self.state.status.succeeded(), missing, |shell, succeeded| {
                shell.state.status = shell.state.status.given(succeeded);
                if succeeded == *wanted {
                    shell.pipeline(pipeline, index + 1 < chain.rest.len())
                } else {
                    Ok(Flow::Next)
                }
            })?;
        }
        Ok(flow)
    }

    fn pipeline(&mut self, pipeline: &Pipeline, is_tested: bool) -> Result<Flow> {
        let is_tested = is_tested || pipeline.negated || self.context.is_tested;
        let flow =
            self.within(Context { is_tested, ..self.context }, |shell| match &pipeline.commands[..] {
                [only] => shell.command(only),
                commands => shell.piped(commands),
            })?;
        if flow != Flow::Next {
            return Ok(flow);
        } else if pipeline.negated {
            self.state.status = self.state.status.succeeded().not().into();
        }
        // A compound command has had its failures judged one by one.
        let is_judged = |form: &Form| {
            !matches!(form, Form::Simple { .. } | Form::Subshell(_) | Form::Arithmetic(_) | Form::Test(_))
        };
        match &pipeline.commands[..] {
            [only] if is_judged(&only.form) => Ok(flow),
            _ if is_tested => Ok(flow),
            _ => self.on_failure(),
        }
    }

    fn piped(&mut self, commands: &[Command]) -> Result<Flow> {
        if let Some(nodes) = self.counted_hosts(commands)? {
            self.state.status = Status::default();
            return self.print(&nodes.followed_by("\n")).map(|()| Flow::Next);
        }
        let [producers @ .., last] = commands else { return Ok(Flow::Next) };
        let (before, mut statuses, mut left) = (self.state.status.clone(), vec![], None);
        for command in producers {
            let (_, printed) = self.capture(|shell| shell.subshell(|shell| shell.command(command)))?;
            statuses.push(std::mem::replace(&mut self.state.status, before.clone()));
            let input = self.state.input.replace(Rc::new(printed));
            left.get_or_insert(input);
        }
        let flow = self.branch(self.option("lastpipe"), |shell, in_this_shell| match in_this_shell {
            true => shell.command(last),
            false => shell.subshell(|shell| shell.command(last)),
        })?;
        self.state.input = left.flatten();
        // Under `pipefail` the last failure counts.
        let strict =
            statuses.iter().rev().fold(self.state.status.clone(), |later, status| match later.succeeded() {
                Truth::Known(true) => status.clone(),
                Truth::Known(false) => later,
                Truth::Unknown(cause) => later.given(false).either(status, &cause),
            });
        match self.option("pipefail") {
            Truth::Known(false) => {}
            Truth::Known(true) => self.state.status = strict,
            Truth::Unknown(cause) => self.state.status = strict.either(&self.state.status, &cause),
        }
        Ok(flow)
    }

    fn command(&mut self, command: &Command) -> Result<Flow> {
        self.budget.spend(STEP)?;
        let mut flow = Flow::Next;
        if self.fault.is_none() {
            self.may_trap("DEBUG")?;
            flow = self.nested(|shell| match &*command.form {
                Form::Simple { assignments, words } => shell.simple(assignments, words, &command.redirects),
                form => shell.redirected(&command.redirects, &mut |shell| shell.compound(form)),
            })?;
        }
        let Some(fault) = self.fault.take() else { return Ok(flow) };
        if !self.context.in_subshell {
            self.evaluation.failed_guards.extend(self.budget.at);
        }
        self.state.status = Status::Failed(self.unsupported("a command that bash refuses"));
        Ok(fault)
    }

    fn compound(&mut self, form: &Form) -> Result<Flow> {
        match form {
            Form::Group(list) => self.list(list),
            Form::Subshell(list) => self.within(Context { exits_count: true, ..self.context }, |shell| {
                shell.subshell(|shell| shell.list(list))
            }),
            Form::If(branches, otherwise) => self.if_clause(branches, otherwise, self.counts.missing_values),
            Form::While { until, condition, body } => self.while_loop(*until, condition, body),
            Form::For { name, words, selects, body } => self.for_loop(name, words.as_deref(), *selects, body),
            Form::Counting(header, body) => self.counting_loop(header, body),
            Form::Case(subject, arms) => self.case_clause(subject, arms),
            Form::Arithmetic(expression) => self.arithmetic_command(expression).map(|()| Flow::Next),
            Form::Test(test) => self.test_command(test).map(|()| Flow::Next),
            Form::Function(name, body) => self.define(name, body),
            Form::Simple { assignments, words } => self.simple(assignments, words, &[]),
        }
    }

    fn define(&mut self, name: &Text, body: &Rc<Command>) -> Result<Flow> {
        let (source, in_tool_setup) = (self.source.clone(), self.context.in_tool_setup);
        self.budget.spend(source.weight() + name.weight())?;
        let definitions = vec![Some(Rc::new(Definition { body: body.clone(), source, in_tool_setup }))];
        let exported = self.state.functions.get(name.as_str()).is_some_and(|function| function.exported)
            || !self.option("allexport").is(false);
        self.state
            .functions
            .insert(name.as_str().into(), Rc::new(Function { definitions, choice: None, exported }));
        self.state.status = Status::default();
        Ok(Flow::Next)
    }

    pub(crate) fn call(&mut self, definition: &Definition, arguments: &[Text]) -> Result<Flow> {
        let outer = std::mem::replace(&mut self.state.arguments, Rc::new(arguments.to_vec()));
        let source = std::mem::replace(&mut self.source, definition.source.clone());
        let (shifted, mark) = (self.state.shifted.take(), self.jumps.len());
        let options = self.state.options.clone();
        self.state.options.remove(LOCAL_OPTIONS);
        self.state.locals.push(Rc::default());
        let in_tool_setup = self.context.in_tool_setup || definition.in_tool_setup;
        let context = Context { loops: 0, can_return: true, in_tool_setup, ..self.context };
        let flow = self.within(context, |shell| shell.command(&definition.body))?;
        let flow = self.arrive(mark, flow, Flow::Return)?;
        self.may_trap("RETURN")?;
        self.source = source;
        if self.state.options.contains_key(LOCAL_OPTIONS) {
            self.state.options = options;
        } else {
            self.state.options.extend(options.into_iter().filter(|(name, _)| **name == *LOCAL_OPTIONS));
        }
        let leaving = self.jumps.iter_mut().skip(mark).map(|jump| &mut *jump.state);
        for state in leaving.chain([&mut self.state]) {
            let hidden = state.locals.pop().unwrap_or_default();
            state.reveal(&hidden);
            (state.arguments, state.shifted) = (outer.clone(), shifted);
        }
        Ok(flow)
    }

    fn if_clause(&mut self, branches: &[(List, List)], otherwise: &List, missing: usize) -> Result<Flow> {
        for (index, (condition, body)) in branches.iter().enumerate() {
            let flow = self.tested(|shell| shell.list(condition))?;
            let (holds, rest) = (self.state.status.succeeded(), &branches[index + 1..]);
            if flow != Flow::Next {
                return Ok(flow);
            } else if !holds.is(false) || rest.is_empty() {
                return self.guarded_branch(holds, missing, |shell, holds| {
                    shell.state.status = shell.state.status.given(holds);
                    match holds {
                        true => shell.list(body),
                        false => shell.nested(|shell| shell.if_clause(rest, otherwise, missing)),
                    }
                });
            }
        }
        if otherwise.is_empty() {
            self.state.status = Status::default();
        }
        self.list(otherwise)
    }

    fn case_clause(&mut self, subject: &Text, arms: &[Arm]) -> Result<Flow> {
        let missing = self.counts.missing_values;
        let subject = self.expand_text(subject)?;
        self.case(&subject, arms, missing, Status::default())
    }

    /// `status` is the result if no arm matches.
    fn case(&mut self, subject: &Text, arms: &[Arm], missing: usize, status: Status) -> Result<Flow> {
        for (index, arm) in arms.iter().enumerate() {
            let mut matches = Truth::Known(false);
            for pattern in &arm.patterns {
                if !matches.is(true) {
                    matches = matches.or(self.matches(subject, pattern)?);
                }
            }
            if !matches.is(false) {
                return self.guarded_branch(matches, missing, |shell, matches| match matches {
                    true => shell.case_body(subject, &arms[index..], missing),
                    false => {
                        shell.nested(|shell| shell.case(subject, &arms[index + 1..], missing, status.clone()))
                    }
                });
            }
        }
        self.state.status = status;
        Ok(Flow::Next)
    }

    fn case_body(&mut self, subject: &Text, arms: &[Arm], missing: usize) -> Result<Flow> {
        for (index, arm) in arms.iter().enumerate() {
            if arm.body.is_empty() {
                self.state.status = Status::default();
            }
            match (self.list(&arm.body)?, arm.end) {
                (Flow::Next, ArmEnd::FallThrough) => {}
                (Flow::Next, ArmEnd::TestNext) => {
                    let status = self.state.status.clone();
                    return self.nested(|shell| shell.case(subject, &arms[index + 1..], missing, status));
                }
                (flow, _) => return Ok(flow),
            }
        }
        Ok(Flow::Next)
    }
}
