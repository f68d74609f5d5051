//! What expressions evaluate to.

use std::ops::Range;

use pipeplan_diagnostics::{Entry, Missing, Refusal, Span, Value};

use super::{Evaluator, Frame, Target};

/// The place of an object in [`Evaluator::objects`].
pub type Id = usize;

/// A value, and the assignment that first gave it a name.
#[derive(Clone)]
pub struct Held {
    pub kind: Kind,
    pub(super) assigned: Option<Span>,
}

#[derive(Clone)]
pub enum Kind {
    /// A scalar, or an unknown.
    Value(Value),
    Object(Id),
    Function(Function),
    /// A dotted name from outside the files that are read.
    Foreign(String),
}

/// A function that one of the files defines.
#[derive(Clone)]
pub struct Function {
    pub(super) frame: Frame,
    pub(super) bytes: Range<usize>,
}

impl Function {
    pub fn span(&self) -> Span {
        self.frame.module.source.span(self.bytes.clone())
    }
}

/// A list, a dictionary, or the result of a foreign call.
#[derive(Clone)]
pub struct Object {
    /// The dotted name that was called, `list`, `dict`, or the name of the attribute that it stands for.
    pub callee: String,
    pub span: Span,
    /// Positional arguments, or items.
    pub items: Vec<Slot>,
    /// Keyword arguments and attributes.
    pub fields: Vec<(String, Slot)>,
    /// Whether it may hold more than is listed. A class keeps its defaults; a function can return anything.
    pub open: bool,
}

#[derive(Clone)]
pub struct Slot {
    pub held: Held,
    pub span: Span,
    pub written: Written,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Written {
    Argument,
    Assignment,
    /// Only read: `a.b.c = 1` makes `b`.
    Never,
}

impl Held {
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

    pub fn id(&self) -> Option<Id> {
        match self.kind {
            Kind::Object(id) => Some(id),
            _ => None,
        }
    }
}

fn missing(span: &Span) -> Missing {
    const QUOTED: usize = 60;
    let code: String = span.text().chars().take_while(|c| !"\r\n".contains(*c)).take(QUOTED).collect();
    let more = if code.len() < span.text().len() { "..." } else { "" };
    let what = format!("`{code}{more}` in {}, which only Python can work out", span.source().name());
    Missing::new(what, "a literal value")
}

impl Object {
    pub fn new(callee: &str, span: &Span, open: bool) -> Self {
        Self { callee: callee.to_owned(), span: span.clone(), items: vec![], fields: vec![], open }
    }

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

impl Evaluator<'_> {
    pub(super) fn make(&mut self, object: Object) -> Held {
        self.objects.push(object);
        Held::of(Kind::Object(self.objects.len() - 1))
    }

    pub fn object(&self, held: &Held) -> Option<&Object> {
        Some(&self.objects[held.id()?])
    }

    pub(super) fn set_field(&mut self, id: Id, name: &str, held: Held, span: &Span) {
        self.journal.push(Target::Field(id, name.to_owned()));
        let slot = Slot { held, span: span.clone(), written: Written::Assignment };
        self.objects[id].fields.push((name.to_owned(), slot));
    }

    /// Forgets what was assigned since the journal had this length, because `cause` may or may not have run.
    pub(super) fn forget_since(&mut self, length: usize, cause: &Span) -> Result<(), Refusal> {
        let targets = self.journal[length..].to_vec();
        self.spend(targets.len(), cause)?;
        for target in targets {
            match target {
                Target::Variable(scope, name) => {
                    drop(self.scopes[scope].variables.insert(name, Held::unknown(cause)))
                }
                Target::Field(id, name) if name.is_empty() => self.objects[id] = Object::new("", cause, true),
                Target::Field(id, name) => {
                    let slot = Slot {
                        held: Held::unknown(cause),
                        span: cause.clone(),
                        written: Written::Assignment,
                    };
                    self.objects[id].fields.push((name, slot));
                }
            }
        }
        Ok(())
    }

    /// A copy of an object and of all the objects that it holds.
    pub(super) fn deep_copy(&mut self, held: &Held, span: &Span) -> Result<Held, Refusal> {
        let Some(mut object) = self.object(held).cloned() else { return Ok(held.clone()) };
        self.spend(object.items.len() + object.fields.len(), span)?;
        for slot in object.items.iter_mut().chain(object.fields.iter_mut().map(|(_, slot)| slot)) {
            slot.held = self.nested(span, |this| this.deep_copy(&slot.held, span))?;
        }
        Ok(self.make(object))
    }

    /// A scalar, or lists of them two levels deep. Anything else is unknown.
    pub fn value_of(&self, slot: &Slot) -> Value {
        const MOST_ITEMS: usize = 4096;
        let list = |slot: &Slot| self.object(&slot.held).filter(|list| list.callee == "list" && !list.open);
        let scalar = |slot: &Slot| match &slot.held.kind {
            Kind::Value(value) => value.clone(),
            _ => Value::Unknown(missing(&slot.span)),
        };
        let inner = |slot: &Slot| {
            list(slot)
                .map_or_else(|| scalar(slot), |list| Value::List(list.items.iter().map(scalar).collect()))
        };
        let size = |outer: &Object| {
            outer.items.iter().map(|item| list(item).map_or(1, |list| list.items.len() + 1)).sum::<usize>()
        };
        match list(slot).filter(|outer| size(outer) <= MOST_ITEMS) {
            Some(outer) => Value::List(outer.items.iter().map(inner).collect()),
            None => scalar(slot),
        }
    }

    /// The slot as an entry, which points at where it is written and where its value was assigned.
    pub fn entry(&self, key: impl Into<String>, slot: &Slot) -> Entry {
        let mut entry = Entry::new(key, self.value_of(slot)).at(slot.span.clone());
        entry.assigned = slot.held.assigned.clone().filter(|assigned| *assigned != slot.span);
        entry
    }
}
