//! Lists, pipelines and compound commands.

use std::rc::Rc;

use brush_parser::ast::{self, CompoundCommand, SourceLocation};

use crate::branch::Flow;
use crate::limits::{Result, STEP};
use crate::parse::Unit;
use crate::shell::Shell;
use crate::state::{Function, Truth};
use crate::text::Text;

impl Shell<'_> {
    pub(crate) fn list(&mut self, unit: &Rc<Unit>, list: &ast::CompoundList) -> Result<Flow> {
        for ast::CompoundListItem(chain, separator) in &list.0 {
            let flow = match separator {
                ast::SeparatorOperator::Async => self.subshell(|shell| shell.chain(unit, chain))?,
                ast::SeparatorOperator::Sequence => self.chain(unit, chain)?,
            };
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn chain(&mut self, unit: &Rc<Unit>, chain: &ast::AndOrList) -> Result<Flow> {
        let mut flow = self.pipeline(unit, &chain.first)?;
        for link in &chain.additional {
            if flow != Flow::Next {
                break;
            }
            let (wanted, pipeline) = match link {
                ast::AndOr::And(pipeline) => (true, pipeline),
                ast::AndOr::Or(pipeline) => (false, pipeline),
            };
            flow = self.branch(self.state.status.clone(), |shell, succeeded| {
                shell.state.status = Truth::Known(succeeded);
                if succeeded == wanted { shell.pipeline(unit, pipeline) } else { Ok(Flow::Next) }
            })?;
        }
        Ok(flow)
    }

    fn pipeline(&mut self, unit: &Rc<Unit>, pipeline: &ast::Pipeline) -> Result<Flow> {
        let flow = match pipeline.seq.as_slice() {
            [] => Flow::Next,
            [only] => self.command(unit, only)?,
            [producers @ .., last] => {
                let input = self.state.input.clone();
                for command in producers {
                    let (_, printed) =
                        self.capture(|shell| shell.subshell(|shell| shell.command(unit, command)))?;
                    self.state.input = Some(Rc::new(printed));
                }
                self.subshell(|shell| shell.command(unit, last))?;
                self.state.input = input;
                Flow::Next
            }
        };
        if pipeline.bang {
            self.state.status = self.state.status.clone().not();
        }
        Ok(flow)
    }

    fn command(&mut self, unit: &Rc<Unit>, command: &ast::Command) -> Result<Flow> {
        self.budget.spend(STEP)?;
        self.nested(|shell| match command {
            ast::Command::Simple(simple) => shell.simple(unit, simple),
            ast::Command::Compound(compound, redirects) => shell.compound(unit, compound, redirects.as_ref()),
            ast::Command::Function(definition) => {
                shell.budget.spend(definition.location().map_or(0, |at| unit.size(&at)))?;
                let function = Function::Defined(unit.clone(), definition.body.clone());
                shell.state.functions.insert(definition.fname.value.as_str().into(), Rc::new(function));
                shell.state.status = Truth::Known(true);
                Ok(Flow::Next)
            }
            ast::Command::ExtendedTest(test, _) => {
                shell.state.status = shell.extended_test(unit, &test.expr)?;
                Ok(Flow::Next)
            }
        })
    }

    pub(crate) fn call(&mut self, function: &Function, arguments: &[Text]) -> Result<Flow> {
        let (unit, body) = match function {
            Function::Defined(unit, body) => (unit, body),
            Function::Either(cause, first, second) => {
                return self.branch(Truth::Unknown(cause.clone()), |shell, is_first| {
                    shell.nested(|shell| shell.call(if is_first { first } else { second }, arguments))
                });
            }
        };
        let outer = std::mem::replace(&mut self.state.arguments, Rc::new(arguments.to_vec()));
        let (shifted, mark) = (self.state.shifted.take(), self.jumps.len());
        self.locals.push(vec![]);
        let flow = self.compound(unit, &body.0, body.1.as_ref())?;
        let flow = self.land_returns(mark, flow)?;
        let hidden = self.locals.pop().unwrap_or_default();
        self.reveal(hidden);
        (self.state.arguments, self.state.shifted) = (outer, shifted);
        Ok(flow)
    }

    fn compound(
        &mut self,
        unit: &Rc<Unit>,
        command: &CompoundCommand,
        redirects: Option<&ast::RedirectList>,
    ) -> Result<Flow> {
        let redirects: Vec<_> = redirects.iter().flat_map(|list| &list.0).collect();
        self.redirected(unit, &redirects, |shell| match command {
            CompoundCommand::Arithmetic(command) => {
                shell.state.status =
                    shell.arithmetic_test(&unit.locate(&command.expr.value, &command.loc))?;
                Ok(Flow::Next)
            }
            CompoundCommand::ArithmeticForClause(clause) => shell.counting_loop(unit, clause),
            CompoundCommand::BraceGroup(group) => shell.list(unit, &group.list),
            CompoundCommand::Subshell(group) => shell.subshell(|shell| shell.list(unit, &group.list)),
            CompoundCommand::ForClause(clause) => shell.for_loop(unit, clause),
            CompoundCommand::CaseClause(clause) => {
                let subject = shell.expand_text(&unit.word(&clause.value))?;
                shell.case(unit, &subject, &clause.cases)
            }
            CompoundCommand::IfClause(clause) => {
                let rest = clause.elses.as_deref().unwrap_or_default();
                shell.if_clause(unit, &clause.condition, &clause.then, rest)
            }
            CompoundCommand::WhileClause(clause) => shell.while_loop(unit, clause, std::convert::identity),
            CompoundCommand::UntilClause(clause) => shell.while_loop(unit, clause, Truth::not),
            CompoundCommand::Coprocess(_) => Ok(Flow::Next),
        })
    }

    fn if_clause(
        &mut self,
        unit: &Rc<Unit>,
        condition: &ast::CompoundList,
        then: &ast::CompoundList,
        rest: &[ast::ElseClause],
    ) -> Result<Flow> {
        let flow = self.list(unit, condition)?;
        if flow != Flow::Next {
            return Ok(flow);
        }
        let condition = std::mem::take(&mut self.state.status);
        self.branch(condition, |shell, holds| match rest {
            _ if holds => shell.list(unit, then),
            [] => Ok(Flow::Next),
            [ast::ElseClause { condition: None, body }, ..] => shell.list(unit, body),
            [ast::ElseClause { condition: Some(condition), body }, rest @ ..] => {
                shell.nested(|shell| shell.if_clause(unit, condition, body, rest))
            }
        })
    }

    fn case(&mut self, unit: &Rc<Unit>, subject: &Text, items: &[ast::CaseItem]) -> Result<Flow> {
        self.state.status = Truth::Known(true);
        for (index, item) in items.iter().enumerate() {
            let mut matches = Truth::Known(false);
            for pattern in &item.patterns {
                matches = matches.or(self.matches(subject, &unit.word(pattern))?);
            }
            if !matches!(matches, Truth::Known(false)) {
                return self.branch(matches, |shell, matches| match matches {
                    true => shell.case_body(unit, subject, &items[index..]),
                    false => shell.nested(|shell| shell.case(unit, subject, &items[index + 1..])),
                });
            }
        }
        Ok(Flow::Next)
    }

    fn case_body(&mut self, unit: &Rc<Unit>, subject: &Text, items: &[ast::CaseItem]) -> Result<Flow> {
        let [item, rest @ ..] = items else { return Ok(Flow::Next) };
        let flow = item.cmd.as_ref().map_or(Ok(Flow::Next), |list| self.list(unit, list))?;
        self.nested(|shell| match item.post_action {
            _ if flow != Flow::Next => Ok(flow),
            ast::CaseItemPostAction::ExitCase => Ok(flow),
            ast::CaseItemPostAction::UnconditionallyExecuteNextCaseItem => {
                shell.case_body(unit, subject, rest)
            }
            ast::CaseItemPostAction::ContinueEvaluatingCases => shell.case(unit, subject, rest),
        })
    }

    fn for_loop(&mut self, unit: &Rc<Unit>, clause: &ast::ForClauseCommand) -> Result<Flow> {
        let mut values = if clause.values.is_some() { vec![] } else { self.state.arguments.to_vec() };
        for word in clause.values.iter().flatten() {
            for value in self.expand_fields(&unit.word(word))? {
                // A file pattern is never expanded, so it stands for unknown names.
                let is_pattern = word.value.contains('*') && value.as_str().contains('*');
                values.push(if is_pattern { Text::hole(self.unevaluated(&value)) } else { value });
            }
        }
        let uncounted = values.iter().position(|value| value.is_hole() || value.doubt().is_some());
        let mut next = 0;
        let enter = |shell: &mut Self| {
            let Some(value) = values.get(next) else { return Ok(Truth::Known(false)) };
            if Some(next) == uncounted {
                let cause = shell.unevaluated(value);
                shell.set(&clause.variable_name, Text::hole(cause.clone()))?;
                return Ok(Truth::Unknown(cause));
            }
            next += 1;
            shell.set(&clause.variable_name, value.clone()).map(|()| Truth::Known(true))
        };
        self.repeat(enter, |shell| shell.list(unit, &clause.body.list), true)
    }

    fn counting_loop(&mut self, unit: &Rc<Unit>, clause: &ast::ArithmeticForClauseCommand) -> Result<Flow> {
        let part = |part: &Option<ast::UnexpandedArithmeticExpr>| {
            let written =
                part.as_ref().map(|part| part.value.as_str()).filter(|part| !part.trim().is_empty());
            written.map_or_else(|| Text::plain("1"), |part| unit.locate(part, &clause.loc))
        };
        let (mut step, condition) = (part(&clause.initializer), part(&clause.condition));
        let update = part(&clause.updater);
        let enter = |shell: &mut Self| {
            shell.arithmetic_test(&std::mem::replace(&mut step, update.clone()))?;
            shell.arithmetic_test(&condition)
        };
        self.repeat(enter, |shell| shell.list(unit, &clause.body.list), false)
    }

    fn while_loop(
        &mut self,
        unit: &Rc<Unit>,
        clause: &ast::WhileOrUntilClauseCommand,
        sense: fn(Truth) -> Truth,
    ) -> Result<Flow> {
        let enter = |shell: &mut Self| {
            let flow = shell.list(unit, &clause.0)?;
            Ok(sense(std::mem::take(&mut shell.state.status)).and(Truth::Known(flow == Flow::Next)))
        };
        self.repeat(enter, |shell| shell.list(unit, &clause.1.list), false)
    }
}
