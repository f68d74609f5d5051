//! Statements. Code that may or may not run is followed once, and what it assigned is then forgotten.

use pipeplan_diagnostics::{Refusal, Span};
use tree_sitter::Node;

use super::syntax::parts;
use super::{Evaluator, Frame, Function, Held, Kind, Object};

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
    pub(super) fn block(&mut self, frame: &Frame, block: Node<'_>) -> Result<Flow, Refusal> {
        let mut doubt: Option<(usize, Span)> = None;
        let mut flow = Flow::Next;
        for statement in parts(block) {
            let span = frame.span(statement);
            match self.nested(&span, |this| this.statement(frame, statement))? {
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

    fn statement(&mut self, frame: &Frame, node: Node<'_>) -> Result<Flow, Refusal> {
        let field = |name| node.child_by_field_name(name);
        match node.kind() {
            "expression_statement" => match parts(node)[..] {
                [call] if call.kind() == "call" => drop(self.call(frame, call, true)?),
                _ => drop(self.expression(frame, node)?),
            },
            "return_statement" => {
                let value = parts(node).pop().map(|value| self.expression(frame, value)).transpose()?;
                return Ok(Flow::Return(value.unwrap_or(Held::value(pipeplan_diagnostics::Value::Null))));
            }
            "raise_statement" | "break_statement" | "continue_statement" => return Ok(Flow::Leave),
            "import_statement" | "import_from_statement" => self.import(frame, node)?,
            "decorated_definition" => {
                return field("definition").map_or(Ok(Flow::Next), |inner| self.statement(frame, inner));
            }
            "function_definition" | "class_definition" => {
                let held = match node.kind() {
                    "class_definition" => frame.unknown(node),
                    _ => {
                        Held::of(Kind::Function(Function { frame: frame.clone(), bytes: node.byte_range() }))
                    }
                };
                self.bind(frame.scope, field("name").map_or("", |name| frame.text(name)), held);
            }
            "global_statement" | "nonlocal_statement" => {
                let outer = self.scopes[frame.scope].parent.unwrap_or(frame.scope);
                parts(node)
                    .into_iter()
                    .for_each(|name| self.bind(outer, frame.text(name), frame.unknown(node)));
            }
            "if_statement" => return self.branch(frame, node),
            "with_statement" => return field("body").map_or(Ok(Flow::Next), |body| self.block(frame, body)),
            "for_statement" | "while_statement" | "try_statement" | "match_statement" => {
                if let Some(variable) = field("left") {
                    self.assign(frame, variable, frame.unknown(node), &frame.span(node))?;
                }
                return self.maybe(frame, node, &frame.span(node));
            }
            _ => {}
        }
        Ok(Flow::Next)
    }

    fn branch(&mut self, frame: &Frame, node: Node<'_>) -> Result<Flow, Refusal> {
        let others =
            parts(node).into_iter().filter(|part| matches!(part.kind(), "elif_clause" | "else_clause"));
        let mut doubt = None;
        let mut flow = Flow::Next;
        for clause in [node].into_iter().chain(others) {
            let condition = clause.child_by_field_name("condition");
            let holds = match condition {
                Some(condition) => self.expression(frame, condition).map(|held| self.truth(&held))?,
                None => Some(true),
            };
            let body = clause.child_by_field_name("consequence").or(clause.child_by_field_name("body"));
            let (Some(body), true) = (body, holds != Some(false)) else { continue };
            doubt = doubt.or(condition.filter(|_| holds.is_none()).map(|condition| frame.span(condition)));
            let Some(cause) = &doubt else { return self.block(frame, body) };
            if let Flow::MayReturn = self.maybe(frame, body, cause)? {
                flow = Flow::MayReturn;
            }
            if holds == Some(true) {
                break;
            }
        }
        Ok(flow)
    }

    /// Follows a block that may not run, or each such block of a compound statement.
    fn maybe(&mut self, frame: &Frame, node: Node<'_>, cause: &Span) -> Result<Flow, Refusal> {
        let is_clause = |part: &Node<'_>| part.kind().ends_with("_clause");
        let clauses: Vec<_> = parts(node)
            .into_iter()
            .filter(|part| is_clause(part) || (node.kind() != "block" && part.kind() == "block"))
            .collect();
        let mut returns = false;
        if node.kind() == "block" && clauses.is_empty() {
            let length = self.journal.len();
            returns = matches!(self.block(frame, node)?, Flow::Return(_) | Flow::MayReturn);
            self.forget_since(length, cause)?;
        }
        for clause in clauses {
            returns |=
                matches!(self.nested(cause, |this| this.maybe(frame, clause, cause))?, Flow::MayReturn);
        }
        Ok(if returns { Flow::MayReturn } else { Flow::Next })
    }

    /// Gives a target its value. `span` is the whole assignment.
    pub(super) fn assign(
        &mut self,
        frame: &Frame,
        target: Node<'_>,
        mut held: Held,
        span: &Span,
    ) -> Result<(), Refusal> {
        let field = |name| target.child_by_field_name(name);
        match target.kind() {
            "identifier" => {
                held.assigned.get_or_insert_with(|| span.clone());
                self.bind(frame.scope, frame.text(target), held);
            }
            "attribute" | "subscript" => {
                let Some(owner) = field("object").or(field("value")) else { return Ok(()) };
                let name = match (field("attribute"), field("subscript")) {
                    (Some(name), _) => Some(frame.text(name).to_owned()),
                    (_, Some(index)) => self.expression(frame, index)?.known().and_then(|index| index.to()),
                    _ => None,
                };
                match (self.expression(frame, owner)?.id(), name) {
                    (Some(id), Some(name)) if self.objects[id].callee != "list" => {
                        self.set_field(id, &name, held, span)
                    }
                    (Some(id), _) => self.objects[id] = Object::new("", span, true),
                    (None, _) => {}
                }
            }
            _ => {
                let targets = parts(target);
                let items = self
                    .object(&held)
                    .filter(|list| list.callee == "list" && !list.open && list.items.len() == targets.len());
                let items = items.map(|list| list.items.clone()).unwrap_or_default();
                for (index, target) in targets.into_iter().enumerate() {
                    let item = items.get(index).map(|item| item.held.clone());
                    let item = item.unwrap_or_else(|| self.make(Object::new("", span, true)));
                    self.nested(span, |this| this.assign(frame, target, item, span))?;
                }
            }
        }
        Ok(())
    }
}
