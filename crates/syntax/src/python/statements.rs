//! Statements. Code that may or may not run is followed once, and what it assigned is then forgotten.

use std::rc::Rc;
use std::sync::Arc;

use pipeplan_diagnostics::{Refusal, Source, Span, Value};
use ruff_python_ast::{ExceptHandler, Expr, Stmt, StmtIf};

use super::parse::parse;
use super::state::Evaluator;
use super::values::{Frame, Function, Held, Kind, Object};

/// How a block ends.
pub(super) enum Flow {
    Next,
    Return(Held),
    /// It returns on some runs only.
    MayReturn,
    /// `raise`, `break` or `continue`.
    Leave,
}

impl Evaluator<'_> {
    /// Follows a file from top to bottom, with `name` as its `__name__`. Returns its own functions, in order.
    pub fn run(&mut self, source: &Arc<Source>, name: &str) -> Result<Vec<(String, Function)>, Refusal> {
        let scope = self.run_module(source, &parse(source)?, name)?;
        let own = self.scopes[scope].variables.iter().filter_map(|(name, held)| match &held.kind {
            Kind::Function(function) => Some((name.clone(), function.clone())),
            _ => None,
        });
        let mut functions: Vec<_> = own.collect();
        functions.sort_by_key(|(name, function)| (function.span().bytes().start, name.clone()));
        Ok(functions)
    }

    /// The value of a text that is one expression; `None` if it is something else.
    pub fn expression_of(&mut self, source: &Arc<Source>) -> Option<Held> {
        let frame = Frame { source: Arc::clone(source), scope: self.new_scope(None) };
        match &parse(source).ok()?[..] {
            [Stmt::Expr(only)] => self.expression(&frame, &only.value).ok(),
            _ => None,
        }
    }

    /// Returns the module's scope.
    pub(super) fn run_module(
        &mut self,
        source: &Arc<Source>,
        body: &[Stmt],
        name: &str,
    ) -> Result<usize, Refusal> {
        let frame = Frame { source: Arc::clone(source), scope: self.new_scope(None) };
        self.bind(frame.scope, "__name__", Held::value(name));
        self.block(&frame, body)?;
        Ok(frame.scope)
    }

    pub(super) fn block(&mut self, frame: &Frame, block: &[Stmt]) -> Result<Flow, Refusal> {
        let mut doubt: Option<(usize, Span)> = None;
        let mut flow = Flow::Next;
        for statement in block {
            let span = frame.span(statement);
            match self.nested(&span, |this| this.statement(frame, statement, &span))? {
                Flow::Next => {}
                Flow::MayReturn => drop(doubt.get_or_insert((self.journal.len(), span))),
                end => {
                    flow = end;
                    break;
                }
            }
        }
        let Some((length, cause)) = doubt else { return Ok(flow) };
        self.forget_since(length, &cause)?;
        Ok(Flow::MayReturn)
    }

    fn statement(&mut self, frame: &Frame, statement: &Stmt, span: &Span) -> Result<Flow, Refusal> {
        let mut assign = |targets: &[Expr], value: &Expr| {
            let held = self.expression(frame, value)?;
            targets.iter().try_for_each(|target| self.assign(frame, target, held.clone(), span))
        };
        match statement {
            Stmt::Assign(it) => assign(&it.targets, &it.value)?,
            Stmt::AnnAssign(it) => {
                it.value.iter().try_for_each(|value| assign(std::slice::from_ref(&it.target), value))?;
            }
            Stmt::AugAssign(it) => {
                let held = self.binary(frame, &it.target, it.op, &it.value, span)?;
                self.assign(frame, &it.target, held.unwrap_or_else(|| Held::unknown(span)), span)?;
            }
            Stmt::Expr(it) => match &*it.value {
                Expr::Call(call) => drop(self.call(frame, call, true)?),
                other => drop(self.expression(frame, other)?),
            },
            Stmt::Return(it) => {
                let value = it.value.as_ref().map(|value| self.expression(frame, value)).transpose()?;
                return Ok(Flow::Return(value.unwrap_or(Held::value(Value::Null))));
            }
            Stmt::Raise(_) | Stmt::Break(_) | Stmt::Continue(_) => return Ok(Flow::Leave),
            Stmt::Import(it) => self.import(frame, None, &it.names)?,
            Stmt::ImportFrom(it) => {
                let module = ".".repeat(it.level as usize) + it.module.as_deref().unwrap_or_default();
                self.import(frame, Some(&module), &it.names)?;
            }
            Stmt::FunctionDef(it) => {
                self.spend(span.bytes().len() / 32, span)?;
                let function = Function { frame: frame.clone(), definition: Rc::new(it.clone()) };
                self.bind(frame.scope, &it.name, Held::of(Kind::Function(function)));
            }
            Stmt::ClassDef(it) => self.bind(frame.scope, &it.name, Held::unknown(span)),
            Stmt::Global(ruff_python_ast::StmtGlobal { names, .. })
            | Stmt::Nonlocal(ruff_python_ast::StmtNonlocal { names, .. }) => {
                let outer = self.scopes[frame.scope].parent.unwrap_or(frame.scope);
                names.iter().for_each(|name| self.bind(outer, name, Held::unknown(span)));
            }
            Stmt::If(it) => return self.branch(frame, it),
            Stmt::With(it) => {
                for target in it.items.iter().filter_map(|item| item.optional_vars.as_ref()) {
                    self.assign(frame, target, Held::unknown(span), span)?;
                }
                return self.block(frame, &it.body);
            }
            Stmt::For(it) => {
                self.assign(frame, &it.target, Held::unknown(span), span)?;
                return self.maybe(frame, [&it.body[..], &it.orelse], span);
            }
            Stmt::While(it) => return self.maybe(frame, [&it.body[..], &it.orelse], span),
            Stmt::Try(it) => {
                let handlers = it.handlers.iter().map(|ExceptHandler::ExceptHandler(it)| &it.body[..]);
                let blocks =
                    [&it.body[..]].into_iter().chain(handlers).chain([&it.orelse[..], &it.finalbody]);
                return self.maybe(frame, blocks, span);
            }
            Stmt::Match(it) => return self.maybe(frame, it.cases.iter().map(|case| &case.body[..]), span),
            _ => {}
        }
        Ok(Flow::Next)
    }

    fn branch(&mut self, frame: &Frame, statement: &StmtIf) -> Result<Flow, Refusal> {
        let others = statement.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body));
        let mut doubt = None;
        let mut flow = Flow::Next;
        for (condition, body) in [(Some(&*statement.test), &statement.body)].into_iter().chain(others) {
            let holds = match condition {
                Some(condition) => self.expression(frame, condition).map(|held| self.truth(&held))?,
                None => Some(true),
            };
            match holds {
                Some(false) => continue,
                None => doubt = doubt.or(condition.map(|condition| frame.span(condition))),
                Some(true) => {}
            }
            let Some(cause) = &doubt else { return self.block(frame, body) };
            if let Flow::MayReturn = self.maybe(frame, [&body[..]], cause)? {
                flow = Flow::MayReturn;
            }
            if holds == Some(true) {
                break;
            }
        }
        Ok(flow)
    }

    /// Follows blocks that may not run.
    fn maybe<'b>(
        &mut self,
        frame: &Frame,
        blocks: impl IntoIterator<Item = &'b [Stmt]>,
        cause: &Span,
    ) -> Result<Flow, Refusal> {
        let mut flow = Flow::Next;
        for block in blocks {
            let length = self.journal.len();
            if let Flow::Return(_) | Flow::MayReturn = self.block(frame, block)? {
                flow = Flow::MayReturn;
            }
            self.forget_since(length, cause)?;
        }
        Ok(flow)
    }

    /// Gives a target its value. `span` is the whole assignment.
    pub(super) fn assign(
        &mut self,
        frame: &Frame,
        target: &Expr,
        mut held: Held,
        span: &Span,
    ) -> Result<(), Refusal> {
        let (owner, name) = match target {
            Expr::Name(name) => {
                held.assigned.get_or_insert_with(|| span.clone());
                self.bind(frame.scope, &name.id, held);
                return Ok(());
            }
            Expr::Attribute(it) => (&it.value, Some(it.attr.to_string())),
            Expr::Subscript(it) => {
                (&it.value, self.expression(frame, &it.slice)?.known().and_then(Value::to))
            }
            Expr::Tuple(it) => return self.unpack(frame, &it.elts, &held, span),
            Expr::List(it) => return self.unpack(frame, &it.elts, &held, span),
            Expr::Starred(it) => return self.assign(frame, &it.value, Held::unknown(span), span),
            _ => return Ok(()),
        };
        match (self.expression(frame, owner)?.id(), name) {
            (Some(id), Some(name)) if self.objects[id].callee != "list" => {
                self.set_field(id, &name, held, span)
            }
            (Some(id), _) => self.objects[id] = Object::unknown(span),
            (None, _) => {}
        }
        Ok(())
    }

    fn unpack(&mut self, frame: &Frame, targets: &[Expr], held: &Held, span: &Span) -> Result<(), Refusal> {
        let items =
            self.items(held).filter(|items| items.len() == targets.len()).unwrap_or_default().to_vec();
        for (index, target) in targets.iter().enumerate() {
            let item = items.get(index).map(|item| item.held.clone());
            let item = item.unwrap_or_else(|| self.make(Object::unknown(span)));
            self.nested(span, |this| this.assign(frame, target, item, span))?;
        }
        Ok(())
    }
}
