//! Works out the literal values of a Python file, without running it.
//!
//! Assignments, arithmetic, conditions and the file's own functions are followed. A call of anything else is only
//! recorded, as an [`Object`] that holds its arguments. What depends on the rest is unknown.

mod calls;
mod expressions;
mod heap;
mod imports;
mod operators;
mod statements;
mod syntax;

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use pipeplan_diagnostics::{Document, Refusal, Source, Span, Value};
use tree_sitter::Node;

use crate::Files;
use syntax::Module;

pub use heap::{Function, Held, Id, Kind, Object, Slot, Written};
pub use imports::module_file;

const MAX_STEPS: usize = 200_000;
const MAX_DEPTH: usize = 100;

/// What a reader knows of an attribute that a foreign call leaves unset.
pub type Defaults = fn(&Evaluator<'_>, &Object, &str) -> Option<Value>;

/// The state of one evaluation.
pub struct Evaluator<'e> {
    /// Every object in the order of its making.
    pub objects: Vec<Object>,
    scopes: Vec<Scope>,
    /// Every assignment so far, so that those under an unknown condition can be forgotten.
    journal: Vec<Target>,
    /// The scope of each imported file, `None` while it is read or if it cannot be.
    modules: HashMap<PathBuf, Option<usize>>,
    imported_bytes: usize,
    /// The functions that are running. Recursion is not followed.
    active: Vec<Function>,
    files: &'e Files,
    environment: Option<&'e Document>,
    defaults: Defaults,
    steps: usize,
    depth: usize,
}

#[derive(Default)]
struct Scope {
    variables: HashMap<String, Held>,
    parent: Option<usize>,
}

#[derive(Clone)]
enum Target {
    Variable(usize, String),
    Field(Id, String),
}

/// The file and the scope that code runs in.
#[derive(Clone)]
struct Frame {
    module: Rc<Module>,
    scope: usize,
}

impl Frame {
    fn span(&self, node: Node<'_>) -> Span {
        self.module.source.span(node.byte_range())
    }

    fn text(&self, node: Node<'_>) -> &str {
        self.module.source.text().get(node.byte_range()).unwrap_or_default()
    }

    fn unknown(&self, node: Node<'_>) -> Held {
        Held::unknown(&self.span(node))
    }
}

impl<'e> Evaluator<'e> {
    /// An evaluator whose `os.environ` is the environment that a script exports.
    pub fn new(files: &'e Files, environment: Option<&'e Document>, defaults: Defaults) -> Self {
        Self {
            objects: vec![],
            scopes: vec![],
            journal: vec![],
            modules: HashMap::new(),
            imported_bytes: 0,
            active: vec![],
            files,
            environment,
            defaults,
            steps: 0,
            depth: 0,
        }
    }

    /// Follows a file from top to bottom, with `name` as its `__name__`. Returns its own functions, in order.
    pub fn run(&mut self, source: &Arc<Source>, name: &str) -> Result<Vec<(String, Function)>, Refusal> {
        let scope = self.run_module(Module::parse(source)?, name)?;
        let own = self.scopes[scope].variables.iter().filter_map(|(name, held)| match &held.kind {
            Kind::Function(function) => Some((name.clone(), function.clone())),
            _ => None,
        });
        let mut functions: Vec<_> = own.collect();
        functions.sort_by_key(|(name, function)| (function.span().bytes().start, name.clone()));
        Ok(functions)
    }

    fn run_module(&mut self, module: Rc<Module>, name: &str) -> Result<usize, Refusal> {
        let frame = Frame { module, scope: self.new_scope(None) };
        self.bind(frame.scope, "__name__", Held::value(name));
        self.block(&frame, frame.module.root())?;
        Ok(frame.scope)
    }

    /// The value of a text that is one expression; `None` if it is something else.
    pub fn expression_of(&mut self, source: &Arc<Source>) -> Option<Held> {
        let frame = Frame { module: Module::parse(source).ok()?, scope: self.new_scope(None) };
        match syntax::parts(frame.module.root())[..] {
            [statement] if statement.kind() == "expression_statement" => {
                self.expression(&frame, statement).ok()
            }
            _ => None,
        }
    }

    fn new_scope(&mut self, parent: Option<usize>) -> usize {
        self.scopes.push(Scope { parent, ..Scope::default() });
        self.scopes.len() - 1
    }

    fn bind(&mut self, scope: usize, name: &str, held: Held) {
        self.journal.push(Target::Variable(scope, name.to_owned()));
        self.scopes[scope].variables.insert(name.to_owned(), held);
    }

    fn lookup(&self, scope: usize, name: &str) -> Option<&Held> {
        let mut chain = std::iter::successors(Some(scope), |&scope| self.scopes[scope].parent);
        chain.find_map(|scope| self.scopes[scope].variables.get(name))
    }

    /// Counts work against the limit.
    fn spend(&mut self, steps: usize, span: &Span) -> Result<(), Refusal> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps <= MAX_STEPS {
            return Ok(());
        }
        Err(syntax::too_much(span, format!("takes more than the limit of {MAX_STEPS} steps to follow")))
    }

    /// Runs `body` one level deeper.
    fn nested<T>(
        &mut self,
        span: &Span,
        body: impl FnOnce(&mut Self) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        self.spend(1, span)?;
        if self.depth == MAX_DEPTH {
            return Err(syntax::too_much(span, format!("nests deeper than the limit of {MAX_DEPTH} levels")));
        }
        self.depth += 1;
        let result = body(self);
        self.depth -= 1;
        result
    }
}

#[cfg(test)]
mod tests;
