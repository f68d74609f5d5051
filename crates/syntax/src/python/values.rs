//! What expressions evaluate to.

use std::rc::Rc;
use std::sync::Arc;

use pipeplan_diagnostics::{Missing, Source, Span, Value};
use ruff_python_ast::StmtFunctionDef;
use ruff_text_size::Ranged;

/// Values are copied freely, and a longer text is prose.
pub(super) const LONGEST_TEXT: usize = 1024;

/// The place of an object in [`objects`](super::Evaluator::objects).
pub type Id = usize;

/// A value, and the assignment that first gave it a name.
#[derive(Clone)]
pub struct Held {
    /// The value.
    pub kind: Kind,
    pub(super) assigned: Option<Span>,
}

/// The kinds of value that are told apart.
#[derive(Clone)]
pub enum Kind {
    /// A scalar, or an unknown.
    Value(Value),
    /// Names that hold the same object see each other's changes.
    Object(Id),
    /// It is followed when it is called.
    Function(Function),
    /// A dotted name from outside the files that are read.
    Foreign(String),
}

/// A function that one of the files defines.
#[derive(Clone)]
pub struct Function {
    pub(super) frame: Frame,
    pub(super) definition: Rc<StmtFunctionDef>,
}

impl Function {
    /// Its whole definition.
    pub fn span(&self) -> Span {
        self.frame.span(&*self.definition)
    }
}

/// The file and the scope that code runs in.
#[derive(Clone)]
pub(super) struct Frame {
    pub(super) source: Arc<Source>,
    pub(super) scope: usize,
}

impl Frame {
    pub(super) fn span(&self, node: impl Ranged) -> Span {
        self.source.span(node.range().into())
    }
}

/// A list, a dictionary, or the result of a foreign call.
#[derive(Clone)]
pub struct Object {
    /// The dotted name that was called, `list`, `dict`, or the name of the attribute that it stands for.
    pub callee: String,
    /// The code that made it.
    pub span: Span,
    /// Positional arguments, or items.
    pub items: Vec<Slot>,
    /// Keyword arguments and attributes.
    pub fields: Vec<(String, Slot)>,
    /// Whether it may hold more than is listed. A class keeps its defaults; a function can return anything.
    pub open: bool,
}

/// One member of an object.
#[derive(Clone)]
pub struct Slot {
    /// Its value.
    pub held: Held,
    /// Where it is written, with its name.
    pub span: Span,
    /// How it got there.
    pub written: Written,
}

/// How a member got into its object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Written {
    /// In the call or the display that made the object.
    Argument,
    /// By a later statement.
    Assignment,
    /// Only read: `a.b.c = 1` makes `b`.
    Never,
}

impl Held {
    /// A value that no name holds yet.
    pub fn of(kind: Kind) -> Self {
        Self { kind, assigned: None }
    }

    pub(super) fn value(value: impl Into<Value>) -> Self {
        Self::of(Kind::Value(value.into()))
    }

    pub(super) fn unknown(span: &Span) -> Self {
        Self::value(Value::Unknown(missing(span)))
    }

    /// The scalar, if it is known.
    pub fn known(&self) -> Option<&Value> {
        match &self.kind {
            Kind::Value(value) if !matches!(value, Value::Unknown(_)) => Some(value),
            _ => None,
        }
    }

    pub(super) fn id(&self) -> Option<Id> {
        match self.kind {
            Kind::Object(id) => Some(id),
            _ => None,
        }
    }
}

pub(super) fn missing(span: &Span) -> Missing {
    const QUOTED: usize = 60;
    let code: String = span.text().chars().take_while(|c| !"\r\n".contains(*c)).take(QUOTED).collect();
    let more = if code.len() < span.text().len() { "..." } else { "" };
    let what = format!("`{code}{more}` in {}, which only Python can work out", span.source().name());
    Missing::new(what, "a literal value")
}

impl Object {
    /// An object without members.
    pub fn new(callee: &str, span: &Span, open: bool) -> Self {
        Self { callee: callee.to_owned(), span: span.clone(), items: vec![], fields: vec![], open }
    }

    /// An object of which nothing is known, because of this code.
    pub(super) fn unknown(cause: &Span) -> Self {
        Self::new("", cause, true)
    }

    pub(super) fn is_container(&self) -> bool {
        matches!(self.callee.as_str(), "list" | "dict")
    }

    /// Whether its callee is named like a class.
    pub(super) fn is_instance(&self) -> bool {
        self.callee.rsplit('.').next().is_some_and(|name| name.starts_with(char::is_uppercase))
    }

    /// What was last given to this keyword or attribute.
    pub fn field(&self, name: &str) -> Option<&Slot> {
        self.fields.iter().rfind(|(held, _)| held == name).map(|(_, slot)| slot)
    }

    /// The argument at `position`, or else the one called `name`.
    pub fn argument(&self, position: usize, name: &str) -> Option<&Slot> {
        self.items.get(position).or(self.field(name))
    }

    /// Whether the last parts of its callee are `name`.
    pub fn is(&self, name: &str) -> bool {
        self.callee.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }

    /// Why what it does not list is unknown.
    pub fn missing(&self) -> Missing {
        missing(&self.span)
    }
}
