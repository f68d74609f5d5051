//! Calls: the files' own functions are followed, a few of Python's are known, and the rest are recorded.

use pipeplan_diagnostics::{Refusal, Value};
use tree_sitter::Node;

use super::statements::Flow;
use super::syntax::parts;
use super::{Evaluator, Frame, Function, Held, Id, Kind, Object, Target};

/// Functions that are called for an effect, and leave their arguments as they are.
const HARMLESS: [&str; 7] = ["print", "pprint", "debug", "info", "warning", "validate", "init"];

pub(super) fn is_class(callee: &str) -> bool {
    callee.rsplit('.').next().is_some_and(|name| name.starts_with(char::is_uppercase))
}

impl Evaluator<'_> {
    /// A call whose result is `discarded` is there for its effect, which may be on its arguments.
    pub(super) fn call(&mut self, frame: &Frame, node: Node<'_>, discarded: bool) -> Result<Held, Refusal> {
        let span = frame.span(node);
        let method = node.child_by_field_name("function").filter(|callee| callee.kind() == "attribute");
        let owner = method.map(|method| self.child(frame, method, "object")).transpose()?;
        let name = method
            .and_then(|method| method.child_by_field_name("attribute"))
            .map_or("", |name| frame.text(name));
        let callee = match &owner {
            Some(owner) if owner.id().is_none() => self.attribute(owner, name, &span)?,
            Some(_) => None,
            None => Some(self.child(frame, node, "function")?),
        };
        let mut call = Object::new(name, &span, false);
        match node.child_by_field_name("arguments").filter(|arguments| arguments.kind() == "argument_list") {
            Some(arguments) => self.gather(frame, arguments, &mut call)?,
            None => call.open = true,
        }
        match callee.map(|callee| callee.kind) {
            Some(Kind::Function(function)) => return self.enter(&function, &call),
            Some(Kind::Foreign(name)) => call.callee = name,
            _ => {}
        }
        if let Some(id) = owner.and_then(|owner| owner.id()).filter(|_| discarded) {
            self.change_container(id, &call);
        } else if let Some(held) = self.builtin(&call)? {
            return Ok(held);
        }
        if discarded && !HARMLESS.iter().any(|name| call.is(name)) && !call.is("append") {
            for id in call
                .items
                .iter()
                .chain(call.fields.iter().map(|(_, slot)| slot))
                .filter_map(|slot| slot.held.id())
            {
                self.objects[id] = Object::new("", &span, true);
            }
        }
        call.open |= !is_class(&call.callee) && call.callee != "dict" && !call.is("init");
        Ok(self.make(call))
    }

    fn change_container(&mut self, id: Id, call: &Object) {
        let object = &mut self.objects[id];
        match (object.callee.as_str(), call.callee.as_str()) {
            ("list", "append") => object.items.extend(call.items.iter().cloned()),
            ("list" | "dict", _) => *object = Object::new("", &call.span, true),
            _ => return,
        }
        self.journal.push(Target::Field(id, String::new()));
    }

    fn builtin(&mut self, call: &Object) -> Result<Option<Held>, Refusal> {
        let Some(first) = call.items.first().map(|first| &first.held) else { return Ok(None) };
        let numbers =
            || call.items.iter().map(|item| item.held.known()?.to::<i64>()).collect::<Option<Vec<_>>>();
        Ok(match call.callee.as_str() {
            "int" if matches!(first.kind, Kind::Value(Value::Unknown(_))) => Some(first.clone()),
            "int" => {
                let number = first.known().and_then(|value| match value {
                    Value::Float(number) => Value::Float(number.trunc()).to::<i64>(),
                    other => other.to(),
                });
                number.map(|number| Held { kind: Kind::Value(number.into()), ..first.clone() })
            }
            "min" => numbers().and_then(|numbers| numbers.into_iter().min()).map(Held::value),
            "max" => numbers().and_then(|numbers| numbers.into_iter().max()).map(Held::value),
            "os.getenv" | "os.environ.get" => first.known().and_then(|name| {
                // Without the script that starts it, nothing says that the variable is unset.
                let default = call.argument(1, "default").filter(|_| self.environment.is_some());
                self.exported(name).or(default.map(|default| default.held.clone()))
            }),
            "typing.cast" => call.items.get(1).map(|value| value.held.clone()),
            "dataclasses.replace" | "copy.copy" => {
                let mut copy =
                    self.object(first).cloned().unwrap_or_else(|| Object::new("", &call.span, true));
                self.spend(copy.items.len() + copy.fields.len(), &call.span)?;
                copy.fields.extend(call.fields.iter().cloned());
                copy.open |= call.open;
                Some(self.make(copy))
            }
            // torchtitan's return a copy in which only the kernels differ.
            _ if ["copy.deepcopy", "apply_transforms", "to_graph_trainer_config"]
                .iter()
                .any(|name| call.is(name)) =>
            {
                Some(self.deep_copy(first, &call.span)?)
            }
            _ => None,
        })
    }

    /// Follows a function without arguments. Those that it needs are unknown.
    pub fn follow(&mut self, function: &Function) -> Result<Held, Refusal> {
        self.enter(function, &Object::new("", &function.span(), false))
    }

    fn enter(&mut self, function: &Function, call: &Object) -> Result<Held, Refusal> {
        let (outer, bytes) = (&function.frame, &function.bytes);
        let node = outer.module.root().descendant_for_byte_range(bytes.start, bytes.end);
        let field = |name| node.and_then(|node| node.child_by_field_name(name));
        let recursive =
            self.active.iter().any(|active| active.bytes == *bytes && active.frame.scope == outer.scope);
        let (Some(parameters), Some(body), false) = (field("parameters"), field("body"), recursive) else {
            return Ok(Held::unknown(&call.span));
        };
        let frame = Frame { module: outer.module.clone(), scope: self.new_scope(Some(outer.scope)) };
        self.active.push(function.clone());
        self.pass_arguments(&frame, parameters, call)?;
        let flow = self.nested(&call.span, |this| this.block(&frame, body))?;
        self.active.pop();
        Ok(match flow {
            Flow::Return(held) => held,
            Flow::Next => Held::value(Value::Null),
            Flow::MayReturn | Flow::Leave => self.make(Object::new("", &call.span, true)),
        })
    }

    fn pass_arguments(&mut self, frame: &Frame, parameters: Node<'_>, call: &Object) -> Result<(), Refusal> {
        let mut rest = call.clone();
        rest.items.reverse();
        self.spend(parameters.named_child_count() * (1 + call.fields.len() / 16), &call.span)?;
        for parameter in parts(parameters) {
            let annotated =
                parts(parameter).into_iter().next().filter(|_| parameter.kind() == "typed_parameter");
            let pattern = parameter.child_by_field_name("name").or(annotated).unwrap_or(parameter);
            let name = frame.text(pattern).trim_start_matches('*');
            let held = match pattern.kind() {
                "list_splat_pattern" => {
                    let items = rest.items.drain(..).rev().collect();
                    self.make(Object { items, ..Object::new("list", &call.span, call.open) })
                }
                "dictionary_splat_pattern" => {
                    let fields = std::mem::take(&mut rest.fields);
                    self.make(Object { fields, ..Object::new("dict", &call.span, call.open) })
                }
                "identifier" => {
                    let given = rest.items.pop().or(rest.field(name).cloned());
                    rest.fields.retain(|(held, _)| held != name);
                    let (mut held, span) = match (given, parameter.child_by_field_name("value")) {
                        (Some(slot), _) => (slot.held, slot.span),
                        (None, Some(default)) if !call.open => {
                            (self.expression(frame, default)?, frame.span(parameter))
                        }
                        (None, _) => (frame.unknown(parameter), frame.span(parameter)),
                    };
                    held.assigned.get_or_insert(span);
                    held
                }
                _ => continue,
            };
            self.bind(frame.scope, name, held);
        }
        Ok(())
    }
}
