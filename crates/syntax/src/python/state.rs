//! The state of one evaluation: its objects, its scopes and the work that it has done.

use std::collections::HashMap;
use std::path::PathBuf;

use pipeplan_diagnostics::{Document, Refusal, Span, Value};

use super::parse::{check_depth, too_much};
use super::values::{Held, Id, Object};
use crate::Files;

const MAX_STEPS: usize = 200_000;

/// What a reader knows of the library that a file calls. By default, nothing.
#[derive(Clone, Copy)]
pub struct Library {
    /// Whether a module is the library's own. Its code is not followed, since the reader knows its calls by name.
    pub owns: fn(&str) -> bool,
    /// The value of an attribute that a call of the library leaves unset.
    pub default_of: fn(&Evaluator<'_>, &Object, &str) -> Option<Value>,
    /// The functions that return a copy of their first argument, as far as the reader cares.
    pub copiers: &'static [&'static str],
}

impl Default for Library {
    fn default() -> Self {
        Self { owns: |_| false, default_of: |_, _, _| None, copiers: &[] }
    }
}

/// Follows Python files, and keeps what they make.
pub struct Evaluator<'e> {
    /// Every object in the order of its making.
    pub objects: Vec<Object>,
    pub(super) scopes: Vec<Scope>,
    /// Every assignment so far, so that those under an unknown condition can be forgotten.
    pub(super) journal: Vec<Target>,
    /// The scope of each imported file, `None` while it is read or if it cannot be.
    pub(super) modules: HashMap<PathBuf, Option<usize>>,
    pub(super) imported_bytes: usize,
    /// The definitions of the functions that are running, with their scopes. Recursion is not followed.
    pub(super) active: Vec<(usize, std::ops::Range<usize>)>,
    pub(super) files: &'e Files,
    pub(super) environment: Option<&'e Document>,
    pub(super) library: Library,
    steps: usize,
    depth: u16,
}

#[derive(Default)]
pub(super) struct Scope {
    pub(super) variables: HashMap<String, Held>,
    pub(super) parent: Option<usize>,
}

#[derive(Clone)]
pub(super) enum Target {
    Variable(usize, String),
    Field(Id, String),
    Contents(Id),
}

impl<'e> Evaluator<'e> {
    /// An evaluator whose `os.environ` is the environment that a script exports.
    pub fn new(files: &'e Files, environment: Option<&'e Document>, library: Library) -> Self {
        Self {
            objects: vec![],
            scopes: vec![],
            journal: vec![],
            modules: HashMap::new(),
            imported_bytes: 0,
            active: vec![],
            files,
            environment,
            library,
            steps: 0,
            depth: 0,
        }
    }

    pub(super) fn new_scope(&mut self, parent: Option<usize>) -> usize {
        self.scopes.push(Scope { parent, ..Scope::default() });
        self.scopes.len() - 1
    }

    pub(super) fn bind(&mut self, scope: usize, name: &str, held: Held) {
        self.journal.push(Target::Variable(scope, name.to_owned()));
        self.scopes[scope].variables.insert(name.to_owned(), held);
    }

    pub(super) fn lookup(&self, scope: usize, name: &str) -> Option<&Held> {
        let mut chain = std::iter::successors(Some(scope), |&scope| self.scopes[scope].parent);
        chain.find_map(|scope| self.scopes[scope].variables.get(name))
    }

    /// Counts work against the limit.
    pub(super) fn spend(&mut self, steps: usize, span: &Span) -> Result<(), Refusal> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps <= MAX_STEPS {
            return Ok(());
        }
        Err(too_much(span, format!("takes more than the limit of {MAX_STEPS} steps to follow")))
    }

    /// Runs `body` one level deeper.
    pub(super) fn nested<T>(
        &mut self,
        span: &Span,
        body: impl FnOnce(&mut Self) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        self.spend(1, span)?;
        check_depth(self.depth, span)?;
        self.depth += 1;
        let result = body(self);
        self.depth -= 1;
        result
    }
}
