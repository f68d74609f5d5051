//! Everything that a command can change, in a form that is cheap to copy at a branch.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use brush_parser::ast;

use crate::parse::Unit;
use crate::text::Text;
use crate::unknown::Unknown;

/// The outcome of a condition or a command.
#[derive(Clone, Debug)]
pub(crate) enum Truth {
    Known(bool),
    Unknown(Arc<Unknown>),
}

impl Default for Truth {
    fn default() -> Self {
        Self::Known(true)
    }
}

impl Truth {
    /// `test` applied to the texts if all are known.
    pub(crate) fn of(texts: &[&Text], test: impl FnOnce() -> bool) -> Self {
        match texts.iter().find_map(|text| text.cause()) {
            Some(cause) => Self::Unknown(cause.clone()),
            None => Self::Known(test()),
        }
    }

    pub(crate) fn not(self) -> Self {
        match self {
            Self::Known(holds) => Self::Known(!holds),
            unknown => unknown,
        }
    }

    pub(crate) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Known(false), _) | (_, Self::Known(false)) => Self::Known(false),
            (Self::Known(true), either) | (either, _) => either,
        }
    }

    pub(crate) fn or(self, other: Self) -> Self {
        self.not().and(other.not()).not()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Index(i64),
    Name(String),
}

/// A scalar is the element at index 0, and an unset variable has no elements.
#[derive(Clone, Debug, Default)]
pub(crate) struct Variable {
    pub(crate) elements: BTreeMap<Key, Text>,
    pub(crate) exported: bool,
    pub(crate) associative: bool,
    pub(crate) integer: bool,
}

impl Variable {
    pub(crate) fn scalar(&self) -> Option<&Text> {
        self.elements.get(&Key::Index(0))
    }

    pub(crate) fn values(&self) -> Vec<Text> {
        self.elements.values().cloned().collect()
    }

    pub(crate) fn set_values(&mut self, values: Vec<Text>) {
        self.elements = (0..).map(Key::Index).zip(values).collect();
    }

    pub(crate) fn next_index(&self) -> i64 {
        match self.elements.last_key_value() {
            Some((Key::Index(last), _)) => last.saturating_add(1),
            _ => 0,
        }
    }

    pub(crate) fn weight(&self) -> usize {
        self.elements.values().map(Text::weight).sum()
    }
}

pub(crate) enum Function {
    Defined(Rc<Unit>, ast::FunctionBody),
    /// Defined differently by the two sides of an unknown condition.
    Either(Arc<Unknown>, Rc<Function>, Rc<Function>),
}

#[derive(Clone, Default)]
pub(crate) struct State {
    /// A name that is absent comes from the unknown environment.
    pub(crate) variables: BTreeMap<Rc<str>, Rc<Variable>>,
    pub(crate) functions: BTreeMap<Rc<str>, Rc<Function>>,
    /// Files that the script has written, by absolute path.
    pub(crate) files: BTreeMap<Rc<str>, Rc<Text>>,
    pub(crate) arguments: Rc<Vec<Text>>,
    /// How many of the script's own arguments were shifted away; `None` inside a function.
    pub(crate) shifted: Option<usize>,
    pub(crate) directory: Rc<Text>,
    pub(crate) status: Truth,
    /// `set -a`.
    pub(crate) exports_all: bool,
    pub(crate) input: Option<Rc<Text>>,
    /// `None` where nothing reads the output.
    pub(crate) output: Option<Rc<Text>>,
}

impl State {
    /// The work of copying it.
    pub(crate) fn weight(&self) -> usize {
        16 + 2 * (self.variables.len() + self.functions.len() + self.files.len())
    }
}
