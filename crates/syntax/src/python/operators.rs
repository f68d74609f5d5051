//! Arithmetic, comparisons and truth.

use pipeplan_diagnostics::{Refusal, Span, Value};
use ruff_python_ast::{CmpOp, Expr, ExprBoolOp, Operator, UnaryOp};

use super::state::Evaluator;
use super::values::{Frame, Held, Kind, LONGEST_TEXT, Object};

impl Evaluator<'_> {
    pub(super) fn operation(&mut self, frame: &Frame, node: &Expr) -> Result<Option<Held>, Refusal> {
        Ok(match node {
            Expr::BinOp(it) => self.binary(frame, &it.left, it.op, &it.right, &frame.span(it))?,
            Expr::UnaryOp(it) => {
                let operand = self.expression(frame, &it.operand)?;
                let signed = |sign| arithmetic(&Value::Int(0), sign, operand.known()?).map(Held::value);
                match it.op {
                    UnaryOp::Not => self.truth(&operand).map(|truth| Held::value(!truth)),
                    UnaryOp::UAdd => signed(Operator::Add),
                    UnaryOp::USub => signed(Operator::Sub),
                    UnaryOp::Invert => None,
                }
            }
            Expr::BoolOp(it) => self.short_circuit(frame, it)?,
            Expr::If(it) => {
                let condition = self.expression(frame, &it.test)?;
                let chosen = self.truth(&condition).map(|truth| if truth { &it.body } else { &it.orelse });
                chosen.map(|chosen| self.expression(frame, chosen)).transpose()?
            }
            Expr::Compare(it) => {
                let ([operator], [right]) = (&*it.ops, &*it.comparators) else { return Ok(None) };
                let (left, right) = (self.expression(frame, &it.left)?, self.expression(frame, right)?);
                self.compare(&left, *operator, &right).map(Held::value)
            }
            _ => None,
        })
    }

    fn short_circuit(&mut self, frame: &Frame, node: &ExprBoolOp) -> Result<Option<Held>, Refusal> {
        let Some((last, others)) = node.values.split_last() else { return Ok(None) };
        for operand in others {
            let held = self.expression(frame, operand)?;
            let Some(truth) = self.truth(&held) else { return Ok(None) };
            if truth == node.op.is_or() {
                return Ok(Some(held));
            }
        }
        self.expression(frame, last).map(Some)
    }

    /// `a + b`, or the value that `a += b` assigns.
    pub(super) fn binary(
        &mut self,
        frame: &Frame,
        left: &Expr,
        operator: Operator,
        right: &Expr,
        span: &Span,
    ) -> Result<Option<Held>, Refusal> {
        let (left, right) = (self.expression(frame, left)?, self.expression(frame, right)?);
        if let (Some(left), Some(right)) = (left.known(), right.known()) {
            return Ok(arithmetic(left, operator, right).map(Held::value));
        }
        let (items, times) =
            match (operator, self.items(&left), self.items(&right), left.known().or(right.known())) {
                (Operator::Add, Some(first), Some(second), _) => ([first, second].concat(), 1),
                (Operator::Mult, Some(items), None, Some(&Value::Int(times @ 0..=4096)))
                | (Operator::Mult, None, Some(items), Some(&Value::Int(times @ 0..=4096))) => {
                    (items.to_vec(), times as usize)
                }
                _ => return Ok(None),
            };
        self.spend(items.len() * times.max(1), span)?;
        let items = (0..times).flat_map(|_| items.iter().cloned()).collect();
        Ok(Some(self.make(Object { items, ..Object::new("list", span, false) })))
    }

    pub(super) fn truth(&self, held: &Held) -> Option<bool> {
        match &held.kind {
            Kind::Value(Value::Null) => Some(false),
            Kind::Value(Value::Bool(truth)) => Some(*truth),
            Kind::Value(Value::Text(text)) => Some(!text.is_empty()),
            Kind::Value(number) => number.to::<f64>().map(|number| number != 0.0),
            Kind::Function(_) => Some(true),
            _ => self
                .constructed(held)
                .map(|object| !object.is_container() || object.items.len() + object.fields.len() > 0),
        }
    }

    /// An object that a display or a class made, and so certainly is one.
    fn constructed(&self, held: &Held) -> Option<&Object> {
        self.object(held).filter(|object| !object.open && (object.is_container() || object.is_instance()))
    }

    fn compare(&self, left: &Held, operator: CmpOp, right: &Held) -> Option<bool> {
        let number = |held: &Held| held.known().filter(|value| !matches!(value, Value::Text(_)))?.to::<f64>();
        let order = || number(left)?.partial_cmp(&number(right)?);
        let same = || match (left.known(), right.known()) {
            (Some(left), Some(right)) => Some(order().map_or(left == right, |order| order.is_eq())),
            (_, Some(_)) => self.constructed(left).map(|_| false),
            _ => None,
        };
        match operator {
            CmpOp::Eq | CmpOp::Is => same(),
            CmpOp::NotEq | CmpOp::IsNot => same().map(|same| !same),
            CmpOp::Lt => order().map(|order| order.is_lt()),
            CmpOp::LtE => order().map(|order| order.is_le()),
            CmpOp::Gt => order().map(|order| order.is_gt()),
            CmpOp::GtE => order().map(|order| order.is_ge()),
            _ => None,
        }
    }
}

fn arithmetic(left: &Value, operator: Operator, right: &Value) -> Option<Value> {
    match (left, right) {
        (&Value::Int(a), &Value::Int(b)) if operator != Operator::Div => {
            whole(a, operator, b).map(Value::Int)
        }
        (Value::Text(a), Value::Text(b))
            if operator == Operator::Add && a.len() + b.len() <= LONGEST_TEXT =>
        {
            Some(format!("{a}{b}").into())
        }
        (Value::Text(_), _) | (_, Value::Text(_)) => None,
        _ => {
            let (a, b) = (left.to::<f64>()?, right.to::<f64>()?);
            let result = match operator {
                Operator::Add => a + b,
                Operator::Sub => a - b,
                Operator::Mult => a * b,
                Operator::Div => a / b,
                _ => return None,
            };
            result.is_finite().then_some(Value::Float(result))
        }
    }
}

fn whole(a: i64, operator: Operator, b: i64) -> Option<i64> {
    // Python rounds down, where Rust rounds towards zero.
    let floor = || Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0)));
    match operator {
        Operator::Add => a.checked_add(b),
        Operator::Sub => a.checked_sub(b),
        Operator::Mult => a.checked_mul(b),
        Operator::FloorDiv => floor(),
        Operator::Mod => a.checked_sub(floor()?.checked_mul(b)?),
        Operator::Pow => a.checked_pow(b.try_into().ok()?),
        Operator::LShift => a.checked_mul(2_i64.checked_pow(b.try_into().ok()?)?),
        _ => None,
    }
}
