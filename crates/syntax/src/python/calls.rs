//! Calls: the files' own functions are followed, a few of Python's are known, and the rest are recorded.

use pipeplan_diagnostics::{Refusal, Value};
use ruff_python_ast::{Expr, ExprCall, ParameterWithDefault, Parameters};

use super::state::{Evaluator, Target};
use super::statements::Flow;
use super::values::{Frame, Function, Held, Id, Kind, Object, Slot};

/// Functions that are called for an effect, and leave their arguments as they are.
const HARMLESS: [&str; 7] = ["print", "pprint", "debug", "info", "warning", "validate", "init"];

impl Evaluator<'_> {
    /// A call whose result is `discarded` is there for its effect, which may be on its arguments.
    pub(super) fn call(&mut self, frame: &Frame, node: &ExprCall, discarded: bool) -> Result<Held, Refusal> {
        let span = frame.span(node);
        let (name, owner, callee) = match &*node.func {
            Expr::Attribute(method) => match self.expression(frame, &method.value)? {
                Held { kind: Kind::Object(id), .. } => (method.attr.as_str(), Some(id), None),
                owner => (method.attr.as_str(), None, self.attribute(&owner, &method.attr, &span)?),
            },
            function => ("", None, Some(self.expression(frame, function)?)),
        };
        let mut call = Object::new(name, &span, false);
        self.add_items(frame, &node.arguments.args, &mut call)?;
        for keyword in &node.arguments.keywords {
            match &keyword.arg {
                Some(name) => {
                    call.fields.push((name.to_string(), self.slot(frame, &keyword.value, keyword)?))
                }
                None => self.spread(frame, &keyword.value, keyword, &mut call)?,
            }
        }
        match callee.map(|callee| callee.kind) {
            Some(Kind::Function(function)) => return self.enter(&function, &call),
            Some(Kind::Foreign(name)) => call.callee = name,
            _ => {}
        }
        if let Some(id) = owner.filter(|_| discarded) {
            self.change_container(id, &call);
        } else if let Some(held) = self.builtin(&call)? {
            return Ok(held);
        }
        if discarded && !HARMLESS.iter().any(|name| call.is(name)) && !call.is("append") {
            let arguments = call.items.iter().chain(call.fields.iter().map(|(_, slot)| slot));
            for id in arguments.filter_map(|slot| slot.held.id()) {
                self.objects[id] = Object::unknown(&span);
            }
        }
        let is_display = call.callee == "dict" && call.items.is_empty();
        call.open |= !call.is_instance() && !is_display && !call.is("init");
        Ok(self.make(call))
    }

    fn change_container(&mut self, id: Id, call: &Object) {
        let object = &mut self.objects[id];
        match (object.callee.as_str(), call.callee.as_str()) {
            ("list", "append") => object.items.extend(call.items.iter().cloned()),
            ("list" | "dict", _) => *object = Object::unknown(&call.span),
            _ => return,
        }
        self.journal.push(Target::Contents(id));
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
                let mut copy = self.object(first).cloned().unwrap_or_else(|| Object::unknown(&call.span));
                self.spend(copy.items.len() + copy.fields.len(), &call.span)?;
                copy.fields.extend(call.fields.iter().cloned());
                copy.open |= call.open;
                Some(self.make(copy))
            }
            _ if call.is("copy.deepcopy") || self.library.copiers.iter().any(|name| call.is(name)) => {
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
        let Function { frame: outer, definition } = function;
        let identity = (outer.scope, function.span().bytes());
        if self.active.contains(&identity) {
            return Ok(Held::unknown(&call.span));
        }
        let frame = Frame { scope: self.new_scope(Some(outer.scope)), ..outer.clone() };
        self.active.push(identity);
        self.pass_arguments(&frame, &definition.parameters, call)?;
        let flow = self.nested(&call.span, |this| this.block(&frame, &definition.body))?;
        self.active.pop();
        Ok(match flow {
            Flow::Return(held) => held,
            Flow::Next => Held::value(Value::Null),
            Flow::MayReturn | Flow::Leave => self.make(Object::unknown(&call.span)),
        })
    }

    fn pass_arguments(
        &mut self,
        frame: &Frame,
        parameters: &Parameters,
        call: &Object,
    ) -> Result<(), Refusal> {
        self.spend(parameters.len() * (1 + call.fields.len() / 16), &call.span)?;
        let (mut items, mut fields) = (call.items.iter(), call.fields.clone());
        let positional = parameters.posonlyargs.len() + parameters.args.len();
        for (position, parameter) in parameters.iter_non_variadic_params().enumerate() {
            let name = parameter.name().as_str();
            let item = if position < positional { items.next() } else { None };
            let held = self.argument(frame, parameter, item.or(call.field(name)), call.open)?;
            self.bind(frame.scope, name, held);
            fields.retain(|(held, _)| held != name);
        }
        let list = Object { items: items.cloned().collect(), ..Object::new("list", &call.span, call.open) };
        let dict = Object { fields, ..Object::new("dict", &call.span, call.open) };
        for (parameter, rest) in [(&parameters.vararg, list), (&parameters.kwarg, dict)] {
            let Some(parameter) = parameter else { continue };
            let held = self.make(rest);
            self.bind(frame.scope, &parameter.name, held);
        }
        Ok(())
    }

    /// The value of a parameter. A call that is `open` may have replaced its default.
    fn argument(
        &mut self,
        frame: &Frame,
        parameter: &ParameterWithDefault,
        given: Option<&Slot>,
        open: bool,
    ) -> Result<Held, Refusal> {
        let span = given.map_or_else(|| frame.span(parameter), |slot| slot.span.clone());
        let mut held = match (given, &parameter.default) {
            (Some(slot), _) => slot.held.clone(),
            (None, Some(default)) if !open => self.expression(frame, default)?,
            (None, _) => Held::unknown(&span),
        };
        held.assigned.get_or_insert(span);
        Ok(held)
    }
}
