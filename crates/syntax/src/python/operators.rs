//! Arithmetic, comparisons and truth.

use pipeplan_diagnostics::{Refusal, Value};
use tree_sitter::Node;

use super::syntax::parts;
use super::{Evaluator, Frame, Held, Kind, Object};

pub(super) const LONGEST_TEXT: usize = 1024;

impl Evaluator<'_> {
    pub(super) fn operation(&mut self, frame: &Frame, node: Node<'_>) -> Result<Option<Held>, Refusal> {
        let operator = node.child_by_field_name("operator").map_or("", |operator| operator.kind());
        Ok(match (node.kind(), &parts(node)[..]) {
            ("binary_operator", _) => self.binary(frame, node)?,
            ("unary_operator", &[operand]) => {
                let operand = self.expression(frame, operand)?;
                operand
                    .known()
                    .and_then(|operand| arithmetic(&Value::Int(0), operator, operand))
                    .map(Held::value)
            }
            ("not_operator", &[operand]) => {
                let operand = self.expression(frame, operand)?;
                self.truth(&operand).map(|truth| Held::value(!truth))
            }
            ("boolean_operator", &[left, right]) => {
                let left = self.expression(frame, left)?;
                match self.truth(&left) {
                    Some(truth) if truth == (operator == "or") => Some(left),
                    Some(_) => Some(self.expression(frame, right)?),
                    None => None,
                }
            }
            ("conditional_expression", &[then, condition, otherwise]) => {
                let condition = self.expression(frame, condition)?;
                let chosen = self.truth(&condition).map(|truth| if truth { then } else { otherwise });
                chosen.map(|chosen| self.expression(frame, chosen)).transpose()?
            }
            ("comparison_operator", &[left, right]) => {
                let operator = node.child_by_field_name("operators").map_or("", |operator| operator.kind());
                let (left, right) = (self.expression(frame, left)?, self.expression(frame, right)?);
                self.compare(&left, operator, &right).map(Held::value)
            }
            _ => None,
        })
    }

    /// `a + b`, or the value that `a += b` assigns.
    pub(super) fn binary(&mut self, frame: &Frame, node: Node<'_>) -> Result<Option<Held>, Refusal> {
        let (left, right) = (self.child(frame, node, "left")?, self.child(frame, node, "right")?);
        let operator =
            node.child_by_field_name("operator").map_or("", |operator| operator.kind()).trim_end_matches('=');
        if let (Some(left), Some(right)) = (left.known(), right.known()) {
            return Ok(arithmetic(left, operator, right).map(Held::value));
        }
        let list = |held: &Held| {
            self.object(held)
                .filter(|list| list.callee == "list" && !list.open)
                .map(|list| list.items.clone())
        };
        let times = |held: &Held| {
            held.known()
                .filter(|times| matches!(times, Value::Int(_)))?
                .to::<u64>()
                .filter(|&times| times <= 4096)
        };
        let (items, times) = match (operator, list(&left), list(&right)) {
            ("+", Some(first), Some(second)) => ([first, second].concat(), Some(1)),
            ("*", Some(items), None) => (items, times(&right)),
            ("*", None, Some(items)) => (items, times(&left)),
            _ => (vec![], None),
        };
        let span = frame.span(node);
        self.spend(items.len() * times.unwrap_or(1) as usize, &span)?;
        let items = times.map(|times| (0..times).flat_map(|_| items.iter().cloned()).collect());
        Ok(items.map(|items| self.make(Object { items, ..Object::new("list", &span, false) })))
    }

    pub(super) fn truth(&self, held: &Held) -> Option<bool> {
        match &held.kind {
            Kind::Value(Value::Null) => Some(false),
            Kind::Value(Value::Bool(truth)) => Some(*truth),
            Kind::Value(Value::Text(text)) => Some(!text.is_empty()),
            Kind::Value(number) => number.to::<f64>().map(|number| number != 0.0),
            Kind::Function(_) => Some(true),
            _ => self.constructed(held).map(|object| {
                !matches!(object.callee.as_str(), "list" | "dict")
                    || object.items.len() + object.fields.len() > 0
            }),
        }
    }

    /// An object that a display or a class made, and so certainly is one.
    fn constructed(&self, held: &Held) -> Option<&Object> {
        let is_made = |object: &&Object| {
            matches!(object.callee.as_str(), "list" | "dict") || super::calls::is_class(&object.callee)
        };
        self.object(held).filter(|object| !object.open).filter(is_made)
    }

    fn compare(&self, left: &Held, operator: &str, right: &Held) -> Option<bool> {
        let number = |held: &Held| held.known().filter(|value| !matches!(value, Value::Text(_)))?.to::<f64>();
        let order = || number(left)?.partial_cmp(&number(right)?);
        let same = || match (left.known(), right.known()) {
            (Some(left), Some(right)) => Some(order().map_or(left == right, |order| order.is_eq())),
            (_, Some(_)) => self.constructed(left).map(|_| false),
            _ => None,
        };
        match operator {
            "==" | "is" => same(),
            "!=" | "is not" => same().map(|same| !same),
            "<" => order().map(|order| order.is_lt()),
            "<=" => order().map(|order| order.is_le()),
            ">" => order().map(|order| order.is_gt()),
            ">=" => order().map(|order| order.is_ge()),
            _ => None,
        }
    }
}

fn arithmetic(left: &Value, operator: &str, right: &Value) -> Option<Value> {
    match (left, right) {
        (&Value::Int(a), &Value::Int(b)) if operator != "/" => whole(a, operator, b).map(Value::Int),
        (Value::Text(a), Value::Text(b)) if operator == "+" && a.len() + b.len() <= LONGEST_TEXT => {
            Some(format!("{a}{b}").into())
        }
        (Value::Text(_), _) | (_, Value::Text(_)) => None,
        _ => {
            let (a, b) = (left.to::<f64>()?, right.to::<f64>()?);
            let result = match operator {
                "+" => a + b,
                "-" => a - b,
                "*" => a * b,
                "/" => a / b,
                _ => return None,
            };
            result.is_finite().then_some(Value::Float(result))
        }
    }
}

fn whole(a: i64, operator: &str, b: i64) -> Option<i64> {
    // Python rounds down, where Rust rounds towards zero.
    let floor = || Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0)));
    match operator {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "//" => floor(),
        "%" => a.checked_sub(floor()?.checked_mul(b)?),
        "**" => a.checked_pow(b.try_into().ok()?),
        "<<" => a.checked_mul(2_i64.checked_pow(b.try_into().ok()?)?),
        _ => None,
    }
}
