//! Names, literals, containers and attributes.

use pipeplan_diagnostics::{Refusal, Span, Value};
use tree_sitter::Node;

use super::syntax::parts;
use super::{Evaluator, Frame, Held, Kind, Object, Slot, Written};

impl Evaluator<'_> {
    pub(super) fn expression(&mut self, frame: &Frame, node: Node<'_>) -> Result<Held, Refusal> {
        let held = self.nested(&frame.span(node), |this| this.evaluate(frame, node))?;
        Ok(held.unwrap_or_else(|| frame.unknown(node)))
    }

    /// The value of the child that the grammar calls `name`.
    pub(super) fn child(&mut self, frame: &Frame, node: Node<'_>, name: &str) -> Result<Held, Refusal> {
        node.child_by_field_name(name)
            .map_or_else(|| Ok(frame.unknown(node)), |child| self.expression(frame, child))
    }

    fn evaluate(&mut self, frame: &Frame, node: Node<'_>) -> Result<Option<Held>, Refusal> {
        let text = frame.text(node);
        Ok(match node.kind() {
            "identifier" => Some(
                self.lookup(frame.scope, text).cloned().unwrap_or(Held::of(Kind::Foreign(text.to_owned()))),
            ),
            "integer" => integer(&text.replace('_', "")).map(Held::value),
            "float" => text.replace('_', "").parse::<f64>().ok().map(Held::value),
            "true" | "false" => Some(Held::value(node.kind() == "true")),
            "none" => Some(Held::value(Value::Null)),
            "string" | "concatenated_string" => self.string(frame, node)?.map(Held::value),
            "parenthesized_expression" | "expression_statement"
                if parts(node).len() == 1 && !text.ends_with(',') =>
            {
                Some(self.expression(frame, parts(node)[0])?)
            }
            "list" | "tuple" | "expression_list" | "expression_statement" => {
                Some(self.container(frame, node, "list")?)
            }
            "dictionary" => Some(self.container(frame, node, "dict")?),
            "attribute" => {
                let owner = self.child(frame, node, "object")?;
                let name = node.child_by_field_name("attribute").map_or("", |name| frame.text(name));
                self.attribute(&owner, name, &frame.span(node))?
            }
            "subscript" => self.subscript(frame, node)?,
            "call" => Some(self.call(frame, node, false)?),
            "assignment" | "augmented_assignment" => self.assignment(frame, node)?,
            _ => self.operation(frame, node)?,
        })
    }

    fn assignment(&mut self, frame: &Frame, node: Node<'_>) -> Result<Option<Held>, Refusal> {
        let (Some(left), Some(right)) = (node.child_by_field_name("left"), node.child_by_field_name("right"))
        else {
            return Ok(None);
        };
        let held = match node.kind() {
            "assignment" => self.expression(frame, right)?,
            _ => self.binary(frame, node)?.unwrap_or_else(|| frame.unknown(node)),
        };
        self.assign(frame, left, held.clone(), &frame.span(node))?;
        Ok(Some(held))
    }

    fn container(&mut self, frame: &Frame, node: Node<'_>, kind: &str) -> Result<Held, Refusal> {
        let mut object = Object::new(kind, &frame.span(node), false);
        self.gather(frame, node, &mut object)?;
        Ok(self.make(object))
    }

    /// Adds the members of a display, or the arguments of a call, to an object.
    pub(super) fn gather(
        &mut self,
        frame: &Frame,
        node: Node<'_>,
        object: &mut Object,
    ) -> Result<(), Refusal> {
        for part in parts(node) {
            let span = frame.span(part);
            let slot = |held| Slot { held, span: span.clone(), written: Written::Argument };
            match part.kind() {
                "keyword_argument" => {
                    let name = part.child_by_field_name("name").map_or("", |name| frame.text(name));
                    object.fields.push((name.to_owned(), slot(self.child(frame, part, "value")?)));
                }
                "pair" => {
                    let (key, value) =
                        (self.child(frame, part, "key")?, slot(self.child(frame, part, "value")?));
                    match key.known() {
                        Some(key) => object.fields.push((key.to_string(), value)),
                        None => {
                            object.open = true;
                            object.items.push(value);
                        }
                    }
                }
                "list_splat" | "dictionary_splat" => {
                    let inner = parts(part).pop().map(|inner| self.expression(frame, inner)).transpose()?;
                    let spread = inner.and_then(|inner| self.object(&inner).cloned());
                    let spread = spread.filter(|spread| spread.callee == "list" || spread.callee == "dict");
                    let spread = spread.unwrap_or_else(|| Object::new("", &span, true));
                    self.spend(spread.items.len() + spread.fields.len(), &span)?;
                    object.open |= spread.open;
                    object.items.extend(spread.items);
                    object.fields.extend(spread.fields);
                }
                _ => object.items.push(slot(self.expression(frame, part)?)),
            }
        }
        Ok(())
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
        if let Some(value) = (self.defaults)(self, object, name) {
            return Ok(Some(Held::value(value)));
        }
        let cause = if object.open { object.span.clone() } else { span.clone() };
        let held = self.make(Object::new(name, &cause, object.open));
        let slot = Slot { held: held.clone(), span: span.clone(), written: Written::Never };
        self.objects[id].fields.push((name.to_owned(), slot));
        Ok(Some(held))
    }

    fn subscript(&mut self, frame: &Frame, node: Node<'_>) -> Result<Option<Held>, Refusal> {
        let (owner, index) = (self.child(frame, node, "value")?, self.child(frame, node, "subscript")?);
        let slot = match (&owner.kind, self.object(&owner), index.known()) {
            (Kind::Foreign(path), _, Some(name)) if path == "os.environ" => return Ok(self.exported(name)),
            (_, Some(list), Some(&Value::Int(index))) if list.callee == "list" && !list.open => {
                let index = if index < 0 { index + list.items.len() as i64 } else { index };
                usize::try_from(index).ok().and_then(|index| list.items.get(index))
            }
            (_, Some(dict), Some(key)) if dict.callee == "dict" => dict.field(&key.to_string()),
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

    /// The text of a string whose replacement fields are plain and known. No setting holds an escape.
    fn string(&mut self, frame: &Frame, node: Node<'_>) -> Result<Option<String>, Refusal> {
        let mut text = String::new();
        for part in parts(node) {
            let piece = match (part.kind(), &parts(part)[..]) {
                ("string_content", _) => Some(frame.text(part).to_owned()),
                ("string", _) => self.string(frame, part)?,
                ("interpolation", &[inner]) => self.expression(frame, inner)?.known().and_then(Value::to),
                ("interpolation", _) => None,
                _ => continue,
            };
            let Some(piece) = piece else { return Ok(None) };
            self.spend(piece.len() / 64, &frame.span(node))?;
            text += &piece;
        }
        // Values are copied freely, and anything this long is prose.
        Ok((text.len() <= super::operators::LONGEST_TEXT).then_some(text))
    }
}

fn integer(text: &str) -> Option<i64> {
    let lower = text.to_ascii_lowercase();
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((lower.strip_prefix(prefix)?, radix)));
    let (digits, radix) = prefixed.unwrap_or((&lower, 10));
    i64::from_str_radix(digits, radix).ok()
}
