//! Names, literals, containers and attributes.

use pipeplan_diagnostics::{Refusal, Span, Value};
use ruff_python_ast::{
    ConversionFlag, Expr, ExprDict, ExprFString, ExprList, ExprSubscript, ExprTuple, FStringPart,
    InterpolatedStringElement as Piece, Number,
};
use ruff_text_size::Ranged;

use super::state::Evaluator;
use super::values::{Frame, Held, Kind, LONGEST_TEXT, Object, Slot, Written};

impl Evaluator<'_> {
    pub(super) fn expression(&mut self, frame: &Frame, node: &Expr) -> Result<Held, Refusal> {
        let span = frame.span(node);
        let held = self.nested(&span, |this| this.evaluate(frame, node, &span))?;
        Ok(held.unwrap_or_else(|| Held::unknown(&span)))
    }

    fn evaluate(&mut self, frame: &Frame, node: &Expr, span: &Span) -> Result<Option<Held>, Refusal> {
        let text = |text: &str| (text.len() <= LONGEST_TEXT).then(|| Held::value(text));
        Ok(match node {
            Expr::Name(name) => {
                let held = self.lookup(frame.scope, &name.id).cloned();
                Some(held.unwrap_or_else(|| Held::of(Kind::Foreign(name.id.to_string()))))
            }
            Expr::NumberLiteral(number) => match &number.value {
                Number::Int(whole) => whole.as_i64().map(Held::value),
                Number::Float(number) => Some(Held::value(*number)),
                Number::Complex { .. } => None,
            },
            Expr::BooleanLiteral(truth) => Some(Held::value(truth.value)),
            Expr::NoneLiteral(_) => Some(Held::value(Value::Null)),
            Expr::StringLiteral(string) => text(string.value.to_str()),
            Expr::FString(string) => self.format(frame, string)?.as_deref().and_then(text),
            Expr::List(ExprList { elts, .. }) | Expr::Tuple(ExprTuple { elts, .. }) => {
                let mut list = Object::new("list", span, false);
                self.add_items(frame, elts, &mut list)?;
                Some(self.make(list))
            }
            Expr::Dict(dict) => Some(self.dictionary(frame, dict)?),
            Expr::Attribute(it) => {
                let owner = self.expression(frame, &it.value)?;
                self.attribute(&owner, &it.attr, span)?
            }
            Expr::Subscript(it) => self.subscript(frame, it)?,
            Expr::Call(call) => Some(self.call(frame, call, false)?),
            Expr::Named(it) => {
                let held = self.expression(frame, &it.value)?;
                self.assign(frame, &it.target, held.clone(), span)?;
                Some(held)
            }
            _ => self.operation(frame, node)?,
        })
    }

    /// A value as a member of a display or an argument of a call, which is written at `whole`.
    pub(super) fn slot(&mut self, frame: &Frame, value: &Expr, whole: impl Ranged) -> Result<Slot, Refusal> {
        Ok(Slot { held: self.expression(frame, value)?, span: frame.span(whole), written: Written::Argument })
    }

    pub(super) fn add_items(
        &mut self,
        frame: &Frame,
        items: &[Expr],
        object: &mut Object,
    ) -> Result<(), Refusal> {
        for item in items {
            match item {
                Expr::Starred(starred) => self.spread(frame, &starred.value, item, object)?,
                _ => object.items.push(self.slot(frame, item, item)?),
            }
        }
        Ok(())
    }

    /// Adds the members of `*value` or `**value` to an object.
    pub(super) fn spread(
        &mut self,
        frame: &Frame,
        value: &Expr,
        whole: impl Ranged,
        object: &mut Object,
    ) -> Result<(), Refusal> {
        let held = self.expression(frame, value)?;
        let members = self.object(&held).filter(|members| members.is_container());
        object.open |= members.is_none_or(|members| members.open);
        let Some(Object { items, fields, .. }) = members else { return Ok(()) };
        object.items.extend_from_slice(items);
        object.fields.extend_from_slice(fields);
        self.spend(items.len() + fields.len(), &frame.span(whole))
    }

    fn dictionary(&mut self, frame: &Frame, dict: &ExprDict) -> Result<Held, Refusal> {
        let mut object = Object::new("dict", &frame.span(dict), false);
        for item in dict {
            let Some(key) = &item.key else {
                self.spread(frame, &item.value, item, &mut object)?;
                continue;
            };
            let (key, value) = (self.expression(frame, key)?, self.slot(frame, &item.value, item)?);
            match key.known() {
                Some(key) => object.fields.push((key.to_string(), value)),
                None => {
                    object.open = true;
                    object.items.push(value);
                }
            }
        }
        Ok(self.make(object))
    }

    pub(super) fn attribute(
        &mut self,
        owner: &Held,
        name: &str,
        span: &Span,
    ) -> Result<Option<Held>, Refusal> {
        let id = match &owner.kind {
            Kind::Foreign(path) => {
                self.spend(path.len() / 64, span)?;
                return Ok(Some(Held::of(Kind::Foreign(format!("{path}.{name}")))));
            }
            Kind::Object(id) => *id,
            _ => return Ok(None),
        };
        self.spend(self.objects[id].fields.len() / 64, span)?;
        let object = &self.objects[id];
        if let Some(slot) = object.field(name) {
            return Ok(Some(slot.held.clone()));
        }
        if let Some(value) = (self.library.default_of)(self, object, name) {
            return Ok(Some(Held::value(value)));
        }
        let cause = if object.open { object.span.clone() } else { span.clone() };
        let held = self.make(Object::new(name, &cause, object.open));
        let slot = Slot { held: held.clone(), span: span.clone(), written: Written::Never };
        self.objects[id].fields.push((name.to_owned(), slot));
        Ok(Some(held))
    }

    fn subscript(&mut self, frame: &Frame, node: &ExprSubscript) -> Result<Option<Held>, Refusal> {
        let (owner, index) = (self.expression(frame, &node.value)?, self.expression(frame, &node.slice)?);
        let slot = match (&owner.kind, self.items(&owner), index.known()) {
            (Kind::Foreign(path), _, Some(name)) if path == "os.environ" => return Ok(self.exported(name)),
            (_, Some(items), Some(&Value::Int(index))) => {
                let index = if index < 0 { index + items.len() as i64 } else { index };
                usize::try_from(index).ok().and_then(|index| items.get(index))
            }
            (_, _, Some(key)) => self
                .object(&owner)
                .filter(|dict| dict.callee == "dict")
                .and_then(|dict| dict.field(&key.to_string())),
            _ => None,
        };
        Ok(slot.map(|slot| slot.held.clone()))
    }

    /// An environment variable, if the launch script exports it.
    pub(super) fn exported(&self, name: &Value) -> Option<Held> {
        let entry = self.environment?.get(&name.to_string())?;
        Some(Held {
            kind: Kind::Value(entry.value.clone()),
            assigned: entry.assigned.clone().or(entry.span.clone()),
        })
    }

    /// The text of an f-string whose replacement fields are plain and known.
    fn format(&mut self, frame: &Frame, string: &ExprFString) -> Result<Option<String>, Refusal> {
        self.spend(string.range.len().to_usize() / 64, &frame.span(string))?;
        let mut text = String::new();
        for part in &string.value {
            let pieces: &[Piece] = match part {
                FStringPart::FString(part) => &part.elements,
                FStringPart::Literal(plain) => {
                    text += plain.as_str();
                    &[]
                }
            };
            for piece in pieces {
                let piece = match piece {
                    Piece::Literal(plain) => Some(plain.value.to_string()),
                    Piece::Interpolation(field) => {
                        let is_plain = field.conversion == ConversionFlag::None
                            && field.format_spec.is_none()
                            && field.debug_text.is_none();
                        self.expression(frame, &field.expression)?
                            .known()
                            .filter(|_| is_plain)
                            .and_then(Value::to)
                    }
                };
                let Some(piece) = piece.filter(|_| text.len() <= LONGEST_TEXT) else { return Ok(None) };
                text += &piece;
            }
        }
        Ok(Some(text))
    }
}
