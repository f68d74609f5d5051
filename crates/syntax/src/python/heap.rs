//! Makes, changes, copies and reads the objects.

use pipeplan_diagnostics::{Entry, Refusal, Span, Value};

use super::state::{Evaluator, Target};
use super::values::{Held, Id, Kind, Object, Slot, Written, missing};

impl Evaluator<'_> {
    pub(super) fn make(&mut self, object: Object) -> Held {
        self.objects.push(object);
        Held::of(Kind::Object(self.objects.len() - 1))
    }

    /// The object, if the value is one.
    pub fn object(&self, held: &Held) -> Option<&Object> {
        Some(&self.objects[held.id()?])
    }

    /// The items of a list that holds no others.
    pub(super) fn items(&self, held: &Held) -> Option<&[Slot]> {
        self.object(held).filter(|list| list.callee == "list" && !list.open).map(|list| &list.items[..])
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
                Target::Contents(id) => self.objects[id] = Object::unknown(cause),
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
        let scalar = |slot: &Slot| match &slot.held.kind {
            Kind::Value(value) => value.clone(),
            _ => Value::Unknown(missing(&slot.span)),
        };
        let inner = |slot: &Slot| match self.items(&slot.held) {
            Some(items) => Value::List(items.iter().map(scalar).collect()),
            None => scalar(slot),
        };
        let size = |item: &Slot| 1 + self.items(&item.held).map_or(0, <[Slot]>::len);
        match self.items(&slot.held).filter(|items| items.iter().map(size).sum::<usize>() <= MOST_ITEMS) {
            Some(items) => Value::List(items.iter().map(inner).collect()),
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
